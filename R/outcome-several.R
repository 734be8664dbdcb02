# Several outcomes: the columns of a matrix or a data frame, or the arguments of `cbind()`.

# A survival time and its status are one outcome.
has_several_columns <- function(y) {
  (is.data.frame(y) || is.matrix(y) && !inherits(y, "Surv")) && ncol(y) > 1L
}

# As `read_outcome()`. The `values` are a matrix or a list of columns.
read_outcomes <- function(y, what, rows, place) {
  given <- column_names(y)
  names <- sprintf("y%d", seq_len(ncol(y)))
  is_named <- !is.na(given) & nzchar(given)
  names[is_named] <- given[is_named]
  if (anyDuplicated(names) > 0L) {
    abort_input(what, " has two columns named ", ticked(names[anyDuplicated(names)]), ".")
  }
  is_logical <- if (is.matrix(y)) is.logical(y) else all(vapply(y, is.logical, NA))
  if (!is.matrix(y) || !is_sound_matrix(y, rows)) {
    whats <- paste("The outcome", ticked(names))
    columns <- pick_columns(y, names, place, at = seq_along(names))
    if (any(vapply(columns, inherits, NA, "Surv"))) {
      abort_input(what, " cannot hold a survival time beside other outcomes.")
    }
    y <- unname(Map(check_row_numbers, columns, whats, rows, list(place)))
  }
  type <- if (is_logical) "logical" else "number"
  list(what = what, type = type, values = y, columns = names, is_named = any(is_named))
}

# Such a matrix is read in place.
is_sound_matrix <- function(y, rows) {
  is.numeric(y) && !is.object(y) && nrow(y) == rows && is.finite(min(y)) && is.finite(max(y))
}

# Where one batch has each of the `columns` that were seen before, or its only outcome.
match_outcomes <- function(y, columns, place) {
  at <- if (isTRUE(y$is_named)) match(columns, y$columns) else seq_along(columns)
  if (length(y$columns) != length(columns) || anyNA(at)) {
    summarise <- function(names) {
      if (is.null(names)) "one column" else paste("the columns", listed(ticked(names)))
    }
    abort_input(
      y$what, " has ", summarise(y$columns), in_batch(place), ", but had ", summarise(columns),
      " before."
    )
  }
  if (is.null(columns)) 1L else at
}

# The expressions of a formula's outcomes, by name. `cbind()` itself is not called: it would turn a
# factor into its codes, and recycle what is short.
outcome_exprs <- function(outcome) {
  exprs <- bound_exprs(outcome) %||% list(outcome)
  labels <- vapply(exprs, term_label, "", USE.NAMES = FALSE)
  is_named <- nzchar(names(exprs))
  labels[is_named] <- names(exprs)[is_named]
  structure(exprs, names = labels)
}

# The arguments of `cbind()`, also within brackets or `I()`. NULL for any other expression.
bound_exprs <- function(expr) {
  if (!is.call(expr) || length(expr) == 1L) {
    return(NULL)
  }
  switch(function_name(expr),
    cbind = as.list(expr)[-1L],
    `(` = ,
    I = bound_exprs(expr[[2L]])
  )
}

# As `row_getter()`.
outcome_getter <- function(exprs, scope, known_value) {
  if (length(exprs) == 1L) {
    if (is_surv_call(exprs[[1L]]) && sees_some_rows(exprs[[1L]], scope)) {
      return(survival_getter(exprs[[1L]], names(exprs), scope))
    }
    return(row_getter(exprs[[1L]], names(exprs), scope, known_value))
  }
  getters <- Map(row_getter, exprs, names(exprs), list(scope))
  structure(calls = calls_of(getters), function(table, place) {
    values <- lapply(getters, function(getter) getter(table, place))
    as_table(do.call(c, unname(Map(as_columns, values, names(values)))), nrow(table))
  })
}

# A table among the arguments of `cbind()` gives all its columns.
as_columns <- function(value, label) {
  if (!has_several_columns(value)) {
    return(structure(if (is.data.frame(value)) .subset(value) else list(value), names = label))
  }
  at <- seq_len(ncol(value))
  pick_columns(value, column_names(value) %||% paste0(label, at), new_place(), at)
}
