skip_if_not_installed("parsnip", "1.3.0")

engine <- function(mode, ..., with = list()) {
  do.call(parsnip::set_engine, c(list(parsnip::boost_tree(mode, ...), "ellboost"), with))
}

test_that("boost_tree's arguments give the model that ellboost's own do", {
  spec <- engine(
    "regression",
    trees = 8, learn_rate = 0.2, tree_depth = 3, loss_reduction = 50, sample_size = 0.8, mtry = 2,
    with = list(lambda = 3, monotone = c(Wind = -1))
  )
  data <- transform(airquality, Month = month.abb[Month])
  fit <- withr::with_seed(1, parsnip::fit_xy(spec, data[-4], data$Temp))
  direct <- withr::with_seed(1, ellboost(
    Temp ~ ., data,
    rounds = 8, learning_rate = 0.2, max_depth = 3, min_gain = 50, subsample = 0.8, lambda = 3,
    control = ell_control(colsample_node = 2 / 5, monotone = c(Wind = -1))
  ))
  expect_identical(ell_trees(fit$fit), ell_trees(direct))
  withr::local_options(na.action = "na.pass")
  fit <- withr::with_seed(1, parsnip::fit(spec, Temp ~ ., data))
  expect_identical(predict(fit, data), tibble::tibble(.pred = predict(direct, data)))
})

test_that("min_n counts rows, whatever the family and the scale of the weights", {
  x <- data.frame(x = 1:100)
  cut_for <- function(y, ...) {
    fit <- ell_boost_tree(x, y, ..., trees = 1, tree_depth = 1, min_n = 20)
    ell_trees(fit)$threshold[1L]
  }
  y <- as.double(x$x <= 5)
  expect_identical(cut_for(y), 20.5)
  expect_identical(cut_for(y, weights = rep(0.001, 100), lambda = 0), 20.5)
  expect_identical(cut_for(factor(y)), 20.5)
  expect_identical(cut_for(100 * y, family = "poisson"), 20.5)
})

test_that("classes and probabilities keep the outcome's levels, even unused ones", {
  three <- data.frame(x = rep(1:3, 20), Species = factor(c("z", "a b", "m"), c("z", "m", "a b")))
  for (data in list(three, three[three$x != 3, ], transform(three, Species = ordered(x == 1)))) {
    fit <- parsnip::fit(engine("classification", trees = 10), Species ~ ., data)
    chances <- predict(fit, data, type = "prob")
    expect_named(chances, paste0(".pred_", levels(data$Species)))
    expect_identical(max.col(chances), as.integer(data$Species))
    expect_identical(predict(fit, data)$.pred_class, data$Species)
    expect_equal(rowSums(predict(fit, data[1, ], type = "prob")), 1, ignore_attr = TRUE)
  }
})

test_that("case weights, sparse matrices and several outcomes reach the engine", {
  spec <- engine("regression", trees = 5)
  x <- as.matrix(mtcars[-1])
  weights <- parsnip::importance_weights(mtcars$hp / 100)
  fit <- parsnip::fit(spec, mpg ~ ., mtcars, case_weights = weights)
  direct <- ellboost(x, mtcars$mpg, weights = mtcars$hp / 100, rounds = 5)
  expect_identical(predict(fit, mtcars)$.pred, predict(direct, x))

  sparse <- Matrix::Matrix(x, sparse = TRUE)
  fit <- parsnip::fit_xy(spec, sparse, mtcars$mpg, case_weights = weights)
  expect_identical(predict(fit, sparse)$.pred, predict(direct, x))

  fit <- parsnip::fit(spec, cbind(mpg, qsec) ~ ., mtcars)
  expect_named(predict(fit, mtcars), c(".pred_mpg", ".pred_qsec"))
})

test_that("a sparse matrix is still sparse when it is trained on", {
  skip_if_not_installed("testthat", "3.2.0")
  x <- Matrix::sparseMatrix(1:4, c(1, 2, 1, 2), x = c(NA, 2:4), dimnames = list(NULL, c("a", "b")))
  local_mocked_bindings(fit_with_settings = function(x, ...) list(x = x), .package = "ellboost")
  expect_equal(parsnip::fit_xy(engine("regression"), x, c(1, 2, 3, 4))$fit$x, x)
})

test_that("a factor can stand beside sparse columns", {
  x <- data.frame(kind = factor(rep(c("a", "b"), 10)), dense = replace(double(20), 1:5, 2))
  y <- x$dense + (x$kind == "a")
  expected <- predict(ellboost(x, y, rounds = 3), x)
  x$dense <- sparsevctrs::as_sparse_double(x$dense)
  fit <- parsnip::fit_xy(engine("regression", trees = 3), x, y)
  expect_identical(predict(fit, x)$.pred, expected)
})

test_that("multi_predict gives what fits of fewer trees do, with early stopping too", {
  compare <- function(mode, formula, data, type, ...) {
    fit <- function(trees) {
      withr::with_seed(2, parsnip::fit(engine(mode, trees = !!trees, ...), formula, data))
    }
    most <- fit(60)
    trees <- unique(c(2, min(most$fit$best_round + 1, 59), 60))
    several <- parsnip::multi_predict(most, data[1:3, ], type = type, trees = rev(trees))
    apart <- lapply(trees, function(count) predict(fit(count), data[2, ], type = type))
    expect_identical(nrow(several), 3L)
    expect_equal(several$.pred[[2]], tibble::tibble(trees = trees, do.call(rbind, apart)))
    most
  }
  fit <- compare("classification", Species ~ ., iris, "prob")
  expect_true(parsnip::has_multi_predict(fit))
  expect_identical(parsnip::multi_predict_args(fit), "trees")
  expect_error(parsnip::multi_predict(fit, iris, trees = 61), "`trees`", class = "ellboost_error")
  fit <- compare("regression", mag ~ ., quakes, NULL, stop_iter = 5, learn_rate = 0.5)
  expect_lt(fit$fit$settings$rounds, 60)
  compare(
    "classification", big ~ . - mag, transform(quakes, big = factor(mag > 4.6)), "prob",
    stop_iter = 5, with = list(metric = "auc", valid = 0.3)
  )
})

test_that("arguments that conflict or are unknown are refused", {
  fit <- function(...) ell_boost_tree(mtcars[-1], mtcars$mpg, trees = 1, ...)
  expect_error(fit(rounds = 2), "`rounds`.*`trees`", class = "ellboost_error")
  expect_error(fit(mtry = 2, colsample = 0.5), "`colsample`.*`mtry`", class = "ellboost_error")
  expect_error(fit(mtry = 0.5), "`mtry`", class = "ellboost_error")
  expect_error(fit(nthread = 2), "`nthread`", class = "ellboost_error")
  expect_error(fit(control = ell_control()), "`control`", class = "ellboost_error")
  expect_warning(fit(mtry = 11), "10 predictors", class = "ellboost_warning")
})

test_that("a formula's offset is an offset, and no predictor", {
  data <- cbind(warpbreaks, hours = 55:2)
  formula <- breaks ~ wool + tension + offset(log(hours))
  spec <- engine("regression", trees = 5, with = list(family = "poisson"))
  fit <- parsnip::fit(spec, formula, data)
  direct <- ellboost(formula, data, family = "poisson", rounds = 5)
  expect_identical(predict(fit, data)$.pred, predict(direct, data))
  fewer <- parsnip::multi_predict(fit, data[9, ], trees = 2)$.pred[[1L]]
  expect_identical(fewer$.pred, predict(direct, data[9, ], rounds = 2))
})

test_that("a classifier refuses a family without classes", {
  loss <- ell_loss(function(y, link) list(gradient = plogis(link) - y, hessian = 0.25), "logit")
  spec <- engine("classification", trees = 1, with = list(family = loss))
  expect_refusal(parsnip::fit(spec, wool ~ ., warpbreaks), "must predict classes")
})
