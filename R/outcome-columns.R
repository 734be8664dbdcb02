# The columns that an outcome reads without naming them as variables, as `d[["y"]]` and `d[, 4]` do.
# A `.` must leave these out, or the outcome would be among its own features.

indexing_functions <- c("[", "[[", "$", "@")

# A table given to these does not become the outcome: they give its shape, or a model's output.
detached_functions <- c(
  "nrow", "NROW", "ncol", "NCOL", "dim", "names", "colnames", "rownames",
  "predict", "fitted", "residuals", "resid"
)

# Only these may run a second time. Others could be slow, draw random numbers or have effects.
lookup_functions <- c(
  indexing_functions, "(", ":", "c", "-", "+", "!", "&", "|", "==", "!=", "<", ">", "<=", ">=",
  "%in%", "which", "match", "order", "is.na", "paste", "paste0", "length", "nrow", "ncol", "names",
  "colnames", "getElement", "as.matrix", "as.data.frame", "unname", "scale", "subset",
  "colMeans", "colSums", "coef"
)

# `value` is that of `expr`. `scope` is that of `table`, which is in memory.
outcome_columns <- function(expr, value, table, scope) {
  scope$names_column <- uses_data(expr, scope)
  read <- columns_read_by(expr, table, scope)
  if (scope$names_column || any(read %in% column_names(table))) {
    return(read)
  }
  copied <- equal_columns(value, table)
  if (is.null(copied) && anyNA(read)) {
    ell_warn(
      "Cannot tell which columns ", ticked(term_label(expr)), " brings into the outcome, so `.` ",
      "keeps them as features. Name the columns in the outcome, as in `log(y) ~ .`, or list the ",
      "features."
    )
  }
  copied
}

# NA stands for unknown columns of a table that is used whole.
columns_read_by <- function(expr, table, scope) {
  if (!is.call(expr)) {
    return(columns_held_by(outside_value(expr, scope), table))
  }
  name <- function_name(expr)
  if (name %in% detached_functions) {
    return(all.vars(expr))
  }
  operands <- Filter(Negate(is_empty_argument), as.list(expr)[-1L])
  if (name == "with") operands <- operands[-1L] # its expression names the columns
  if (name == "function") scope$arguments <- c(scope$arguments, names(expr[[2L]]))
  value <- outside_value(expr, scope)
  found <- if (name %in% indexing_functions) columns_looked_up_by(expr, value, table, scope)
  if (!is.null(found)) {
    return(found)
  }
  read <- unlist(lapply(operands, columns_read_by, table, scope))
  (if (anyNA(read)) equal_columns(value, table)) %||% read
}

# NULL if the indexing does not tell.
columns_looked_up_by <- function(expr, value, table, scope) {
  object <- outside_value(expr[[2L]], scope)
  if (is_constant_lookup(value, object, table)) {
    return(character())
  }
  # Beside a named column, what a function returns is likelier to be statistics than the data.
  is_data <- !is.null(object) || !scope$names_column || function_name(expr) %in% c("$", "@")
  named <- if (is_data) columns_indexed_by(expr, object, table, scope)
  if (length(named) > 0L) {
    return(named)
  }
  if (!is.null(value) && is_two_way(object)) columns_held_by(value, table) %||% character()
}

is_two_way <- function(x) is.list(x) || is_any_matrix(x)

is_empty_argument <- function(expr) is.symbol(expr) && !nzchar(as.character(expr))

# NULL for a column of the data, for what has no value out of its context, and for all but lookups.
outside_value <- function(expr, scope) {
  is_bound <- is.symbol(expr) && uses_data(expr, scope) || any(all.vars(expr) %in% scope$arguments)
  if (is_bound || !is_lookup(expr)) {
    return(NULL)
  }
  tryCatch(suppressWarnings(eval(expr, scope$values)), error = function(e) NULL)
}

is_lookup <- function(expr) {
  !is.call(expr) ||
    function_name(expr) %in% lookup_functions && all(vapply(as.list(expr)[-1L], is_lookup, NA))
}

# Statistics are often named after their columns. A short data frame may yet hold some of the rows.
is_constant_lookup <- function(value, object, table) {
  !is.null(value) && NROW(value) < nrow(table) && (NROW(value) == 1L || !is.data.frame(object))
}

# Whether `x` could be the data under another name, or a part of it. A fitted model is not.
could_be_data <- function(x, table) {
  is_table <- is.data.frame(x) || is_any_matrix(x) || is.list(x) && !is.object(x)
  is_table && any(column_names(x) %in% column_names(table))
}

# Names come first, so that `d[["y"]]` leaves out just what `y` does.
columns_indexed_by <- function(expr, object, table, scope) {
  operands <- as.list(expr)[-1L]
  operands[names(operands) %in% c("drop", "exact", "with")] <- NULL
  last <- operands[length(operands)]
  index <- if (function_name(expr) %in% c("$", "@")) {
    as.character(last[[1L]])
  } else if (!is_empty_argument(last[[1L]]) && (length(operands) == 3L || !is_any_matrix(object))) {
    outside_value(last[[1L]], scope)
  }
  if (is.numeric(index) || is.logical(index)) {
    index <- if (is_two_way(object)) column_names(object)[index]
  }
  if (is.character(index)) intersect(index, column_names(table))
}

columns_held_by <- function(value, table) {
  if (!could_be_data(value, table)) {
    return(equal_columns(value, table))
  }
  rows <- if (is_any_matrix(value)) nrow(value) else max(lengths(value))
  if (rows >= nrow(table)) if (length(column_names(value)) > 1L) NA else column_names(value)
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
