# Problems with many outputs, best-first growth, sampling, and each format of page.

make_shapes <- function(rows) {
  data <- varied_table(rows)
  withr::local_seed(9)
  x <- data$x
  score <- data$score
  classes <- cut(score, c(-Inf, -1, 0, 1, 2, Inf))
  targets <- cbind(score, 1e6 * rnorm(rows, x$few %in% "a"), 1e-6 * score^2)
  weights <- replace(rexp(rows), duplicated(x$many) & runif(rows) < 0.1, 0)
  rare <- matrix(rpois(rows * 60, 0.03), rows, dimnames = list(NULL, paste0("X", 1:60)))
  within_trees <- function(...) {
    ell_control(colsample_level = 0.7, colsample_node = 0.6, column_weights = c(X26 = 5), ...)
  }
  list(
    outcomes = list(x = x, y = targets, weights = weights, offset = rnorm(rows), max_depth = 4),
    vector_outcomes = list(
      x = x, y = scale(targets), weights = weights, control = ell_control(vector_leaves = TRUE)
    ),
    vector_classes = list(x = x, y = classes, control = ell_control(vector_leaves = TRUE)),
    leaves = list(x = x, y = score, max_leaves = 255, max_depth = Inf),
    leaves_by_class = list(x = x, y = classes, max_leaves = 12, max_depth = 5),
    rows = list(x = x, y = score > 1, weights = weights, subsample = 0.2),
    rows_by_gradient = list(
      x = x, y = classes, subsample = 0.3, max_depth = 4,
      control = ell_control(sampling = "gradient")
    ),
    columns = list(x = x, y = score, colsample = 0.2),
    columns_within_trees = list(x = x, y = targets, colsample = 0.8, control = within_trees()),
    wide_bins = list(
      x = x[c("uniform", "X26", "few", "flag")], y = classes, max_bin = 1000, max_leaves = 30,
      subsample = 0.7, control = ell_control(vector_leaves = TRUE)
    ),
    mostly_zero = list(
      x = rare, y = scale(targets) + rowSums(rare), max_leaves = 30, subsample = 0.7,
      colsample = 0.5, control = within_trees(vector_leaves = TRUE)
    ),
    sparse_levels = list(
      x = data.frame(rare, few = replace(x$few, runif(rows) < 0.8, NA)), colsample = 0.9,
      y = rowSums(rare) + x$few %in% c("a", "c") * 3
    ),
    everything = list(
      x = x, y = classes, weights = weights, max_leaves = 40, max_depth = Inf, subsample = 0.5,
      colsample = 0.6, control = within_trees(sampling = "gradient", vector_leaves = TRUE)
    )
  )
}

# Also checks that the training margins are the predictions, bit for bit, if `margins`.
fit_shape <- function(shape, device = "cpu", threads = 2, storage = ell_storage(),
                      margins = FALSE, rounds = 3) {
  withr::local_seed(1)
  is_data <- names(shape) %in% c("x", "y", "weights", "offset", "max_bin")
  hardware <- list(device = device, threads = threads)
  binned <- do.call(ell_data, c(shape[is_data], hardware, list(storage = storage)))
  on.exit(ell_free(binned), add = TRUE)
  fit <- do.call(ellboost, c(list(binned, rounds = rounds), shape[!is_data], hardware))
  link <- predict(fit, shape$x, "link", offset = shape$offset, device = device, threads = threads)
  if (margins) {
    testthat::expect_true(identical(training_margins(binned, fit, device), unname(link)))
  }
  list(fit$intercept, fit$forest, link)
}
