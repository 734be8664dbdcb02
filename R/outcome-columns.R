# The columns that an outcome reads without naming them as variables, as `d[["y"]]` and `d[, 4]` do.
# A `.` must leave these out, or the outcome would be among its own features.

indexing_functions <- c("[", "[[", "$")

# `scope` is that of `table`, which is in memory.
columns_read_by <- function(expr, table, scope) {
  if (!is.call(expr)) {
    return(columns_held_by(outside_value(expr, scope), expr, table))
  }
  name <- function_name(expr)
  operands <- Filter(Negate(is_blank), as.list(expr)[-1L])
  if (name == "with") operands <- operands[-1L] # its expression names the columns
  if (name %in% c("nrow", "NROW", "ncol", "NCOL", "dim", "names", "colnames", "rownames")) {
    return(character())
  }
  if (name %in% indexing_functions) {
    object <- outside_value(operands[[1L]], scope)
    if (is.list(object) || is_any_matrix(object)) {
      return(columns_indexed_by(expr, object, table, scope))
    }
  }
  is_table <- function(operand) is.symbol(operand) && is_like(outside_value(operand, scope), table)
  if (any(vapply(operands, is_table, NA))) {
    return(equal_columns(outside_value(expr, scope), table) %||% abort_opaque_outcome(expr))
  }
  unlist(lapply(operands, columns_read_by, table, scope))
}

is_blank <- function(expr) is.symbol(expr) && !nzchar(as.character(expr))

# NULL for a column of the data, and for what has no value out of its context.
outside_value <- function(expr, scope) {
  if (is.symbol(expr) && uses_data(expr, scope)) {
    return(NULL)
  }
  tryCatch(suppressWarnings(eval(expr, scope$values)), error = function(e) NULL)
}

# Whether `x` could be the data under another name, or a part of it.
is_like <- function(x, table) {
  (is.list(x) || is_any_matrix(x)) && any(column_names(x) %in% column_names(table))
}

# Names come first, so that `d[["y"]]` leaves out just what `y` does.
columns_indexed_by <- function(expr, object, table, scope) {
  operands <- as.list(expr)[-1L]
  operands[names(operands) %in% c("drop", "exact", "with")] <- NULL
  last <- operands[length(operands)]
  index <- if (function_name(expr) == "$") {
    as.character(last[[1L]])
  } else if (!is_blank(last[[1L]]) && (length(operands) == 3L || !is_any_matrix(object))) {
    outside_value(last[[1L]], scope)
  }
  present <- column_names(object)
  if (!is.character(index)) {
    index <- if (is.numeric(index) || is.logical(index)) present[index]
  }
  named <- intersect(index, intersect(present, column_names(table)))
  if (length(named) > 0L) named else columns_held_by(outside_value(expr, scope), expr, table)
}

columns_held_by <- function(value, expr, table) {
  if (!is_like(value, table)) {
    return(equal_columns(value, table))
  }
  if (length(column_names(value)) > 1L) abort_opaque_outcome(expr)
  column_names(value)
}

# The columns of which `value` is a copy, or NULL. Beside a single row it may be a mere constant.
equal_columns <- function(value, table) {
  if (is.data.frame(value) || has_several_columns(value)) {
    columns <- if (is.data.frame(value)) value else as_columns(value, "")
    return(unlist(lapply(columns, equal_columns, table), use.names = FALSE))
  }
  if (!is.atomic(value) || length(value) != nrow(table) || nrow(table) == 1L) {
    return(NULL)
  }
  equal <- if (is_sparse(table)) equal_sparse(value, table) else equal_dense(value, table)
  if (length(equal) > 0L) column_names(table)[equal]
}

equal_dense <- function(value, table) {
  # The first value rules out most columns before any is copied.
  is_equal <- function(j) {
    first <- if (is.matrix(table)) table[[1L, j]] else .subset2(.subset2(table, j), 1L)
    identical(first, .subset2(value, 1L)) &&
      identical(as.vector(pick_columns(table, "", at = j)[[1L]]), as.vector(value))
  }
  Filter(is_equal, seq_len(ncol(table)))
}

abort_opaque_outcome <- function(expr) {
  abort_input(
    "Cannot tell which columns ", ticked(term_label(expr)), " brings into the outcome, so `.` ",
    "could make them features. Name the columns in the outcome, as in `log(y) ~ .`, or list the ",
    "features."
  )
}
