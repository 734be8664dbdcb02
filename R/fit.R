# From binned data to a model.

fit_binned <- function(binned, family, settings, hardware) {
  run <- run_for_training(hardware, binned)
  family <- settle_family(family, binned, run)
  classes <- family_classes(family, binned)
  if (settings$vector_leaves) {
    check_vector_outputs(count_outputs(family, classes, binned$outcome$columns))
  }
  seed <- sample.int(.Machine$integer.max, 1L)
  request <- training_request(family, settings, seed, binned$schema)

  progress <- new_progress("Training", settings$rounds)
  on.exit(progress$close())
  trained <- engine_train(
    binned$pointer, request, storage_for_engine(binned$storage), reporting(run, progress)
  )
  if (trained$too_light) warn_too_light(settings)
  if (family$name == "multinomial") trained <- order_outputs(trained, binned$outcome$codes + 1L)
  new_model(binned, trained, family, classes, settings, seed)
}

training_request <- function(family, settings, seed, schema, keep_margins = FALSE) {
  settings$column_weights <- weights_of_features(settings$column_weights, schema$name)
  settings$max_step <- settings$max_step %||% family$max_step
  settings$constraints <- constraints_for_engine(settings, schema, family)
  c(settings, list(family = family_for_engine(family), seed = seed, keep_margins = keep_margins))
}

warn_too_light <- function(settings) {
  is_sampled <- settings$subsample < 1
  ell_warn(
    "No tree could split, so the model is a constant: the ", if (is_sampled) "sampled ",
    "rows weigh too little for each side to reach `min_child_weight` (", settings$min_child_weight,
    "). Lower it, ", if (is_sampled) "raise `subsample`, ", "or scale up the weights."
  )
}

# The engine's outputs follow the codes of the classes; a model's follow the classes themselves.
order_outputs <- function(trained, output_of_class) {
  if (!is.unsorted(output_of_class)) {
    return(trained)
  }
  trained$intercept <- trained$intercept[output_of_class]
  forest <- trained$forest
  if (has_vector_leaves(forest)) {
    trained$forest$value <- forest$value[output_of_class, , drop = FALSE]
    return(trained)
  }
  outputs <- length(output_of_class)
  round_starts <- seq(0L, count_trees(forest) - 1L, by = outputs)
  trees <- rep(round_starts, each = outputs) + output_of_class
  sizes <- diff(forest$tree_start)[trees]
  nodes <- sequence(sizes, from = forest$tree_start[trees] + 1L)
  forest[names(node_fields)] <- lapply(forest[names(node_fields)], `[`, nodes)
  forest$tree_start <- c(0L, cumsum(sizes))
  trained$forest <- forest
  trained
}
