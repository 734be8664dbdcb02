# On the CPU, targets that share their Hessians are added to histograms two at a time.

test_that("vector leaves hold their rows' weighted means, for any number of targets", {
  withr::local_seed(1)
  rows <- 40000
  x <- matrix(sample(0:4, rows * 11, replace = TRUE), rows)
  weights <- runif(rows)
  group <- 1 + (x[, 2] > 1) + 2 * (x[, 11] > 2)
  for (targets in 2:9) {
    # Each target has a scale of its own.
    means <- sweep(matrix(rnorm(4 * targets), 4), 2, 3^seq_len(targets), "*")
    for (format in c("dense", "sparse")) {
      binned <- with_format(format, ell_data(x, means[group, ], weights = weights, device = "cpu"))
      fit <- fit_means(
        ellboost, binned,
        max_depth = 2, device = "cpu", threads = 2, control = ell_control(vector_leaves = TRUE)
      )
      expect_close(unname(predict(fit, x)), means[group, ], info = paste(targets, format))
    }
  }
})
