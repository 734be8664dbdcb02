# Finding columns in a data frame or a dense or sparse matrix, without copying them.

check_table <- function(table, name, place = new_place()) {
  is_numbers <- is_sparse(table) || is.matrix(table) && (is.numeric(table) || is.logical(table))
  if (is_numbers || is.data.frame(table)) {
    return(table)
  }
  what <- paste0(ticked(name), in_batch(place))
  advice <- if (is.matrix(table)) {
    " Pass columns of text in a data frame."
  } else if (isS4(table) && inherits(table, "denseMatrix")) {
    " Use `as.matrix()` on it."
  } else if (is.numeric(table)) {
    " To keep one row or column of a table as a table, index it with `drop = FALSE`."
  }
  abort_input(
    what, " must be a data frame or a numeric matrix, not ", described(table), ".", advice
  )
}

column_names <- function(table) if (is_any_matrix(table)) dimnames(table)[[2L]] else names(table)

# The position of each column that `terms` need: by name wherever the names allow it.
locate_variables <- function(table, terms, place) {
  present <- column_names(table)
  if (is.null(present) && length(terms$inputs$name) > 0L) {
    abort_input(
      "The data needs column names", in_batch(place), ", because terms are computed from ",
      listed(ticked(terms$inputs$name)), "."
    )
  }
  if (is.null(present) || terms$by_position && !setequal(terms$variables, present)) {
    return(locate_by_position(table, terms$variables, place))
  }
  locate_columns(table, terms$variables, place)
}

# The position of each of the distinct columns that are `wanted`. The others may be anything.
locate_columns <- function(table, wanted, place) {
  present <- column_names(table)
  if (identical(wanted, present)) {
    return(seq_along(wanted)) # which spares each batch of a wide source two hash tables
  }
  at <- match(wanted, present)
  if (anyNA(at)) abort_columns(wanted[is.na(at)], "absent from the data", place)
  check_not_repeated(wanted, present, place)
  at
}

check_not_repeated <- function(wanted, present, place) {
  if (anyDuplicated(present) > 0L) {
    repeated <- intersect(wanted, present[duplicated(present)])
    if (length(repeated) > 0L) abort_columns(repeated, "duplicated in the data", place)
  }
}

locate_by_position <- function(table, wanted, place) {
  if (ncol(table) != length(wanted)) {
    abort_input(
      "Columns without names are matched by position: expected ",
      counted(length(wanted), "column"), in_batch(place), ", but found ", ncol(table), "."
    )
  }
  seq_along(wanted)
}

abort_columns <- function(names, problem, place) {
  subject <- if (length(names) == 1L) "Column %s is " else "Columns %s are "
  abort_input(sprintf(subject, listed(ticked(names))), problem, in_batch(place), ".")
}

check_all_named <- function(names, place) {
  if (anyNA(names) || !all(nzchar(names))) {
    first <- which.max(is.na(names) | !nzchar(names))
    abort_input("Column ", first, " has no name", in_batch(place), ".")
  }
}

# A list of columns. Those of a matrix have to be copied, so this is for the few that terms use.
pick_columns <- function(table, names, place, at = locate_columns(table, names, place)) {
  columns <- if (is_sparse(table)) {
    lapply(at, expand_column, table = table)
  } else if (is.matrix(table)) {
    lapply(at, function(j) table[, j])
  } else {
    .subset(table, at)
  }
  names(columns) <- names
  columns
}

as_table <- function(columns, rows) {
  attr(columns, "row.names") <- .set_row_names(rows) # nolint: object_name_linter.
  class(columns) <- "data.frame"
  columns
}
