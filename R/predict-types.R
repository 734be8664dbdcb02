# A `type` of prediction is a list of:
#   compute(columns, offset, run)  a matrix with a row for each row of a batch
#   none()                         such a matrix without rows
#   shape(values)                  the caller's result, from such a matrix
#   cost                           see repays_gpu()

baseline_name <- "(baseline)"

prediction_type <- function(name, ready, times) {
  name <- check_choice(name, "type", c(
    "response", "link", "class", "survival", "leaf", "shap", "interaction"
  ))
  if (!is.null(times)) {
    return(new_prediction_type(name, ready, times))
  }
  ready$types[[name]] %||% assign(name, new_prediction_type(name, ready, NULL), ready$types)
}

new_prediction_type <- function(name, ready, times) {
  model <- ready$model
  times <- check_times(times, name, model)
  if (name == "class" && is.null(model$classes)) {
    abort_input("`type` cannot be \"class\" for a ", model$family, " model.")
  }
  name_outputs <- function(values) with_outputs_named(values, ready$outputs)
  switch(name,
    response = margin_type(ready, ready$link, name_outputs),
    link = margin_type(ready, "identity", name_outputs),
    class = margin_type(ready, "identity", function(link) most_probable_class(link, model)),
    survival = margin_type(ready, "identity", function(link) survival_chances(link, times, model)),
    leaf = leaf_type(ready),
    shap = shap_type(ready, with_pairs = FALSE),
    interaction = shap_type(ready, with_pairs = TRUE)
  )
}

margin_type <- function(ready, link, shape) {
  list(
    compute = function(columns, offset, run) {
      engine_predict(ready$forest, link, columns, offset, run)
    },
    none = function() matrix(0, 0L, length(ready$model$intercept)),
    shape = shape,
    cost = walking_cost(ready$model$forest)
  )
}

leaf_type <- function(ready) {
  trees <- count_trees(ready$model$forest)
  list(
    compute = function(columns, offset, run) engine_leaves(ready$forest, columns, run),
    none = function() matrix(0L, 0L, trees),
    shape = function(values) as_named_array(values, list(sprintf("tree%d", seq_len(trees)))),
    cost = walking_cost(ready$model$forest)
  )
}

shap_type <- function(ready, with_pairs) {
  model <- ready$model
  require_covers(model, "SHAP")
  names <- c(
    rep(list(c(model$schema$name, baseline_name)), 1L + with_pairs),
    if (length(model$intercept) > 1L) list(ready$outputs)
  )
  list(
    compute = function(columns, offset, run) {
      engine_explain(ready$forest, model$forest$cover, with_pairs, columns, offset, run)
    },
    none = function() matrix(0, 0L, prod(lengths(names))),
    shape = function(values) as_named_array(values, names),
    cost = explaining_cost(model$forest, with_pairs)
  )
}

# Unlike `dim<-`, this does not copy values that another variable holds too.
as_named_array <- function(values, names) {
  shape <- list(dim = c(nrow(values), lengths(names)), dimnames = c(list(NULL), names))
  `attributes<-`(values, shape)
}

with_outputs_named <- function(values, outputs) {
  if (ncol(values) == 1L) `attributes<-`(values, NULL) else as_named_array(values, list(outputs))
}

# Goes by the link, which still tells classes apart where their probabilities round alike.
most_probable_class <- function(link, model) {
  codes <- if (ncol(link) == 1L) 1L + (link[, 1L] > 0) else max.col(link, ties.method = "first")
  class <- c(if (model$outcome_type == "ordered") "ordered", "factor")
  structure(codes, levels = model$classes, class = class)
}
