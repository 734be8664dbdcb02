# Small tables, and every way of training on them. The outcome is always the column `y`.

# 100 rows, in which the two values of `x` have the outcomes 0 and 10.
two_groups <- function(x = c(1, 2), y = c(0, 10)) {
  data.frame(x = rep(x, each = 50), y = rep(y, each = 50))
}

three_levels <- function(x = factor(c("a", "b", "c"))) {
  data.frame(x = rep(x, each = 30), y = rep(c(0, 10, 20), each = 30))
}

mixed_table <- function(rows = 120) {
  withr::local_seed(1)
  table <- data.frame(
    number = replace(rnorm(rows), sample(rows, rows / 10), NA),
    count = rpois(rows, 3),
    flag = sample(c(TRUE, FALSE, NA), rows, replace = TRUE),
    text = sample(c("pear", "Apple", "fig", NA), rows, replace = TRUE),
    grade = ordered(sample(c("low", "mid", "high"), rows, replace = TRUE), c("low", "mid", "high")),
    day = as.Date("2020-01-01") + sample(100, rows, replace = TRUE)
  )
  table$y <- table$count + as.integer(table$grade) + (table$text %in% "fig") + rnorm(rows)
  table
}

# As `survival::Surv()` makes it. That package takes seconds to load, and a machine may lack it.
right_censored <- function(time, event) {
  structure(cbind(time, event), type = "right", class = "Surv")
}

source_of <- function(batches, rewinds = TRUE) {
  done <- 0
  ell_batches(
    read = function() if (done < length(batches)) batches[[done <<- done + 1]],
    reset = if (rewinds) function() done <<- 0
  )
}

cut_rows <- function(table, size) {
  rows <- seq_len(nrow(table))
  lapply(split(rows, (rows - 1) %/% size), function(i) table[i, , drop = FALSE])
}

# Each route takes a table with the outcome `y`, and optionally the weights `w`.
as_parts <- function(table) {
  list(x = table[!names(table) %in% c("y", "w")], y = table[["y"]], weights = table[["w"]])
}

by_formula <- function(fun, data, is_weighted, ...) {
  weights <- if (is_weighted) quote(w)
  do.call(fun, list(y ~ ., data, weights = weights, ...))
}

training_routes <- list(
  formula = function(table, ...) by_formula(ellboost, table, "w" %in% names(table), ...),
  xy = function(table, ...) do.call(ellboost, c(as_parts(table), list(...))),
  binned = function(table, ..., max_bin = 256) {
    ellboost(by_formula(ell_data, table, "w" %in% names(table), max_bin = max_bin), ...)
  },
  batches = function(table, ...) {
    size <- max(7, nrow(table) %/% 15)
    by_formula(ellboost, source_of(cut_rows(table, size)), "w" %in% names(table), ...)
  },
  spooled_parts = function(table, ...) {
    ellboost(source_of(lapply(cut_rows(table, 40), as_parts), rewinds = FALSE), ...)
  }
)

# One unshrunk, unpenalised tree, whose leaves are the means of their rows.
fit_means <- function(fun, ...) fun(..., rounds = 1, learning_rate = 1, lambda = 0)

# Trains by every route, then predicts and validates on every form of `newdata`.
expect_means <- function(table, expected = table$y, newdata = table) {
  expect_each <- function(found) expect_close(found, lapply(found, function(values) expected))
  expect_each(lapply(routes_for(table), function(route) predict(fit_means(route, table), newdata)))
  newdata$y <- expected
  forms <- local_forms(newdata)
  fit <- fit_means(training_routes$formula, table, valid = forms, metric = "mae")
  testthat::expect_lt(max(fit$log$value), 1e-3)
  expect_each(lapply(forms, predict, object = fit))
}

expect_refusal_on_routes <- function(table, text, ...) {
  for (route in training_routes) expect_refusal(route(table, ...), text)
}
