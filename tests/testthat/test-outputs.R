outcome_names <- c("y", "second", "third")

outcomes_table <- function(rows = 120) {
  table <- file_table(rows)
  table$second <- 1000 * table$flag %in% TRUE + seq_len(rows) %% 7
  table$third <- table$text %in% "pear"
  table
}

features_in <- function(table) table[!names(table) %in% outcome_names]

fit_outcomes <- function(data, ...) fit_small(data, cbind(y, second, third) ~ ., ...)

vector_leaves <- ell_control(vector_leaves = TRUE)

test_that("a tree for each outcome gives the separate fits, bit for bit", {
  table <- outcomes_table(600)
  x <- features_in(table)
  weights <- seq_len(600) %% 5
  offset <- sin(1:600)
  for (growth in list(list(), list(max_leaves = 9, subsample = 0.6, colsample = 0.7))) {
    predicted <- function(y) {
      withr::local_seed(1)
      arguments <- list(x, y, weights = weights, offset = offset, rounds = 4)
      predict(do.call(ellboost, c(arguments, growth)), x, offset = offset)
    }
    apart <- vapply(table[outcome_names] + 0, predicted, double(600))
    expect_identical(predicted(table[outcome_names]), apart)
  }
})

test_that("every route gives the same model of several outcomes", {
  table <- outcomes_table()
  x <- features_in(table)
  y <- as.matrix(table[outcome_names])
  expected <- fit_outcomes(table)
  expect_identical(expected$outcomes, outcome_names)
  expect_identical(expected$schema$name, names(x))
  expect_equal(expected$intercept, unname(colMeans(y)))

  halves <- list(list(x = x[1:50, ], y = y[1:50, ]), list(x = x[-1:-50, ], y = y[-1:-50, 3:1]))
  fit_parts <- function(...) ellboost(..., rounds = 3, min_child_weight = 0.1)
  with_matrix <- x
  with_matrix$both <- y[, 2:3]
  fits <- list(
    fit_parts(x, y), fit_parts(x, table[outcome_names]),
    fit_parts(x, data.table::as.data.table(y)), fit_parts(source_of(halves)),
    fit_parts(source_of(halves, rewinds = FALSE)), fit_outcomes(source_of(cut_rows(table, 17))),
    fit_outcomes(ell_csv(local_csv(table), batch_rows = 50)),
    fit_small(x, y ~ .), fit_small(with_matrix, cbind(y = table$y, both) ~ .),
    fit_small(table, as.matrix(table[outcome_names]) ~ .),
    fit_parts(ell_data(cbind(third, y, second) ~ ., table, ref = expected)),
    fit_parts(ell_data(x, unname(y), ref = ell_data(x, y)))
  )
  for (fit in fits) {
    expect_same_fit(fit, expected)
    expect_identical(fit$outcomes, outcome_names)
  }
})

test_that("binned outcomes survive a file", {
  table <- outcomes_table()
  path <- withr::local_tempfile()
  binned <- ell_data(
    cbind(y, second, third) ~ ., table,
    weights = count, offset = count / 2, storage = ell_storage(page_rows = 50)
  )
  ell_save(binned, path)
  loaded <- ellboost(ell_load(path), rounds = 3)
  expect_same_fit(loaded, ellboost(binned, rounds = 3))
  expect_identical(loaded$outcomes, outcome_names)
})

test_that("predictions have a named column for each outcome", {
  table <- outcomes_table()
  for (control in list(ell_control(), vector_leaves)) {
    fit <- fit_small(table, cbind(y, size = log1p(second), I(-third)) ~ ., control = control)
    names <- c("y", "size", "I(-third)")
    predicted <- predict(fit, table)
    expect_identical(dimnames(predicted), list(NULL, names))
    expect_identical(predict(fit, table[7, ]), predicted[7, , drop = FALSE])
    expect_identical(predict(fit, table[0, ]), predicted[0, ])
    expect_identical(predict(fit, source_of(cut_rows(table, 17))), predicted)
    expect_named(predict(fit, table, keep = "day"), c("day", names))
    expect_refusal(predict(fit, table, type = "class"), "gaussian")
  }
  unnamed <- ellboost(features_in(table), cbind(table$y, b = 1, table$second), rounds = 1)
  expect_identical(unnamed$outcomes, c("y1", "b", "y3"))
  expect_same_fit(fit_small(table, cbind(y) ~ count), fit_small(table, y ~ count))
})

test_that("`.` leaves out the columns that a matrix of outcomes was copied from", {
  table <- data.frame(x = 1:9, a = sqrt(1:9), b = log(1:9))
  copies <- cbind(table$a, table$b)
  expect_identical(fit_small(table, copies ~ .)$schema$name, "x")
})

test_that("outcomes of very different sizes are each fitted, or refused", {
  table <- two_groups()
  sizes <- c(1e-9, 0, 1e30, 1)
  for (control in list(ell_control(), vector_leaves)) {
    fit <- ellboost(
      table["x"], outer(table$y, sizes),
      rounds = 20, learning_rate = 0.5, lambda = 0, control = control
    )
    predicted <- unname(predict(fit, table))
    expect_identical(predicted[, 2], rep(0, 100))
    for (k in c(1, 3, 4)) expect_close(predicted[, k] / sizes[k], table$y)
  }
  expect_refusal(
    ellboost(table["x"], outer(table$y, c(1, 1e-20, 1e30))),
    "Outcome 3 is over 1e40 times the size of outcome 2"
  )
})

test_that("faulty outcomes are refused by name and row", {
  table <- outcomes_table()
  x <- features_in(table)
  y <- as.matrix(table[outcome_names])
  for (value in c(NA, Inf, -Inf)) {
    error <- expect_refusal(ellboost(x, replace(y, 125, value)), "`second` must be finite")
    expect_match(conditionMessage(error), "in row 5")
  }
  expect_refusal(ellboost(x, y[-1, ]), "119 values")
  expect_refusal(ellboost(x, y[, c(1, 1)]), "two columns named `y`")
  expect_refusal(ellboost(x, structure(y[, 1:2], class = "Surv")), "must be a vector")
  expect_refusal(fit_small(table, cbind(y, factor(grade)) ~ count), "must be numeric")
  expect_refusal(fit_small(table, (cbind(y, factor(grade))) ~ count), "must be numeric")
  expect_refusal(fit_small(table, I(cbind(y, factor(grade))) ~ count), "must be numeric")
  expect_refusal(fit_small(table, cbind(y, day) ~ count), "`day` must be numeric")
  expect_refusal(fit_small(table, cbind(y, 1:2) ~ count), "has 2 values")
  expect_refusal(fit_small(table, cbind(y, second) ~ count + second), "`second` cannot also be")
  for (family in c("binomial", "multinomial")) {
    expect_refusal(fit_outcomes(table, family = family), "Only a gaussian model")
  }
  for (later in list(y[, 1], y[, 1:2], cbind(y[, 1:2], other = 1))) {
    batches <- list(list(x = x, y = y), list(x = x, y = later))
    expect_refusal(ellboost(source_of(batches)), "in batch 2, but had the columns `y`, `second`")
    expect_refusal(ell_data(x, later, ref = ell_data(x, y)), "but had the columns")
  }
  expect_refusal(ell_data(x, y, ref = ell_data(x, y[, 1])), "but had one column")
})

test_that("vector leaves need from 2 to 256 outputs", {
  table <- two_groups()
  fit <- function(y) fit_means(ellboost, table["x"], y, control = vector_leaves)
  expect_refusal(fit(table$y), "this model has 1")
  expect_refusal(fit(factor(table$y)), "this model has 1")
  expect_refusal(fit(outer(table$y, 1:257)), "this model has 257")
  expect_close(unname(predict(fit(outer(table$y, 1:256)), table)), outer(table$y, 1:256))
})

test_that("a tree with vector leaves is listed once, with a vector for each node", {
  table <- two_groups()
  fit <- fit_means(ellboost, cbind(y, minus = -2 * y) ~ x, table, control = vector_leaves)
  trees <- ell_trees(fit)
  expect_identical(trees$round, rep(1L, 3))
  expect_identical(trees$output, rep(NA_integer_, 3))
  expect_close(trees$cover, c(100, 50, 50))
  expect_close(trees$gain, c(2500 + 10000, NA, NA))
  expect_close(trees$value[2:3], list(c(y = -5, minus = 10), c(y = 5, minus = -10)))
})

test_that("vector leaves follow the declared classes, unused ones included", {
  table <- two_groups(y = factor(c("c", "b"), c("a", "b", "c")))
  fit <- ellboost(y ~ x, table, rounds = 20, control = vector_leaves)
  expect_identical(predict(fit, table, type = "class"), table$y)
  expect_equal(rowSums(predict(fit, table)), rep(1, 100))
  expect_lt(max(predict(fit, table)[, "a"]), 0.01)
})

test_that("damaged outputs are an error", {
  table <- outcomes_table()
  fit <- fit_outcomes(table, control = vector_leaves)
  value <- fit$forest$value
  for (damaged in list(value[-1, ], value[, -1], t(value), c(value), replace(value, 5, NaN))) {
    broken <- fit
    broken$forest$value <- damaged
    expect_refusal(predict(broken, table), "damaged", kind = "model")
  }
  fit$outcomes <- fit$outcomes[-1]
  expect_refusal(predict(fit, table), "damaged", kind = "model")
})

test_that("an outcome that diverges is an error", {
  for (control in list(ell_control(), vector_leaves)) {
    expect_refusal(
      ellboost(
        cbind(0 * y, y) ~ x, two_groups(),
        rounds = 100, learning_rate = 1e3, control = control
      ),
      "diverged"
    )
  }
})
