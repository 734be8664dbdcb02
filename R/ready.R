# Checking a model and packing its trees takes far longer than predicting a few rows, so the result
# is remembered, by the model's address. R copies a model before changing it, so that gets another.
# All is forgotten at the next garbage collection, so that no model is kept alive.
remembered <- new.env(parent = emptyenv())

# The valid `model` after so many rounds, its `link`, the names of its `outputs`, the engine's
# `forest`, the layout of a `plain` table, and the `types` of prediction that have been asked for.
ready_model <- function(object, rounds) {
  table <- remembered$table %||% start_remembering()
  ready <- utils::gethash(table, object)
  if (is.null(ready) || !identical(ready$rounds, rounds)) {
    ready <- make_ready(object, rounds)
    utils::sethash(table, object, ready)
  }
  ready
}

start_remembering <- function() {
  table <- remembered$table <- utils::hashtab("address")
  reg.finalizer(new.env(parent = emptyenv()), forget_models)
  table
}

forget_models <- function(...) remembered$table <- NULL

make_ready <- function(object, rounds) {
  model <- validate_model(object)
  count <- check_count(rounds %||% model$best_round, "rounds", 0L, model$settings$rounds)
  model <- first_rounds(model, count)
  list(
    rounds = rounds, link = family_of(model)$link, outputs = output_names(model),
    model = unclass(model), # which spares each `$` the search for a method
    plain = plain_layout(model), types = new.env(parent = emptyenv()),
    forest = engine_forest_new(model$forest, model$intercept, length(model$schema$name))
  )
}
