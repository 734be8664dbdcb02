# The promises of one model and of the textbook's trees, on random cases that are run in random
# ways. ELLBOOST_SEEDS names other seeds, as in "1:500".

seeds_or <- function(usual) {
  named <- Sys.getenv("ELLBOOST_SEEDS")
  if (nzchar(named)) eval(str2lang(named), baseenv()) else usual
}

# A case may be refused, as when its only event is held out, but then in every way.
case_results <- function(case, device = NULL) {
  refused <- function(error) structure(list(), refusal = conditionMessage(error))
  tryCatch(ellboost_error_input = refused, with_warnings({
    fit <- fit_case(case, device)
    types <- c("link", "response", "leaf", "shap")
    c(
      fit[c("cuts", "intercept", "forest")], fit[intersect(c("log", "baseline"), names(fit))],
      sapply(types, predict_case, fit = fit, case = case, device = device, simplify = FALSE)
    )
  })$value)
}

expect_one_model <- function(seeds, device) {
  has_splits <- vapply(seeds, function(seed) {
    # Now and then, more than one block of the sketch.
    case <- random_case(seed, if (seed %% 25 == 0) c(17000, 34000) else c(3, 17, 100, 333, 700))
    withr::local_seed(seed)
    expected <- case_results(case)
    found <- case_results(case, device)
    differing <- names(expected)[!mapply(identical, expected, found[names(expected)])]
    testthat::expect(
      length(found) == length(expected) && length(differing) == 0,
      paste("Seed", seed, "differs in", toString(differing), attributes(found)$refusal)
    )
    any(expected$leaf > 1)
  }, NA)
  testthat::expect_gt(mean(has_splits), 0.5)
}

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
    testthat::expect_equal(margins, naive$margins, tolerance = 1e-5, info = paste("seed", seed))
  }
}

test_that("a random case gives one model, however it is run", {
  skip_if_not_installed("Matrix")
  expect_one_model(seeds_or(1:25), "cpu")
})

test_that("a random case gives the naive learner's model", {
  skip_if_not_installed("Matrix")
  expect_naive_model(seeds_or(1:10), "cpu")
})

test_that("a random case gives the CPU's model and the naive learner's on a GPU", {
  skip_if_not_installed("Matrix")
  skip_without_gpu()
  expect_one_model(seeds_or(1:50), "cuda")
  expect_naive_model(seeds_or(1:10), "cuda")
})
