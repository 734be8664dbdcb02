# XGBoost itself is the referee. Its sums are floats.

skip_without_xgboost <- function() {
  testthat::skip_if_not_installed("jsonlite")
  testthat::skip_if_not_installed("xgboost", "3.2.0")
}

local_json <- function(env = parent.frame()) {
  withr::local_tempfile(fileext = ".json", .local_envir = env)
}

expect_float_equal <- function(object, expected) {
  expect_identical(length(object), length(expected))
  testthat::expect_lt(max(abs(c(object) - c(expected)) / pmax(abs(c(expected)), 1)), 2e-5)
}

# What XGBoost predicts from the export of `fit`, given the columns as the help page says.
served_by_xgboost <- function(fit, table, ..., base_margin = NULL) {
  path <- local_json()
  codes <- ell_to_xgboost(fit, path)
  columns <- lapply(stats::setNames(nm = fit$schema$name), function(name) {
    own <- as.data.frame(codes)[codes$feature == name, ]
    if (nrow(own) > 0) own$code[match(table[[name]], own$level)] else as.double(table[[name]])
  })
  data <- xgboost::xgb.DMatrix(do.call(cbind, columns), base_margin = base_margin, nthread = 1)
  booster <- xgboost::xgb.load(path)
  xgboost::xgb.model.parameters(booster) <- list(nthread = 1)
  predict(booster, data, ...)
}

expect_served <- function(fit, table) {
  expect_float_equal(served_by_xgboost(fit, table), predict(fit, table))
  margins <- served_by_xgboost(fit, table, outputmargin = TRUE)
  expect_float_equal(margins, predict(fit, table, "link"))
}

train_xgboost <- function(x, y, ..., rounds = 4, data = xgboost::xgb.DMatrix(x, y, nthread = 1)) {
  xgboost::xgb.train(list(..., nthread = 1, seed = 1), data, rounds, verbose = 0)
}

imported <- function(booster, ...) {
  path <- local_json()
  xgboost::xgb.save(booster, path)
  ell_from_xgboost(path, ...)
}

expect_imported <- function(booster, x) {
  fit <- imported(booster)
  expect_float_equal(predict(fit, x), predict(booster, x))
  expect_float_equal(predict(fit, x, "link"), predict(booster, x, outputmargin = TRUE))
  invisible(fit)
}
