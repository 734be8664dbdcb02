# A model is plain R data. Only its `usage` depends on where or how it was computed.

model_format <- 2L

# The vectors of a forest that have an entry for each node, and their types. With vector leaves,
# `value` is a matrix with a column for each node and a row for each output.
node_fields <- c(
  feature = "integer", left = "integer", threshold = "double", missing_left = "logical",
  level_set = "integer", value = "double", gain = "double", cover = "double"
)

most_depth <- 1024L

set_bytes <- 32L # of each set of levels

schema_fields <- c(
  name = "character", type = "character", units = "character", origin = "double", levels = "list",
  codes = "list", anchor = "double"
)

new_model <- function(binned, trained, family, classes, settings, seed, best_round, log) {
  model <- list(
    format_version = model_format,
    family = family$name,
    family_parameters = family$parameters,
    schema = binned$schema,
    terms = binned$terms,
    cuts = binned$cuts,
    outcome_type = binned$outcome$type,
    classes = classes,
    outcomes = binned$outcome$columns,
    intercept = trained$intercept,
    forest = trained$forest,
    settings = c(settings, list(max_bin = binned$max_bin)),
    seed = seed,
    best_round = best_round,
    log = log,
    rows = count_all_rows(binned),
    usage = trained$usage
  )
  # A loss written in R predicts no classes, but more data must be coded as these were.
  if (is.null(classes) && is_label_type(model$outcome_type)) {
    model$coded_classes <- binned$outcome$classes
  }
  structure(model, class = "ellboost")
}

count_trees <- function(forest) length(forest$tree_start) - 1L

# Models from before `parallel_trees` lack it.
trees_a_round <- function(model) {
  outputs <- if (has_vector_leaves(model$forest)) 1L else length(model$intercept)
  outputs * (model$settings[["parallel_trees"]] %||% 1L)
}

pick_nodes <- function(forest, nodes) {
  forest[names(node_fields)] <- lapply(forest[names(node_fields)], function(values) {
    if (is.matrix(values)) values[, nodes, drop = FALSE] else values[nodes]
  })
  forest
}

pick_trees <- function(forest, trees) {
  sizes <- diff(forest$tree_start)[trees]
  forest <- pick_nodes(forest, sequence(sizes, from = forest$tree_start[trees] + 1L))
  forest$tree_start <- c(0L, cumsum(sizes))
  forest
}

# The model as it was after so many rounds.
first_rounds <- function(model, rounds) {
  if (rounds == model$settings$rounds) {
    return(model)
  }
  if (isTRUE(model$settings[["dropout"]] > 0)) {
    abort_input("`rounds` cannot be fewer than the model's: `dropout` changed the earlier trees.")
  }
  forest <- pick_trees(model$forest, seq_len(rounds * trees_a_round(model)))
  forest$level_sets <- forest$level_sets[seq_len(set_bytes * (max(forest$level_set, -1L) + 1L))]
  model$forest <- forest
  model$settings <- first_settings(model$settings, rounds)
  model$best_round <- min(model$best_round, rounds)
  log <- model[["log"]]
  if (!is.null(log)) model$log <- plain_data_table(lapply(log, `[`, log$round <= rounds))
  model
}

has_vector_leaves <- function(forest) is.matrix(forest$value)
