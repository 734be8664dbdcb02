# A model is a list of plain vectors. Only its `usage` depends on where or how it was computed.

model_format <- 2L

# The vectors of a forest that have an entry for each node, and their types. With vector leaves,
# `value` is a matrix with a column for each node and a row for each output.
node_fields <- c(
  feature = "integer", left = "integer", threshold = "double", missing_left = "logical",
  level_set = "integer", value = "double", gain = "double", cover = "double"
)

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
    rows = binned$rows,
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

pick_trees <- function(forest, trees) {
  sizes <- diff(forest$tree_start)[trees]
  nodes <- sequence(sizes, from = forest$tree_start[trees] + 1L)
  forest[names(node_fields)] <- lapply(forest[names(node_fields)], function(values) {
    if (is.matrix(values)) values[, nodes, drop = FALSE] else values[nodes]
  })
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

# Gives the model in the current format, and checks what R code relies on. The engine checks the
# links between nodes as it predicts.
validate_model <- function(model) {
  version <- if (is.list(model)) model[["format_version"]]
  if (identical(version, 1L)) {
    model$schema <- upgrade_schema(model$schema)
    model$format_version <- model_format
  } else if (!identical(version, model_format)) {
    ell_abort("model", paste0(
      "The model's format version is ", described(version), ", but this ellboost reads versions ",
      "1 to ", model_format, "."
    ))
  }
  checks <- list(
    family = has_sound_outputs, schema = has_sound_schema, terms = has_sound_terms,
    forest = has_sound_forest
  )
  for (part in names(checks)) {
    if (!checks[[part]](model)) {
      ell_abort("model", paste0("The model is damaged: its ", ticked(part), " does not fit."))
    }
  }
  model
}

has_fields <- function(x, types, size) {
  is.list(x) && identical(vapply(x[names(types)], typeof, ""), types) &&
    all(lengths(x[names(types)]) == size)
}

has_sound_outputs <- function(model) {
  family <- tryCatch(family_of(model), error = function(e) NULL)
  if (is.null(family) || !is_string(model$outcome_type)) {
    return(FALSE)
  }
  outputs <- count_outputs(family, model$classes, model$outcomes)
  classes <- if (is.null(family$classes)) 0L else max(outputs, 2L)
  length(model$classes) == classes && length(model$intercept) == outputs &&
    is.double(model$intercept) && !anyNA(model$intercept)
}

has_sound_schema <- function(model) {
  schema <- model$schema
  is.list(model$cuts) && has_fields(schema, schema_fields, length(model$cuts)) &&
    all(schema$type %in% c(names(type_descriptions), "empty")) &&
    identical(lengths(schema$levels), lengths(schema$codes)) &&
    all(unlist(schema$codes[schema$type != "ordered"]) %in% (seq_len(most_codes) - 1L))
}

has_sound_terms <- function(model) {
  terms <- model$terms
  is.list(terms) && is.character(terms$variables) &&
    has_fields(terms, c(labels = "character", calls = "list"), length(terms$labels)) &&
    has_fields(terms, c(needs_offset = "logical", by_position = "logical"), 1L)
}

has_sound_rounds <- function(model) {
  rounds <- if (is.list(model$settings)) model$settings$rounds
  is_number(rounds) && is_count(model$best_round, 1L, rounds)
}

has_sound_forest <- function(model) {
  forest <- model$forest
  if (!is.list(forest) || !is.integer(forest$tree_start) || !has_sound_rounds(model)) {
    return(FALSE)
  }
  trees <- count_trees(forest)
  outputs <- length(model$intercept)
  leaf_size <- if (has_vector_leaves(forest)) outputs else 1
  sizes <- forest$tree_start[trees + 1L] * ifelse(names(node_fields) == "value", leaf_size, 1)
  isTRUE(trees == model$settings$rounds * trees_a_round(model)) && is.raw(forest$level_sets) &&
    isTRUE(has_fields(forest, node_fields, sizes))
}
