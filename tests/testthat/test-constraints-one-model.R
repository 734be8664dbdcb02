# The one model under a cap on steps, and under monotone and interaction constraints.

shapes <- local({
  rows <- 3000
  data <- varied_table(rows)
  withr::local_seed(9)
  x <- data$x[c(1, 6, 8, 29:39)]
  y <- data$score
  rare <- matrix(rpois(rows * 60, 0.03), rows, dimnames = list(NULL, paste0("X", 1:60)))
  rare_y <- drop(rare %*% rnorm(60)) + rnorm(rows)
  monotone <- c(uniform = 1, X26 = 1, mostly_zero = -1, grade = 1, flag = -1)
  sets <- c(
    rep(list(c("X26", "few")), 64), list(c("uniform", "flag", "X26"), c("many", "few", "grade"))
  )
  both <- function(...) ell_control(monotone = monotone, interactions = sets, ...)
  list(
    monotone = list(x = x, y = y, control = ell_control(monotone = monotone, max_step = 1)),
    interactions = list(x = x, y = y > 1, control = ell_control(interactions = sets)),
    outcomes = list(x = x, y = cbind(y, y^2), max_depth = 4, colsample = 0.7, control = both()),
    leaves = list(
      x = x, y = y, max_leaves = 20, max_depth = Inf, subsample = 0.7, alpha = 0.5,
      control = both(colsample_node = 0.7)
    ),
    deep = list(x = x, y = y, max_depth = 30, lambda = 0, control = ell_control(
      monotone = c(flag = 1), interactions = list(names(x)[-1], names(x)[-2])
    )),
    refitted = list(x = x, y = y, family = "absolute", max_depth = 4, control = both()),
    wide_bins = list(x = x, y = y > 0, max_bin = 1000, max_depth = 4, control = both()),
    vector_classes = list(
      x = x, y = cut(y, c(-Inf, 0, 1, Inf)), max_depth = 4,
      control = ell_control(interactions = sets, max_step = 0.5, vector_leaves = TRUE)
    ),
    sparse = list(x = rare, y = rare_y, max_depth = 5, control = ell_control(
      monotone = stats::setNames(rep(-1:1, 20), colnames(rare)),
      interactions = list(colnames(rare)[1:40], colnames(rare)[25:55])
    ))
  )
})
expected <- lapply(shapes, fit_shape, threads = 1, rounds = 2)

expect_constrained <- function(...) {
  for (name in names(shapes)) {
    fit <- fit_shape(shapes[[name]], ..., rounds = 2)
    expect_true(identical(fit, expected[[name]]), label = name)
  }
}

test_that("a constrained model does not depend on threads, instruction sets or pages", {
  expect_constrained(threads = 5, margins = TRUE)
  for (set in other_instruction_sets()) {
    withr::with_options(list(ellboost.instruction_set = set), expect_constrained())
  }
  expect_constrained(storage = ell_storage("mmap", page_rows = 777, host_bytes = 5e7))
})

test_that("a constrained model does not depend on the format of its pages", {
  for (format in c("dense", "sparse")) with_format(format, expect_constrained())
})

for (where in c("device", "host", "mmap")) {
  test_that(paste("the GPU gives the CPU's constrained models from", where, "pages"), {
    skip_without_gpu()
    expect_constrained("cuda", storage = ell_storage(where, page_rows = 1601), margins = TRUE)
  })
}
