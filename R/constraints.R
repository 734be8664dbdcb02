# What a tree may not do: the checks on these settings, and their form for the engine.

check_max_step <- function(x) {
  if (is.null(x)) {
    return(NULL)
  }
  if (!is.numeric(x) || !isTRUE(x > 0)) {
    abort_argument("max_step", "a number above 0, `Inf` or NULL", x)
  }
  as_plain_double(x)
}

check_monotone <- function(x) {
  if (is.null(x)) {
    return(NULL)
  }
  if (!is.numeric(x) || !all(x %in% -1:1)) {
    abort_argument("monotone", "a named vector of 1, -1 and 0", x)
  }
  if (length(x) > 0L && !has_own_names(x)) {
    abort_input("`monotone` must have a different name for each direction, as in `c(age = 1)`.")
  }
  structure(as.integer(x), names = names(x))
}

check_interactions <- function(x) {
  if (is.null(x)) {
    return(NULL)
  }
  if (!is.list(x) || !all(vapply(x, are_names, TRUE))) {
    abort_argument("interactions", "a list of character vectors that name features", x)
  }
  lapply(unname(x), function(set) unique(as.vector(set)))
}

match_features <- function(names, features, argument) {
  at <- match(names, features)
  if (anyNA(at)) {
    unknown <- listed(ticked(unique(names[is.na(at)])))
    abort_input(ticked(argument), " names what is not a feature: ", unknown, ".")
  }
  at
}

constraints_for_engine <- function(settings, schema, family) {
  monotone <- settings$monotone
  directions <- if (is.null(monotone)) integer() else directions_of_features(monotone, schema)
  if (length(directions) > 0L) check_can_be_monotone(settings, family)
  list(
    directions = directions, sets = sets_of_features(settings$interactions, schema$name),
    features = length(schema$name)
  )
}

# Empty if no feature has a direction.
directions_of_features <- function(monotone, schema) {
  directions <- integer(length(schema$name))
  directions[match_features(names(monotone), schema$name, "monotone")] <- as.integer(monotone)
  unordered <- schema$name[directions != 0L & schema$type == "factor"]
  if (length(unordered) > 0L) {
    abort_input(
      "`monotone` names an unordered factor or text: ", listed(ticked(unordered)),
      ". Give its levels an order with `ordered()`."
    )
  }
  if (any(directions != 0L)) directions else integer()
}

check_can_be_monotone <- function(settings, family) {
  if (family$name == "multinomial") {
    abort_input(
      "A multinomial model cannot be `monotone`: its probabilities add up to 1, so they cannot ",
      "all rise or all fall."
    )
  }
  if (settings$vector_leaves) {
    abort_input("`monotone` needs a tree for each output, so it cannot go with `vector_leaves`.")
  }
}

# The features' numbers, from zero. No sets would mean no constraint, so `list()` gets an empty one.
sets_of_features <- function(sets, features) {
  if (length(sets) == 0L) {
    return(if (is.null(sets)) list() else list(integer()))
  }
  at <- match_features(unlist(sets), features, "interactions")
  unname(split(at - 1L, rep(seq_along(sets), lengths(sets))))
}

format_sets <- function(sets) {
  if (length(sets) > 0L) {
    listed(paste0("(", vapply(sets, listed, "", 4L), ")"), 4L)
  } else if (!is.null(sets)) {
    "none"
  }
}

format_constraints <- function(settings) {
  going <- function(way, direction) {
    names <- names(which(settings$monotone == direction))
    if (length(names) > 0L) paste(way, "in", listed(names, 4L))
  }
  parts <- c(
    going("rising", 1L), going("falling", -1L),
    if (!is.null(settings$interactions)) paste("interactions:", format_sets(settings$interactions)),
    if (isTRUE(settings$max_step < Inf)) paste("steps up to", format(settings$max_step))
  )
  if (length(parts) > 0L) paste(parts, collapse = "; ")
}
