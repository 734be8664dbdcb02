# Checks on the values that go with each row: weights, offsets and numeric outcomes. A sound vector
# is scanned without allocating; only a faulty one is searched for the row to blame.

check_row_count <- function(x, what, rows, place) {
  if (NROW(x) != rows || length(x) != rows) {
    abort_input(
      what, " has ", counted(length(x), "value"), in_batch(place), ", but the data has ",
      counted(rows, "row"), "."
    )
  }
}

check_finite <- function(x, what, place, least = -Inf) {
  if (anyNA(x) || min(x) < max(least, -.Machine$double.xmax) || max(x) == Inf) {
    row <- which.max(!is.finite(x) | x < least)
    wanted <- if (least == 0) "finite and not negative" else "finite"
    abort_input(what, " must be ", wanted, ", but is ", x[row], in_row(row, place), ".")
  }
  x
}

check_row_numbers <- function(x, what, rows, place, least = -Inf) {
  if (!is.numeric(x) && !is.logical(x)) {
    abort_input(what, in_batch(place), " must be numeric, not ", described(x), ".")
  }
  check_row_count(x, what, rows, place)
  check_finite(as_plain_double(x), what, place, least)
}

check_weights <- function(weights, rows, place) {
  if (!is.null(weights)) check_row_numbers(weights, "`weights`", rows, place, least = 0)
}

# The sum of the offsets that are not NULL, or NULL.
sum_offsets <- function(offsets, rows, place) {
  offsets <- offsets[!vapply(offsets, is.null, NA)]
  if (length(offsets) == 0L) {
    return(NULL)
  }
  offsets <- lapply(offsets, check_row_numbers, "The `offset`", rows, place)
  total <- Reduce(`+`, offsets)
  if (length(offsets) > 1L) check_finite(total, "The `offset`", place) else total
}

has_offset <- function(terms) terms$needs_offset || length(terms$offsets) > 0L

# New data must bring an offset exactly when training had one that the terms cannot compute.
check_offset_given <- function(is_given, terms, place) {
  if (is_given == terms$needs_offset) {
    return(invisible())
  }
  if (terms$needs_offset) {
    abort_input("`offset` is needed", in_batch(place), ", because training was given one.")
  }
  why <- if (length(terms$offsets) > 0L) {
    paste("the offset is computed from the data, as", listed(ticked(names(terms$offsets))))
  } else {
    "training had none"
  }
  abort_input("Unused `offset`", in_batch(place), ": ", why, ".")
}
