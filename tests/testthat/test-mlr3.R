skip_if_not_installed("mlr3", "1.0.0")

test_that("a regression learner gives ellboost's own model, with weights and missing values", {
  data <- transform(shop_table(), weight = seq_len(300) / 100)
  task <- mlr3::as_task_regr(data, target = "y")
  task$set_col_roles("weight", "weights_learner")
  learner <- mlr3::lrn("regr.ellboost", rounds = 5, max_depth = 3, level_smoothing = 2)
  expect_error(learner$importance(), "Train it", class = "ellboost_error")
  direct <- ellboost(
    data[task$feature_names], data$y,
    weights = data$weight, rounds = 5, max_depth = 3, control = ell_control(level_smoothing = 2)
  )
  expect_identical(learner$train(task)$predict(task)$response, predict(direct, data))
  importance <- ell_importance(direct)
  expect_identical(learner$importance(), structure(importance$gain, names = importance$feature))
  expect_setequal(learner$selected_features(), stats::na.omit(ell_trees(direct)$feature))
  copy <- unserialize(serialize(learner, NULL))
  expect_identical(copy$predict_newdata(data[1:2, ])$response, predict(direct, data[1:2, ]))

  learner <- mlr3::lrn("regr.ellboost", rounds = 1, family = ell_quantile(c(0.1, 0.9)))
  expect_error(learner$train(task), "one number a row")
})

test_that("a model of two classes is of the positive one", {
  data <- data.frame(x = 1:100, y = factor(rep(c("low", "high"), each = 50)))
  for (positive in c("low", "high")) {
    task <- mlr3::as_task_classif(data, target = "y", positive = positive)
    learner <- mlr3::lrn(
      "classif.ellboost",
      rounds = 30, predict_type = "prob", monotone = c(x = if (positive == "high") 1 else -1)
    )
    prediction <- learner$train(task)$predict(task)
    expect_identical(prediction$prob[, positive] > 0.9, data$y == positive)
    expect_identical(prediction$prob[, positive], predict(learner$model, data))
    learner$predict_type <- "response"
    expect_identical(as.character(learner$predict(task)$response), as.character(data$y))
  }
})

test_that("a class that a binomial model lacks gets no probability", {
  task <- mlr3::tsk("iris")
  learner <- mlr3::lrn("classif.ellboost", rounds = 10, family = "binomial", predict_type = "prob")
  prediction <- learner$train(task, 51:150)$predict(task, c(51, 101))
  expect_identical(prediction$prob[, "setosa"], c(0, 0))
  expect_identical(prediction$response, prediction$truth)
})

test_that("every setting is a parameter", {
  not_settings <- c("x", "y", "...", "weights", "offset", "group", "control")
  # Resampling would have many fits share one checkpoint.
  left_out <- c(not_settings, "checkpoint", "checkpoint_every")
  settings <- names(c(formals(ellboost.data.frame), formals(ell_control)))
  learner <- mlr3::lrn("regr.ellboost")
  expect_setequal(learner$param_set$ids(), setdiff(settings, left_out))
  expect_identical(mlr3::set_threads(learner, 2)$param_set$values, list(threads = 2L))
})
