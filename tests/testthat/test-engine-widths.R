test_that("histograms see the middle and the end of a row of any width", {
  withr::local_seed(1)
  widest <- matrix(sample(9, 2500 * 72, replace = TRUE), ncol = 72)
  for (width in 2:72) {
    x <- widest[, seq_len(width)]
    y <- 2 * (x[, width %/% 2] > 3) + (x[, width] > 6)
    found <- on_each_instruction_set({
      predict(fit_means(ellboost, x, y, max_depth = 2, device = "cpu", threads = 1), x)
    })
    expect_close(unique(found), list(y), info = width)
  }
})
