# Bands of very different sizes, with a categorical feature among the 16-bit ones.
format_problems <- function() {
  x <- as.data.frame(blank_matrix(4000, uneven_bands, 0.5))
  x$V10 <- factor(x$V17 %% 40)
  z <- lapply(x, function(v) replace(as.double(v), is.na(v), 3))
  score <- z$V2 / 5 + sin(z$V9 / 90) + z$V10 %% 3 + z$V19 / 50 + (z$V27 > 1)
  list(
    deep = list(x = x, y = score, max_depth = 9, weights = rep_len(0:4, 4000), max_bin = 3000),
    classes = list(x = x, y = cut(score, 3), max_depth = 4),
    two_outcomes = list(x = x, y = cbind(score, score^2), offset = NULL, max_bin = 16),
    best_first = list(x = x, y = score > 1, max_leaves = 20, subsample = 0.6, colsample = 0.5)
  )
}

expect_formats_agree <- function(device, storages) {
  fit <- function(problem, format, ...) {
    with_format(format, withr::with_seed(1, do.call(ellboost, c(problem, rounds = 2, list(...)))))
  }
  problems <- format_problems()
  for (name in names(problems)) {
    expected <- fit(problems[[name]], "bytes", device = "cpu")$forest
    for (format in page_formats) {
      for (storage in storages) {
        found <- fit(problems[[name]], format, device = device, storage = storage)$forest
        expect_identical(found, expected, info = paste(name, format, storage$where))
      }
    }
  }
}

test_that("every format gives the same model", {
  expect_formats_agree("cpu", list(ell_storage(), ell_storage("mmap", page_rows = 1501)))
})

test_that("every format gives the CPU's model on a GPU", {
  skip_without_gpu()
  paged <- lapply(c("device", "host", "mmap"), ell_storage, page_rows = 1501)
  expect_formats_agree("cuda", c(list(ell_storage()), paged))
})

expect_naive_with_many_bins <- function(device) {
  withr::local_seed(1)
  rows <- 700
  x <- data.frame(
    fine = rnorm(rows), coarse = sample(4, rows, replace = TRUE),
    few = factor(sample(letters[1:5], rows, replace = TRUE))
  )
  y <- (x$fine > 0.9) * 3 + (x$fine > -1) + x$coarse / 2 + (x$few == "b") + rnorm(rows, sd = 0.3)
  x$fine[y > 4 & runif(rows) < 0.3] <- NA
  settings <- list(
    rounds = 2, learning_rate = 0.5, max_depth = 3, lambda = 1, alpha = 0, min_gain = 0,
    min_child_weight = 1
  )
  levels <- list(level_smoothing = 10, level_penalty = 1)
  naive <- naive_boost(x, y, rep(1, rows), numeric(rows), c(settings, levels))
  for (max_bin in c(1000, 65536)) {
    for (format in c("auto", "sparse")) {
      arguments <- c(list(x, y, max_bin = max_bin, device = device), settings)
      fit <- with_format(format, do.call(ellboost, arguments))
      trees <- as.data.frame(ell_trees(fit))[names(naive$nodes)]
      expect_identical(trees$threshold, naive$nodes$threshold)
      expect_equal(trees, naive$nodes, tolerance = 1e-5)
      expect_equal(predict(fit, x), naive$margins, tolerance = 1e-5)
    }
  }
}

test_that("trees on more than 256 bins equal the naive learner's", {
  expect_naive_with_many_bins("cpu")
})

test_that("a GPU's trees on more than 256 bins equal the naive learner's", {
  skip_without_gpu()
  expect_naive_with_many_bins("cuda")
})

test_that("an ordered factor splits between any two of more than 255 levels", {
  table <- data.frame(x = ordered(1:700), y = (1:700 > 300) + 2 * (1:700 > 699))
  fit <- fit_means(ellboost, y ~ x, table, max_bin = 1000, device = "cpu")
  expect_close(predict(fit, table), table$y)
})

expect_last_bins_split <- function(device, rows) {
  x <- cbind(as.double(seq_len(rows)))
  y <- (x[, 1] > 257) + 2 * (x[, 1] == rows)
  for (format in c("auto", "sparse")) {
    fit <- with_format(format, fit_means(ellboost, x, y, max_bin = 65536, device = device))
    expect_close(predict(fit, x), y, info = format)
  }
}

test_that("a split can fall before the last of 65,536 symbols", {
  expect_last_bins_split("cpu", 65535)
})

test_that("a GPU's split can fall before the last of 20,000 symbols", {
  skip_without_gpu()
  expect_last_bins_split("cuda", 20000)
})
