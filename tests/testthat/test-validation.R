# Validation sets, the log and early stopping.

train <- quakes[1:700, ]
test <- quakes[701:1000, ]
rmse <- function(fit, table, weights = rep(1, nrow(table)), ...) {
  sqrt(stats::weighted.mean((predict(fit, table, ...) - table$mag)^2, weights))
}

test_that("the log has what predictions from each number of rounds give", {
  fit <- ellboost(mag ~ ., train, rounds = 6, valid = list(a = test, b = train), metric = "rmse")
  expect_s3_class(fit$log, "data.table")
  expect_identical(fit$log$round, rep(1:6, each = 2))
  expect_identical(fit$log$set, rep(c("a", "b"), 6))
  by_hand <- sapply(1:6, function(n) c(rmse(fit, test, rounds = n), rmse(fit, train, rounds = n)))
  expect_equal(fit$log$value, c(by_hand), tolerance = 1e-13)
  expect_identical(fit$forest, ellboost(mag ~ ., train, rounds = 6)$forest)
  expect_identical(unserialize(serialize(fit, NULL)), fit)
  expect_output(print(fit), "validation: at round 6: a rmse")
})

test_that("every form of validation data gives the same log, with its weights and offset", {
  formula <- mag ~ . - stations + offset(depth / 1e3)
  log_of <- function(data, valid, ...) {
    ellboost(data, ..., rounds = 3, valid = valid, metric = "rmse")$log
  }
  fit <- ellboost(formula, train, weights = stations, rounds = 3, valid = test, metric = "rmse")
  expect_equal(fit$log$value[3], rmse(fit, test, test$stations), tolerance = 1e-13)
  binned <- ell_data(formula, train, weights = stations)
  path <- withr::local_tempfile()
  data.table::fwrite(test, path)
  forms <- list(
    test, ell_csv(path, batch_rows = 70), source_of(split(test, 1:300 > 100)),
    ell_data(formula, test, weights = stations, ref = binned),
    list(x = test, y = test$mag, weights = test$stations)
  )
  for (form in forms) expect_identical(log_of(binned, form), fit$log)
  parts <- function(d) {
    list(x = as.matrix(d[1:3]), y = d$mag, weights = d$stations, offset = d$depth / 1e3)
  }
  arguments <- c(parts(train), list(rounds = 3, valid = parts(test), metric = "rmse"))
  expect_identical(do.call(ellboost, arguments)$log, fit$log)
})

test_that("a share of the rows is trained on as if it had no weight", {
  fit <- ellboost(mag ~ ., quakes, rounds = 4, valid = 0.25, metric = "rmse")
  held <- hold_out_rows(ell_data(mag ~ ., quakes), family_of(fit), 0.25, fit$seed)
  expect_identical(sum(held), 250L)
  rest <- ell_data(mag ~ ., quakes[!held, ], ref = fit)
  parts <- c("intercept", "forest")
  expect_identical(fit[parts], ellboost(rest, rounds = 4)[parts])
  expect_equal(fit$log$value[4], rmse(fit, quakes[held, ]), tolerance = 1e-13)
})

test_that("early stopping finds the best round of the named set, and predictions use it", {
  stopped <- function(..., rounds = 10000) {
    ellboost(mag ~ ., train, rounds = rounds, learning_rate = 0.5, ...)
  }
  fit <- stopped(valid = list(a = train, b = test), metric = "rmse", early_stop = c(b = 5))
  values <- fit$log$value[fit$log$set == "b"]
  expect_identical(fit$best_round, which.min(values))
  expect_identical(length(values), fit$best_round + 5L)
  expect_identical(predict(fit, test), predict(stopped(rounds = fit$best_round), test))
  grown <- length(values)
  expect_identical(predict(fit, test, rounds = grown), predict(stopped(rounds = grown), test))
  expect_identical(predict(fit, test[1:2, ], rounds = 0), rep(fit$intercept, 2))
  for (form in local_forms(test)) {
    expect_identical(stopped(valid = form, early_stop = 5)$best_round, fit$best_round)
  }

  closeness <- ell_metric("closeness", function(y, p, weights) -mean((y - p)^2), maximize = TRUE)
  written <- stopped(valid = test, metric = list(closeness, "rmse"), early_stop = 5)
  expect_identical(written$best_round, fit$best_round)
  expect_equal(written$log$value, c(rbind(-values^2, values)), tolerance = 1e-13)
})

test_that("a metric in R gets the classes, and their probabilities in the model's order", {
  table <- transform(iris[1:100, ], Species = factor(Species, rev(levels(Species))))
  seen <- NULL
  look <- ell_metric("look", function(y, prediction, weights) length(seen <<- list(y, prediction)))
  fit <- ellboost(
    Species ~ ., table,
    family = "multinomial", rounds = 2, valid = table, metric = look
  )
  expect_identical(seen[[1]], table$Species)
  expect_close(seen[[2]], predict(fit, table))
})

test_that("an undefined metric names its set or fold", {
  fit <- function(with, ...) with(I(mag > 4.5) ~ ., train, rounds = 1, metric = "auc", ...)
  valid <- list(all = test, "low, [x]" = test[test$mag < 4.5, ])
  expect_refusal(fit(ellboost, valid = valid), "In the set `low, [x]` of `valid`: The metric")
  folds <- ifelse(train$mag < 4.2, "weak", c("even", "odd"))
  expect_refusal(fit(ell_cv, folds = folds), "In fold weak: The metric")
})

test_that("two sets may be named x and y", {
  values <- function(x, y, ...) {
    named <- ellboost(..., rounds = 2, valid = list(x = x, y = y), early_stop = c(y = 5))$log
    expect_identical(unique(named$set), c("x", "y"))
    expect_identical(named$value, ellboost(..., rounds = 2, valid = list(a = x, b = y))$log$value)
  }
  binned <- ell_data(mag ~ ., train)
  values(test, train, mag ~ ., train)
  values(test[1:9, ], test[10:18, ], binned)
  values(cbind(test, extra = 1), train, binned)
  values(binned, binned, binned)
  values(test, list(x = test, y = test$mag), binned)

  # A table of outcomes is still a part of one set.
  outcomes <- list(x = test, y = test[c("mag", "depth")])
  fit <- function(valid) ellboost(cbind(mag, depth) ~ ., train, rounds = 2, valid = valid)$log
  expect_identical(fit(outcomes), fit(test))
  itself <- ellboost(train, train, rounds = 1, valid = list(x = test, y = test))
  expect_identical(itself$log$set, "valid")
})

test_that("validation that cannot work is refused, and the message names the set", {
  fit <- function(...) ellboost(mag ~ ., train, rounds = 2, ...)
  mag <- test$mag
  expect_refusal(fit(valid = list(late = test[-4])), "set `late` of `valid`: Column `mag`")
  expect_refusal(fit(valid = test[-1]), "In `valid`: Column `lat`")
  expect_refusal(fit(valid = ell_data(mag ~ ., test)), "other bins")
  expect_refusal(fit(valid = list(test, test)), "a different name each")
  expect_refusal(fit(valid = 1), "between 0 and 1")
  expect_refusal(fit(valid = 1e-5), "cannot split 700 rows")
  expect_refusal(fit(early_stop = 3), "needs `valid`")
  expect_refusal(fit(metric = "rmse"), "needs `valid`")
  expect_refusal(fit(valid = test, early_stop = c(other = 3)), "names(early_stop)")
  expect_refusal(fit(valid = test, metric = ell_metric("two", function(...) 1:2)), "one number")
  expect_refusal(ellboost(train[1:3], train$mag, valid = test), "list(x = , y = )")
  expect_refusal(ellboost(I(mag - mean(mag)) ~ ., train, valid = test), "row by row")
})

expect_margins_predicted <- function(device, ...) {
  shapes <- make_shapes(900)
  for (name in c("outcomes", "vector_classes", "wide_bins", "sparse_levels")) {
    shape <- shapes[[name]]
    is_data <- names(shape) %in% c("x", "y", "weights", "offset", "max_bin")
    binned <- do.call(ell_data, c(shape[is_data], list(device = device, ...)))
    seen <- list()
    look <- ell_metric("look", function(y, p, weights) length(seen[[length(seen) + 1]] <<- p))
    fit <- do.call(ellboost, c(
      list(binned, rounds = 2, valid = list(a = binned, b = 0.3), metric = look, device = device),
      shape[!is_data]
    ))
    expected <- predict(fit, shape$x, offset = shape$offset, device = "cpu")
    held <- hold_out_rows(binned, family_of(fit), 0.3, fit$seed)
    expect_true(identical(seen[[3]], expected), label = name)
    expect_true(identical(seen[[4]], drop(as.matrix(expected)[held, ])), label = name)
  }
}

test_that("validation margins are the predictions, bit for bit, from every format of page", {
  expect_margins_predicted("cpu")
  expect_margins_predicted("cpu", storage = ell_storage("mmap", page_rows = 333))
})

test_that("small trees that are walked by column give the predictions too", {
  set.seed(1)
  rows <- 4500
  x <- cbind(matrix(runif(3 * rows), rows), matrix(sample(5, 9 * rows, TRUE), rows))
  y <- cbind(sin(9 * x) %*% rnorm(12), rnorm(rows))
  x[runif(length(x)) < 0.1] <- NA
  binned <- ell_data(x, y, storage = ell_storage(page_rows = 3000))
  look <- ell_metric("look", function(y, p, weights) length(seen[[length(seen) + 1]] <<- p))
  for (instructions in engine_host()$instruction_sets) {
    withr::local_options(ellboost.instruction_set = instructions)
    for (depth in c(1, 4, 8, 9)) {
      seen <- list()
      fit <- ellboost(
        binned,
        rounds = 2, max_depth = depth, valid = list(a = binned, b = 0.3), metric = look,
        control = ell_control(vector_leaves = depth == 4)
      )
      expected <- predict(fit, x)
      expect_identical(seen[[3]], expected)
      expect_identical(seen[[4]], expected[hold_out_rows(binned, family_of(fit), 0.3, fit$seed), ])
    }
  }
})

test_that("a GPU's validation margins are the predictions, and its log is the CPU's", {
  skip_without_gpu()
  for (where in c("device", "host", "mmap")) {
    expect_margins_predicted("cuda", storage = ell_storage(where, page_rows = 333))
  }
  log_on <- function(device) {
    ellboost(
      mag ~ ., train,
      rounds = 10000, learning_rate = 0.5, valid = test, early_stop = 3, device = device
    )$log
  }
  expect_identical(log_on("cuda"), log_on("cpu"))
})

test_that("validation data too large for the card passes through it, within the limit", {
  skip_without_gpu()
  withr::local_seed(1)
  x <- matrix(runif(32 * 2e5), ncol = 32)
  log_on <- function(...) {
    fit <- ellboost(x[1:500, ], x[1:500, 1], rounds = 2, valid = list(x = x, y = x[, 1]), ...)
    fit[c("log", "usage")]
  }
  on_gpu <- log_on(device = "cuda", storage = ell_storage(device_bytes = 2.4e7))
  expect_identical(on_gpu$log, log_on(device = "cpu")$log)
  expect_lte(on_gpu$usage$peak_device_bytes, 2.4e7)
})
