# The promises of one model and of the textbook's trees, on random cases that are run in random
# ways.

expect_naive_model <- function(seeds, device) {
  for (seed in seeds) {
    case <- random_naive_case(seed)
    withr::local_seed(seed)
    fit <- with_warnings(fit_case(case, device))$value
    parts <- case$parts
    naive <- naive_boost(
      list2DF(lapply(parts$x, ranks_or_labels)), parts$y, parts$weights,
      parts$offset %||% (0 * parts$weights), c(case$arguments, case$arguments$control)
    )
    margins <- unname(predict_case(fit, case, "link", device))
    expect_equal(margins, naive$margins, tolerance = 1e-5, info = paste("seed", seed))
  }
}

test_that("a random case gives one model, however it is run", {
  skip_if_not_installed("Matrix")
  expect_one_result(seeds_or(1:25), "cpu")
})

test_that("a random case gives the naive learner's model", {
  skip_if_not_installed("Matrix")
  expect_naive_model(seeds_or(1:10), "cpu")
})

test_that("a random case gives the CPU's model and the naive learner's on a GPU", {
  skip_if_not_installed("Matrix")
  skip_without_gpu()
  expect_one_result(seeds_or(1:50), "cuda")
  expect_naive_model(seeds_or(1:10), "cuda")
})
