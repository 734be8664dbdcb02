# A schema says how each feature is read. It has one entry for each feature in:
#   name, type
#   units          of a duration
#   levels, codes  of a factor or text
#   anchor         NA, unless training met an integer64 beyond 2^53: see `Stretch` in column.h
#   origin         taken from every number. Only schemas from format 1 have one that is not zero

new_schema <- function(names) {
  if (anyDuplicated(names) > 0L) {
    abort_input("Two features are named ", ticked(names[anyDuplicated(names)]), ".")
  }
  nothing <- vector("list", length(names))
  c(unknown_types(names), list(
    origin = double(length(names)), levels = nothing, codes = nothing,
    anchor = rep(NA_real_, length(names))
  ))
}

# A stored schema, with the fields that are newer than it.
upgrade_schema <- function(schema) {
  if (is.list(schema)) schema$anchor <- schema$anchor %||% rep(NA_real_, length(schema$name))
  schema
}

# Takes in one more batch of the first pass.
update_schema <- function(schema, features, weights, place) {
  check_feature_names(schema, features, place)
  schema <- merge_types(schema, features, place)
  for (j in which(features$is_integer64 & features$type == "number")) {
    values <- features$vectors[[features$vector[j]]]
    schema <- note_integer64(schema, j, values, features$column[j], features$rows, weights, place)
  }
  schema
}

# The `far` values that a schema remembers, until the pass ends, are the bits of integer64s.
note_integer64 <- function(schema, j, values, column, rows, weights, place) {
  schema$far <- schema$far %||% rep(list(double()), length(schema$name))
  survey <- engine_survey_integer64(
    values, column, rows, weights, schema$anchor[j], schema$far[[j]]
  )
  if (length(survey$merged) > 0L) abort_merged(schema$name[j], survey, place)
  schema$anchor[j] <- survey$anchor
  schema$far[[j]] <- survey$far
  schema
}

# Two values that cannot be told apart may lie on different ranks.
check_far_values <- function(schema, far_of_ranks) {
  for (i in seq_along(far_of_ranks)) {
    far <- far_of_ranks[[i]]
    for (j in which(lengths(far) > 0L)) {
      values <- structure(far[[j]], class = "integer64")
      schema <- alike_on_ranks(
        note_integer64(schema, j, values, 1L, length(far[[j]]), NULL, list(rank = i - 1L))
      )
    }
  }
}

abort_merged <- function(name, survey, place) {
  where <- if (is.null(place[["rank"]])) in_row(survey$row, place) else in_batch(place)
  abort_input(
    "Column ", ticked(name), " has ", survey$merged[2L], where, ", which ",
    "cannot be told from its ", survey$merged[1L], ": both are beyond 4e18, and far from the ",
    "first such value. Use `as.character()` on the column if its values are labels, or ",
    "`as.double()` if they may be rounded."
  )
}

# Doubles that come before a column's first large integer64 are sketched without its stretch. Later
# ones are refused too, so that the order of the batches does not matter.
check_no_large_doubles <- function(schema, features, place) {
  for (j in which(!is.na(schema$anchor) & !features$is_integer64)) {
    x <- stored_values(features, j)
    if (any(is.finite(x) & abs(x) > 2^53)) {
      abort_input(
        "Column ", ticked(schema$name[j]), " has doubles beyond 2^53", in_batch(place),
        ", but is integer64 in other batches. Give it one type."
      )
    }
  }
}

# Cuts or thresholds, each on the scale of its `feature`'s column.
as_column_values <- function(cuts, schema, feature) {
  engine_unstretch(cuts, schema$anchor[feature]) + schema$origin[feature]
}

finish_schema <- function(schema, censuses, max_bin) {
  schema$far <- NULL
  for (j in which(is_label_type(schema$type))) {
    coded <- if (schema$type[j] == "ordered") {
      code_ordered(censuses[[j]], schema$name[j], max_bin - 1L)
    } else {
      code_unordered(censuses[[j]])
    }
    schema$levels[[j]] <- coded$levels
    schema$codes[[j]] <- coded$codes
  }
  schema
}

# Terms are the same for every batch, so only a matrix within a data frame can change the names.
check_feature_names <- function(schema, features, place) {
  if (!identical(schema$name, features$name)) {
    changed <- c(setdiff(schema$name, features$name), setdiff(features$name, schema$name))
    if (length(changed) == 0L) changed <- schema$name[schema$name != features$name]
    abort_input(
      "A matrix column must keep its columns and their order, but differs", in_batch(place),
      " in ", listed(ticked(changed)), "."
    )
  }
}

# The engine's `columns` for the numbers among `features`. The rest read as missing.
view_numbers <- function(features, schema) {
  is_read <- features$type != "empty" & schema$type != "empty" & !is_label_type(schema$type)
  scale <- rep(1, length(is_read))
  timed <- which(is_read & schema$type == "duration")
  scale[timed] <- seconds_in[features$units[timed]] / seconds_in[schema$units[timed]]
  nothing <- vector("list", length(is_read))
  list(
    rows = features$rows,
    vectors = features$vectors,
    sparse_index = features$sparse_index,
    vector = replace(features$vector, !is_read, NA),
    column = features$column,
    scale = scale,
    origin = schema$origin,
    anchor = schema$anchor,
    codes = nothing,
    keys = nothing
  )
}

# The engine's `columns` under a finished schema, and how many rows of each have `unseen` levels.
view_features <- function(features, schema, find_levels, place, any_labels) {
  check_feature_names(schema, features, place)
  check_types(schema, features, place, any_labels)
  columns <- view_numbers(features, schema)
  unseen <- double(length(schema$name))
  for (j in which(is_label_type(schema$type) & features$type != "empty")) {
    x <- features$vectors[[features$vector[j]]]
    if (is.factor(x) && identical(attr(x, "levels"), schema$levels[[j]])) {
      columns$vector[j] <- features$vector[j]
      columns$codes[j] <- schema$codes[j]
      next
    }
    tally <- features$tallies[[j]] %||% if (!is.factor(x)) tally_labels(x)
    labels <- tally$labels %||% as_utf8(as.character(attr(x, "levels")))
    at <- find_levels(labels, j)
    is_unseen <- is.na(at) & !is.na(labels)
    if (any(is_unseen)) unseen[j] <- sum((tally %||% tally_labels(x))$rows[is_unseen])
    if (all(is.na(at))) next
    columns$vector[j] <- features$vector[j]
    columns$codes[[j]] <- schema$codes[[j]][at]
    columns$keys[j] <- list(tally$keys)
  }
  list(columns = columns, unseen = unseen)
}

warn_unseen <- function(unseen, schema) {
  at <- which(unseen > 0)
  if (length(at) > 0L) {
    where <- paste0(ticked(schema$name[at]), " (", counted(unseen[at], "row"), ")")
    ell_warn("Levels not seen in training are treated as missing: ", listed(where, 20L), ".")
  }
}
