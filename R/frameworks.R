# What the adapters for parsnip and mlr3 share. Neither package is loaded for ellboost's sake: each
# is told of ellboost when both have been loaded, in either order.

framework_hooks <- function() list(parsnip = register_with_parsnip, mlr3 = register_with_mlr3)

.onLoad <- function(libname, pkgname) {
  hooks <- framework_hooks()
  for (package in names(hooks)) {
    setHook(packageEvent(package, "onLoad"), hooks[[package]])
    if (isNamespaceLoaded(package)) hooks[[package]]()
  }
}

.onUnload <- function(libpath) {
  hooks <- framework_hooks()
  for (package in names(hooks)) {
    event <- packageEvent(package, "onLoad")
    others <- Filter(function(hook) !identical(hook, hooks[[package]]), getHook(event))
    setHook(event, others, "replace")
  }
  if (isNamespaceLoaded("mlr3")) mlr3::mlr_learners$remove(paste0(mlr3_tasks, ".ellboost"))
}

# The frameworks can tune only what has a name of its own, so `settings` holds the arguments of
# `ellboost()` and of `ell_control()` side by side.
fit_with_settings <- function(x, y, weights, settings) {
  refuse_arguments("control", names(settings), "Give the settings of `ell_control()` directly.")
  is_control <- names(settings) %in% control_names
  control <- do.call(ell_control, settings[is_control])
  # The data stays out of the call, which a traceback would print.
  fit <- function(...) ellboost(x, y, weights = weights, control = control, ...)
  model <- do.call(fit, settings[!is_control])
  if (is.factor(y) && is.null(model$classes)) abort_input("`family` must predict classes.")
  model
}

# A column for each of the outcome's `levels`. A binomial model leaves out those that had no rows.
class_probabilities <- function(model, predictions, levels) {
  if (!is.matrix(predictions)) predictions <- cbind(1 - predictions, predictions)
  probabilities <- matrix(0, nrow(predictions), length(levels), dimnames = list(NULL, levels))
  probabilities[, match(model$classes, as_utf8(levels))] <- predictions
  probabilities
}
