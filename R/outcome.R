# An outcome is described by its `type` ("number", "logical", "factor" or "ordered"), its `classes`
# and their `codes` in the binned data. None of this depends on the family, which is chosen later.

logical_classes <- c("FALSE", "TRUE")

# The outcome of one batch, checked.
read_outcome <- function(y, label, rows, place) {
  what <- paste("The outcome", ticked(label))
  if (is.data.frame(y) && length(y) == 1L) y <- y[[1L]] # as `table[, "y"]` gives for a tibble
  type <- if (is.logical(y)) "logical" else column_type(y)
  if (is.null(y)) abort_input(what, " is absent", in_batch(place), ".")
  if (!type %in% c("number", "logical", "factor", "ordered") || NCOL(y) != 1L) {
    abort_input(
      what, in_batch(place), " must be a vector of numbers, logicals or text, or a factor, not ",
      described(y), "."
    )
  }
  check_row_count(y, what, rows, place)
  if (!is_label_type(type)) {
    values <- if (is.object(y)) as_plain_double(y) else y
    return(list(what = what, type = type, values = check_finite(values, what, place)))
  }
  tally <- tally_labels(y)
  if (sum(tally$rows[!is.na(tally$labels)]) < rows) {
    abort_input(what, " is missing", in_row(which.max(is.na(as.character(y))), place), ".")
  }
  list(what = what, type = type, values = y, tally = tally)
}

check_outcome_type <- function(y, type, place) {
  if (y$type != type && !(is_label_type(y$type) && is_label_type(type))) {
    abort_input(
      y$what, " is ", type_descriptions[[y$type]], in_batch(place), ", but was ",
      type_descriptions[[type]], " before."
    )
  }
}

# Takes in one more batch of the first pass. `seen` starts as NULL.
update_outcome <- function(seen, y, place) {
  seen <- seen %||% list(
    what = y$what, type = y$type, census = new_census(), made_from = attr(y$values, "made_from")
  )
  check_outcome_type(y, seen$type, place)
  if (is_label_type(y$type)) {
    seen$census <- add_to_census(seen$census, y$tally$labels, y$tally$rows, is.factor(y$values))
  }
  seen
}

finish_outcome <- function(seen) {
  if (!is_label_type(seen$type)) {
    return(new_outcome(seen$type))
  }
  census <- seen$census
  sorted <- declared_order(census)
  if (is.null(sorted) && seen$type == "ordered") {
    abort_input(seen$what, " has its levels in different orders in different batches.")
  }
  sorted <- sorted %||% seq_along(census$labels)
  # What `factor()` would have made of the whole column.
  if (identical(seen$made_from, "character")) sorted <- order(census$labels)
  if (!is.null(seen$made_from)) sorted <- sorted[census$counts[sorted] > 0]
  if (length(sorted) < 2L) {
    only <- quoted(census$labels[sorted])
    abort_input(seen$what, " needs two classes or more, but has only ", only, ".")
  }
  new_outcome(seen$type, census$labels[sorted], is_used = census$counts[sorted] > 0)
}

# When just two classes occur, they are the `pair` and take the codes 0 and 1. The same binned data
# then serves a binomial fit of the pair and a multinomial fit of all the declared classes.
new_outcome <- function(type, classes = NULL, is_used = rep(TRUE, length(classes))) {
  classes <- switch(type, number = NULL, logical = logical_classes, classes)
  codes <- seq_along(classes) - 1L
  pair <- if (length(classes) == 2L) classes
  if (length(classes) > 2L && sum(is_used) == 2L) {
    pair <- classes[is_used]
    codes <- order(order(!is_used)) - 1L
  }
  list(type = type, classes = classes, codes = codes, pair = pair)
}

# The engine's `columns` for the outcome of one batch.
view_outcome <- function(y, outcome, place) {
  check_outcome_type(y, outcome$type, place)
  codes <- NULL
  if (is_label_type(y$type)) {
    codes <- outcome$codes[match(y$tally$labels, outcome$classes)]
    if (any(y$tally$rows[is.na(codes)] > 0)) abort_unseen_class(y, outcome, place)
  }
  list(
    rows = as.double(length(y$values)), vectors = list(y$values), vector = 1L, column = 1L,
    scale = 1, origin = 0, anchor = NA_real_, codes = list(codes), keys = list(y$tally$keys)
  )
}

abort_unseen_class <- function(y, outcome, place) {
  labels <- as_utf8(as.character(y$values))
  row <- which.min(labels %in% outcome$classes)
  abort_input(y$what, " has the unknown class ", quoted(labels[row]), in_row(row, place), ".")
}
