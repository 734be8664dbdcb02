test_that("histograms see the middle and the end of a row of any width", {
  withr::local_seed(1)
  rows <- 2500
  for (width in 2:72) {
    x <- matrix(sample(9, rows * width, replace = TRUE), rows)
    y <- 2 * (x[, width %/% 2] > 3) + (x[, width] > 6)
    for (set in engine_host()$instruction_sets) {
      withr::local_options(ellboost.instruction_set = set)
      fit <- fit_means(ellboost, x, y, max_depth = 2, device = "cpu", threads = 1)
      expect_close(predict(fit, x), y, info = paste(width, set))
    }
  }
})
