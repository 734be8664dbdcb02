# Files written in earlier formats. `models-1.rds` holds a table, and for each of three models what
# format 1 gave for it. Its column `stamp` has an origin, and `id` has pooled levels.

stored_models <- function() {
  skip_if_not_installed("bit64")
  readRDS(test_path("fixtures", "models-1.rds"))
}

test_that("models of format 1 predict and describe themselves as they did", {
  stored <- stored_models()
  for (fit in stored$fits) {
    expect_identical(fit$model$format_version, 1L)
    expect_identical(expect_silent(predict(fit$model, stored$table, "link")), fit$link)
    expect_identical(as.data.frame(ell_trees(fit$model)), fit$trees)
    expect_identical(as.data.frame(ell_cuts(fit$model)), fit$cuts)
    expect_output(print(fit$model), "600 rows")
  }
})

test_that("a model of format 1 serves as a `ref`", {
  stored <- stored_models()
  old <- stored$fits$multinomial
  binned <- ell_data(grade ~ . - id, stored$table, ref = old$model)
  fit <- ellboost(binned, rounds = 2, max_depth = 2)
  expect_identical(predict(fit, stored$table, "link"), old$link)
})

test_that("binned data of format 1 keeps the origin of an integer64 column", {
  table <- stored_models()$table
  loaded <- ell_load(test_path("fixtures", "binned-1-integer64.ell"))
  fit <- ellboost(loaded, rounds = 3)
  expect_true("stamp" %in% ell_trees(fit)$feature)
  expect_identical(predict(fit, table), training_margins(loaded, fit, "cpu"))
})

test_that("terms of format 1 go on rounding integer64", {
  stored <- stored_models()
  old <- stored$fits$binomial
  old$model$terms$offsets[[1]] <- quote(hours / 9 + stamp * 0)
  old$model$terms$inputs <- unknown_types(c("hours", "stamp"))
  expect_identical(predict(old$model, stored$table, "link"), old$link)
})
