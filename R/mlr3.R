#' ellboost in mlr3
#'
#' With ellboost and mlr3 loaded, in either order, `lrn("regr.ellboost")` and
#' `lrn("classif.ellboost")` are learners. They take weights, missing values, and features of every
#' type that a task has. `$importance()` gives each feature's gain, `$selected_features()` those
#' that are split on, and `$model` is a model of [ellboost()].
#'
#' The parameters are the arguments of [ellboost()] and of [ell_control()], by their own names and
#' with the same defaults, so without `rounds` the package chooses its settings. As is usual in
#' mlr3, `threads` starts at 1. `valid` is a share of the training rows.
#'
#' With two classes, the model is of the task's positive class: its link, its SHAP values and any
#' `monotone` constraint rise with the probability of that class.
#' @examplesIf requireNamespace("mlr3", quietly = TRUE)
#' learner <- mlr3::lrn("classif.ellboost", rounds = 30, max_depth = 3, predict_type = "prob")
#' task <- mlr3::tsk("penguins")
#' learner$train(task, row_ids = seq(1, 344, by = 2))
#' learner$predict(task, row_ids = seq(2, 344, by = 2))$score()
#' learner$importance()
#' @name ell_mlr3
#' @aliases mlr_learners_regr.ellboost mlr_learners_classif.ellboost
NULL

mlr3_tasks <- c("regr", "classif")

register_with_mlr3 <- function(...) {
  for (task_type in mlr3_tasks) {
    mlr3::mlr_learners$add(paste0(task_type, ".ellboost"), mlr3_learner_class(task_type))
  }
}

mlr3_learner_class <- function(task_type) {
  self <- super <- private <- NULL # R6 gives the methods their own
  is_classifier <- task_type == "classif"
  R6::R6Class(
    if (is_classifier) "LearnerClassifEllboost" else "LearnerRegrEllboost",
    inherit = if (is_classifier) mlr3::LearnerClassif else mlr3::LearnerRegr,
    public = list(
      initialize = function() {
        super$initialize(
          id = paste0(task_type, ".ellboost"), param_set = mlr3_parameters(),
          predict_types = c("response", if (is_classifier) "prob"),
          feature_types = intersect(mlr3_feature_types, mlr3::mlr_reflections$task_feature_types),
          properties = c(
            "weights", "missings", "importance", "selected_features",
            if (is_classifier) c("twoclass", "multiclass")
          ),
          packages = "ellboost", label = "Gradient Boosted Trees", man = "ellboost::ell_mlr3"
        )
      },
      importance = function() {
        table <- mlr3_importance(self)
        structure(table$gain, names = table$feature)
      },
      selected_features = function() {
        table <- mlr3_importance(self)
        table$feature[table$count > 0L]
      }
    ),
    private = list(
      .train = function(task) mlr3_train(self, task, private$.get_weights(task)),
      .predict = function(task) mlr3_predict(self, task)
    )
  )
}

mlr3_feature_types <- c(
  "logical", "integer", "numeric", "character", "factor", "ordered", "POSIXct", "Date"
)

mlr3_importance <- function(learner) {
  if (is.null(learner$model)) abort_input("The learner has no model yet. Train it first.")
  ell_importance(learner$model)
}

mlr3_train <- function(learner, task, weights) {
  y <- task$truth()
  if ("twoclass" %in% task$properties) y <- factor(y, c(task$negative, task$positive))
  settings <- learner$param_set$get_values(tags = "train")
  model <- fit_with_settings(task$data(cols = task$feature_names), y, weights, settings)
  if (!is.factor(y) && (!is.null(model$classes) || length(model$intercept) > 1L)) {
    abort_input("`family` must predict one number a row.")
  }
  model
}

mlr3_predict <- function(learner, task) {
  model <- learner$model
  hardware <- learner$param_set$get_values(tags = "predict")
  from <- function(...) predict(model, task$data(cols = task$feature_names), ...)
  type <- if (is.null(model$classes) || learner$predict_type == "prob") "response" else "class"
  values <- do.call(from, c(list(type = type), hardware))
  if (learner$predict_type == "prob") {
    return(list(prob = class_probabilities(model, values, task$class_names)))
  }
  list(response = if (is.factor(values)) as.character(values) else values)
}

mlr3_parameters <- function() {
  defaults <- c(formals(bin_and_fit), formals(ell_control))
  # Each of these gives the domain of a parameter, once it is told the default.
  domain <- function(make, ..., also = NULL, tags = "train") {
    function(default) {
      special <- c(as.list(also), if (is.null(default)) list(NULL))
      do.call(make, list(..., special_vals = special, default = default, tags = tags))
    }
  }
  count <- function(...) domain(paradox::p_int, ...)
  size <- domain(paradox::p_dbl, 0)
  share <- domain(paradox::p_dbl, 0, 1)
  any <- domain(paradox::p_uty)
  domains <- list(
    family = any, rounds = count(1L), learning_rate = size,
    max_depth = count(1L, most_depth, also = Inf), max_leaves = count(2L, also = Inf),
    lambda = size, alpha = size, min_gain = size, min_child_weight = size, subsample = share,
    colsample = share, valid = share, metric = any, early_stop = count(1L),
    max_bin = count(2L, most_bins), storage = any, comm = any,
    device = domain(paradox::p_uty, tags = c("train", "predict")),
    threads = count(1L, tags = c("train", "predict", "threads")),
    level_smoothing = size, level_penalty = size,
    sampling = domain(paradox::p_fct, c("uniform", "gradient")), colsample_level = share,
    colsample_node = share, column_weights = any, vector_leaves = domain(paradox::p_lgl),
    max_step = size, monotone = any, interactions = any, dropout = share,
    parallel_trees = count(1L), callbacks = any
  )
  domains <- Map(function(make, default) make(eval(default)), domains, defaults[names(domains)])
  do.call(paradox::ps, domains)$set_values(threads = 1L)
}
