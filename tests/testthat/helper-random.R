# Random problems, which combine what the hand-made ones take one at a time.

one_of <- function(...) {
  choices <- list(...)
  choices[[sample.int(length(choices), 1)]]
}

random_column <- function(rows, kind) {
  switch(kind,
    real = rnorm(rows),
    few = sample(one_of(2, 3, 14, 15, 16), rows, replace = TRUE) - 2,
    constant = rep(one_of(0, 1, NA_real_), rows),
    factor = factor(sample(one_of(2, 15, 16, 40, 300), rows, replace = TRUE)),
    ordered = ordered(sample(one_of(3, 16, 400), rows, replace = TRUE))
  )
}

# A share of each column is zero, missing or the first level. A few rows have no such cells.
random_features <- function(rows) {
  kinds <- c("real", "few", "constant", "factor", "ordered")[one_of(1:5, 1:3, 1:3, 1, 2)]
  blank <- one_of(0, 0.3, 0.85, 0.97)
  is_full <- runif(rows) < one_of(0, 0.01)
  columns <- lapply(sample(kinds, one_of(1, 7, 9, 17, 33, 70), replace = TRUE), function(kind) {
    column <- random_column(rows, kind)
    zero <- if (is.factor(column)) levels(column)[1] else 0
    column[runif(rows) < blank & !is_full] <- one_of(zero, NA)
    replace(column, runif(rows) < one_of(0, 0.02), NA)
  })
  as.data.frame(columns, col.names = paste0("V", seq_along(columns)))
}

random_outcome <- function(x, outputs) {
  values <- data.matrix(x)
  values[is.na(values)] <- 1
  scores <- sin(values) %*% matrix(rnorm(ncol(x) * outputs), ncol(x)) + rnorm(nrow(x) * outputs)
  classes <- function(count) factor(rank(scores[, 1], ties.method = "first") %% count)
  if (outputs == 1) one_of(drop(scores), classes(2)) else one_of(scores, classes(outputs + 1))
}

# As an element of `make_shapes()`.
random_shape <- function(seed, sizes = c(17, 100, 333, 700)) {
  withr::local_seed(seed)
  rows <- sample(sizes, 1)
  outputs <- one_of(1, 1, 2, 3, 5)
  x <- random_features(rows)
  y <- random_outcome(x, outputs)
  leaves <- one_of(Inf, Inf, 2, 7, 30)
  subsample <- one_of(1, 1, 0.7, 0.2)
  list(
    x = x, y = y, weights = one_of(NULL, rexp(rows)), max_bin = one_of(2, 16, 17, 256, 257, 3000),
    offset = if (nlevels(y) < 3) one_of(NULL, rnorm(rows)),
    max_leaves = leaves, max_depth = one_of(1, 3, 5, if (leaves < Inf) Inf else 13),
    lambda = one_of(0, 1), alpha = one_of(0, 0.2), min_child_weight = one_of(0, 0.1),
    subsample = subsample, colsample = one_of(1, 1, 0.6, 0.1),
    control = ell_control(
      sampling = if (subsample < 1) one_of("uniform", "gradient") else "uniform",
      colsample_level = one_of(1, 1, 0.5), colsample_node = one_of(1, 1, 0.5),
      column_weights = if (ncol(x) > 1) one_of(NULL, sample(c(0, rexp(ncol(x) - 1)))),
      vector_leaves = outputs > 1 && one_of(TRUE, FALSE)
    )
  )
}
