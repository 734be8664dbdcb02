# An outcome is described by its `type` ("number", "logical", "factor" or "ordered"), its `classes`
# and their `codes` in the binned data. None of this depends on the family, which is chosen later.
# Several outcomes are numbers or logicals, and have the names of their `columns`. So has the type
# "survival".

outcome_types <- c("number", "survival", "logical", "factor", "ordered")

logical_classes <- c("FALSE", "TRUE")

# The outcome of one batch, checked.
read_outcome <- function(y, label, rows, place) {
  what <- paste("The outcome", ticked(label))
  if (is.data.frame(y) && length(y) == 1L) y <- y[[1L]] # as `table[, "y"]` gives for a tibble
  if (inherits(y, "Surv")) {
    return(read_survival(y, what, rows, place))
  }
  if (has_several_columns(y)) {
    return(read_outcomes(y, what, rows, place))
  }
  read_single_outcome(y, what, rows, place)
}

read_single_outcome <- function(y, what, rows, place) {
  type <- if (is.logical(y)) "logical" else column_type(y)
  if (is.null(y)) abort_input(what, " is absent", in_batch(place), ".")
  if (!type %in% c("number", "logical", "factor", "ordered") || NCOL(y) != 1L) {
    abort_input(
      what, in_batch(place), " must be a vector of numbers, logicals or text, or a factor, not ",
      described(y), ".", advice_on_outcome(y)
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

advice_on_outcome <- function(y) if (isS4(y) && inherits(y, "Matrix")) " Use `as.matrix()` on it."

check_outcome_type <- function(y, type, place) {
  if (y$type != type && !(is_label_type(y$type) && is_label_type(type))) {
    descriptions <- c(type_descriptions, survival = "a survival time")
    abort_input(
      y$what, " is ", descriptions[[y$type]], in_batch(place), ", but was ", descriptions[[type]],
      " before."
    )
  }
}

# Takes in one more batch of the first pass. `seen` starts as NULL.
update_outcome <- function(seen, y, place) {
  seen <- seen %||% list(
    what = y$what, type = y$type, census = new_census(), made_from = attr(y$values, "made_from"),
    columns = y$columns
  )
  match_outcomes(y, seen$columns, place)
  check_outcome_type(y, seen$type, place)
  if (is_label_type(y$type)) {
    seen$census <- add_to_census(seen$census, y$tally$labels, y$tally$rows, is.factor(y$values))
  }
  seen
}

# Takes in what another rank has seen.
merge_outcomes <- function(seen, later, place) {
  match_outcomes(c(later, list(is_named = TRUE)), seen$columns, place)
  check_outcome_type(later, seen$type, place)
  seen$census <- merge_censuses(seen$census, later$census)
  seen
}

finish_outcome <- function(seen) {
  if (!is_label_type(seen$type)) {
    return(new_outcome(seen$type, columns = seen$columns))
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
new_outcome <- function(type, classes = NULL, is_used = rep(TRUE, length(classes)),
                        columns = NULL) {
  classes <- switch(type, number = , survival = NULL, logical = logical_classes, classes)
  codes <- seq_along(classes) - 1L
  pair <- if (length(classes) == 2L) classes
  if (length(classes) > 2L && sum(is_used) == 2L) {
    pair <- classes[is_used]
    codes <- order(order(!is_used)) - 1L
  }
  list(type = type, classes = classes, codes = codes, pair = pair, columns = columns)
}

outcome_of_model <- function(model) {
  classes <- model$classes %||% model[["coded_classes"]]
  new_outcome(model$outcome_type, classes, columns = model$outcomes)
}

# The engine's `columns` for the outcome of one batch.
view_outcome <- function(y, outcome, place) {
  at <- match_outcomes(y, outcome$columns, place)
  check_outcome_type(y, outcome$type, place)
  codes <- NULL
  if (is_label_type(y$type)) {
    codes <- outcome$codes[match(y$tally$labels, outcome$classes)]
    if (any(y$tally$rows[is.na(codes)] > 0)) abort_unseen_class(y, outcome, place)
  }
  is_list <- is.list(y$values)
  vectors <- if (is_list) y$values else list(y$values)
  each <- function(x) rep(x, length(at))
  list(
    rows = as.double(NROW(vectors[[1L]])), vectors = vectors,
    vector = if (is_list) at else each(1L), column = if (is_list) each(1L) else at,
    scale = each(1), origin = each(0), anchor = each(NA_real_), codes = each(list(codes)),
    keys = each(list(y$tally$keys))
  )
}

abort_unseen_class <- function(y, outcome, place) {
  labels <- as_utf8(as.character(y$values))
  row <- which.min(labels %in% outcome$classes)
  abort_input(y$what, " has the unknown class ", quoted(labels[row]), in_row(row, place), ".")
}
