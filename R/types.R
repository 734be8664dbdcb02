# The types of column that a schema tells apart. "empty" is a logical column with nothing but NA,
# which is what readers make of a blank column of any type.

type_descriptions <- c(
  number = "numeric", date = "a date", datetime = "a date-time", duration = "a duration",
  factor = "a factor or text", ordered = "an ordered factor", logical = "logical"
)

seconds_in <- c(secs = 1, mins = 60, hours = 3600, days = 86400, weeks = 604800)

# NA for a column that cannot be used.
column_type <- function(x) {
  if (length(dim(x)) > 2L) {
    return(NA_character_)
  }
  switch(typeof(x),
    double = ,
    integer = if (is.object(x)) classed_type(x) else "number",
    # Both scans stop early and allocate nothing.
    logical = if (any(x, na.rm = TRUE) || !all(x, na.rm = TRUE)) "number" else "empty",
    character = if (is.matrix(x)) NA_character_ else "factor",
    list = if (inherits(x, "POSIXlt")) "datetime" else NA_character_,
    NA_character_
  )
}

classed_type <- function(x) {
  if (is.factor(x)) {
    return(if (is.ordered(x)) "ordered" else "factor")
  }
  if (is_integer64(x)) load_bit64()
  known <- c(Date = "date", POSIXct = "datetime", difftime = "duration")
  c(known[inherits(x, names(known), which = TRUE) > 0L], "number")[[1L]]
}

column_types <- function(columns, names, place) {
  types <- vapply(columns, column_type, "", USE.NAMES = FALSE)
  if (anyNA(types)) {
    first <- which.max(is.na(types))
    abort_input(
      "Column ", ticked(names[first]), in_batch(place), " has a type that is not supported (",
      if (is.array(columns[[first]])) "array of ", typeof(columns[[first]]),
      "). Use numbers, logicals, factors, text, dates, times or durations."
    )
  }
  types
}

column_units <- function(columns, types) {
  units <- rep(NA_character_, length(columns))
  is_duration <- types == "duration"
  units[is_duration] <- vapply(columns[is_duration], attr, "", "units")
  units
}

time_zone <- function(x) c(attr(x, "tzone"), "")[[1L]]

is_label_type <- function(type) type == "factor" | type == "ordered"

is_integer64 <- function(x) inherits(x, "integer64")

# Without its methods, R would take the bits of an integer64 for a double.
load_bit64 <- function() require_package("bit64", "An integer64 column")

as_plain_double <- function(x) {
  if (!is_integer64(x)) {
    return(as.double(unclass(x)))
  }
  load_bit64()
  suppressWarnings(as.double(x)) # the warning is about rounding beyond 2^53
}

# `known` and `found` hold a `type` and `units` for each column. Returns `known`, with what has
# been learned about columns that were empty so far.
merge_types <- function(known, found, place, any_labels = FALSE) {
  if (identical(known$type, found$type)) {
    return(known)
  }
  check_types(known, found, place, any_labels)
  fill_empty_types(known, found)
}

fill_empty_types <- function(known, found, ...) {
  is_new <- known$type == "empty"
  known$type[is_new] <- found$type[is_new]
  known$units[is_new] <- found$units[is_new]
  known
}

# Once the order of the levels is settled, only labels matter: that is `any_labels`.
check_types <- function(known, found, place, any_labels) {
  differs <- known$type != found$type & known$type != "empty" & found$type != "empty"
  if (any_labels) differs <- differs & !(is_label_type(known$type) & is_label_type(found$type))
  if (any(differs)) {
    first <- which.max(differs)
    abort_input(
      "Column ", ticked(known$name[first]), " is ", type_descriptions[[found$type[first]]],
      in_batch(place), ", but was ", type_descriptions[[known$type[first]]], " before."
    )
  }
}

unknown_types <- function(names) {
  list(name = names, type = rep("empty", length(names)), units = rep(NA_character_, length(names)))
}

# A column as terms saw it in training: an empty one takes its type, a duration its units and a
# date-time its zone.
conform_column <- function(x, found_type, type, units) {
  if (found_type == "empty" && type != "empty") {
    blank <- x + 0
    return(switch(type,
      number = blank,
      date = .Date(blank),
      datetime = .POSIXct(blank),
      duration = .difftime(blank, units),
      as.character(blank)
    ))
  }
  if (found_type == "duration") units(x) <- units
  if (found_type == "datetime" && time_zone(x) != units) x <- .POSIXct(as.double(x), units)
  x
}
