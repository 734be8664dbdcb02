# A model is plain data, so anything may have happened to it.

# Gives the model in the current format, once all is sound that R code and the engine rely on.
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
    family = has_sound_outputs, schema = has_sound_schema, levels = has_sound_levels,
    terms = has_sound_terms, settings = has_sound_settings, forest = has_sound_forest,
    splits = has_sound_splits, log = has_sound_log, usage = has_sound_usage
  )
  for (part in names(checks)) {
    if (!passes(checks[[part]], model)) {
      ell_abort("model", paste0("The model is damaged: its ", ticked(part), " does not fit."))
    }
  }
  model
}

# A value too odd for a check to run on fails it.
passes <- function(check, x) {
  isTRUE(tryCatch(check(x), error = function(e) if (inherits(e, "ellboost_error")) stop(e)))
}

has_fields <- function(x, types, size) {
  is.list(x) && identical(vapply(x[names(types)], typeof, ""), types) &&
    all(lengths(x[names(types)]) == size)
}

is_list_of <- function(x, is_wanted) is.null(x) || is.list(x) && all(vapply(x, is_wanted, NA))

are_distinct_labels <- function(x) {
  is.null(x) || is.character(x) && !anyNA(x) && anyDuplicated(x) == 0L
}

are_outcome_names <- function(x) are_distinct_labels(x) && !identical(x, character())

are_types <- function(x) all(x %in% c(names(type_descriptions), "empty"))

has_sound_outputs <- function(model) {
  # `do.call()` would run a parameter that is an expression.
  is_plain <- is_list_of(model[["family_parameters"]], Negate(is.language))
  family <- if (is_plain) tryCatch(family_of(model), error = function(e) NULL)
  !is.null(family) && isTRUE(model$outcome_type %in% outcome_types) &&
    are_distinct_labels(model$classes) && has_outputs_of(family, model)
}

has_outputs_of <- function(family, model) {
  outputs <- count_outputs(family, model$classes, model$outcomes)
  classes <- if (is.null(family$classes)) 0L else max(outputs, 2L)
  length(model$classes) == classes && length(model$intercept) == outputs &&
    is.double(model$intercept) && all(is.finite(model$intercept)) &&
    are_outcome_names(model$outcomes)
}

has_sound_schema <- function(model) {
  schema <- model$schema
  is.list(model$cuts) && has_fields(schema, schema_fields, length(model$cuts)) && all(
    is_list_of(model$cuts, is.double), are_distinct_labels(schema$name), are_types(schema$type),
    schema$units[schema$type == "duration"] %in% names(seconds_in),
    is.finite(schema$origin), abs(schema$origin) <= 2^63
  )
}

has_sound_levels <- function(model) {
  schema <- model$schema
  is_label <- is_label_type(schema$type)
  # Each code has a bin, and the bins of a factor must fit a set.
  fits <- function(j) {
    codes <- schema$codes[[j]]
    bins <- length(model$cuts[[j]]) + 1L
    is.character(schema$levels[[j]]) && is.integer(codes) &&
      isTRUE(all(codes >= 0L & codes < bins)) && (schema$type[j] != "factor" || bins <= most_codes)
  }
  identical(lengths(schema$levels), lengths(schema$codes)) &&
    all(lengths(schema$codes[!is_label]) == 0L) && all(vapply(which(is_label), fits, NA))
}

has_sound_terms <- function(model) {
  terms <- model$terms
  flags <- c(needs_offset = "logical", by_position = "logical")
  inputs <- c(name = "character", type = "character", units = "character")
  has_fields(terms, flags, 1L) && is.list(terms$inputs) && all(
    !is.na(terms[names(flags)]), is.character(terms$variables), is.list(terms$offsets),
    has_fields(terms, c(labels = "character", calls = "list"), length(terms$labels)),
    has_fields(terms$inputs, inputs, length(terms$inputs$name)), are_types(terms$inputs$type),
    is_list_of(terms$offsets, function(offset) length(offset) > 0L && !is.list(offset)),
    is.null(terms[["response"]]) || is.list(terms$response)
  ) && has_sound_variables(terms) && has_sound_reading(model)
}

has_sound_variables <- function(terms) {
  plain <- terms$labels[lengths(terms$calls) == 0L]
  identical(terms$variables, c(plain, setdiff(terms$inputs$name, plain)))
}

has_sound_settings <- function(model) {
  settings <- model$settings
  is.list(settings) && is_count(settings$rounds, 1L, .Machine$integer.max) && all(
    is_count(model$best_round, 1L, settings$rounds),
    is.double(settings$learning_rate), length(settings$learning_rate) %in% c(1L, settings$rounds),
    is_list_of(settings, Negate(is.language)), is_imported(model) || is_number(model$seed)
  ) && tryCatch(is.list(check_stored_settings(model)), ellboost_error = function(e) FALSE)
}

# The engine trusts the settings that `update()` hands it, so they pass a call's checks again.
# Models of format 1 lack some, and those from XGBoost nearly all.
check_stored_settings <- function(model) {
  settings <- model$settings
  if (!is_imported(model)) {
    check_rates(settings$learning_rate, settings$rounds)
    check_count_or_inf(settings$max_depth, "max_depth", 1L, most_depth)
    check_count_or_inf(settings$max_leaves %||% Inf, "max_leaves", 2L, .Machine$integer.max)
    check_count(settings$max_bin, "max_bin")
    for (name in c("lambda", "alpha", "min_gain", "min_child_weight")) {
      check_not_negative(settings[[name]], name)
    }
    for (name in c("subsample", "colsample")) check_share(settings[[name]] %||% 1, name)
  }
  do.call(ell_control, settings[intersect(names(settings), control_names)])
}

has_sound_forest <- function(model) {
  forest <- model$forest
  if (!is.list(forest) || !is.integer(forest$tree_start) || !is.raw(forest$level_sets)) {
    return(FALSE)
  }
  trees <- count_trees(forest)
  outputs <- length(model$intercept)
  leaf_size <- if (has_vector_leaves(forest)) outputs else 1
  sizes <- forest$tree_start[trees + 1L] * ifelse(names(node_fields) == "value", leaf_size, 1)
  trees == as.double(model$settings$rounds) * trees_a_round(model) &&
    isTRUE(has_fields(forest, node_fields, sizes)) && has_sound_leaves(model)
}

has_sound_leaves <- function(model) {
  outputs <- length(model$intercept)
  is_vector <- has_vector_leaves(model$forest)
  is_vector == isTRUE(model$settings[["vector_leaves"]]) &&
    (!is_vector || outputs > 1L && nrow(model$forest$value) == outputs)
}

# The engine checks the links, but does not know that only a factor is split by a set of levels.
has_sound_splits <- function(model) {
  forest <- model$forest
  is_factor <- model$schema$type == "factor"
  engine_validate_forest(forest, length(is_factor), length(model$intercept))
  if (!any(is_factor)) {
    return(max(forest$level_set) < 0L)
  }
  identical(c(FALSE, is_factor)[forest$feature + 2L], forest$level_set >= 0L)
}

has_sound_log <- function(model) {
  log <- model[["log"]]
  fields <- c(round = "integer", set = "character", metric = "character", value = "double")
  is.null(log) || is.list(log) && has_fields(log, fields, length(log$round))
}

has_sound_usage <- function(model) {
  usage <- model[["usage"]]
  are_sizes <- function(x) is.double(x) && all(is.finite(x))
  is.null(usage) ||
    are_sizes(usage$pages) && is_number(usage$moved_bytes) && is_string(usage$row_state)
}
