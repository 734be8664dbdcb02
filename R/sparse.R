# Matrix's sparse matrices. Each becomes a checked dgCMatrix on arrival, and is read by its slots.

is_sparse <- function(x) {
  if (!isS4(x)) {
    return(FALSE)
  }
  # A matrix from `readRDS()` may come before its package.
  if (identical(attr(class(x), "package"), "Matrix")) require_package("Matrix", "A sparse matrix")
  inherits(x, "sparseMatrix")
}

is_any_matrix <- function(x) is.matrix(x) || is_sparse(x)

# The check comes first, because Matrix's own code trusts the indices too.
as_sparse_columns <- function(x, place) {
  blaming(paste0("the sparse matrix", in_batch(place)), {
    methods::validObject(x)
    for (class in c("CsparseMatrix", "generalMatrix", "dMatrix")) x <- methods::as(x, class)
    x
  })
}

# A batch is a table, or a list with one in `x`.
with_sparse_columns <- function(batch, place) {
  if (is_sparse(batch)) {
    return(as_sparse_columns(batch, place))
  }
  if (is.list(batch) && !is.data.frame(batch) && is_sparse(batch[["x"]])) {
    batch$x <- as_sparse_columns(batch[["x"]], place)
  }
  batch
}

# The positions of the entries of some columns, given where each column `starts`.
entries_of <- function(columns, starts) {
  sequence(starts[columns + 1L] - starts[columns], from = starts[columns] + 1L)
}

expand_column <- function(table, column, absent = double(nrow(table))) {
  at <- entries_of(column, table@p)
  replace(absent, table@i[at] + 1L, table@x[at])
}

# The positions of the columns that are equal to `value`, which has an element for each row.
equal_sparse <- function(value, table) {
  if (!is.double(value)) {
    return(integer())
  }
  value <- as.vector(value)
  is_listed <- is.na(value) | value != 0
  counts <- diff(table@p)
  columns <- which(counts >= sum(is_listed))
  at <- entries_of(columns, table@p)
  rows <- table@i[at] + 1L
  is_same <- table@x[at] == value[rows] | is.na(table@x[at]) & is.na(value[rows])
  is_same[is.na(is_same)] <- FALSE
  owner <- rep(seq_along(columns), counts[columns])
  among <- function(is_counted) tabulate(owner[is_counted], length(columns))
  columns[among(!is_same) == 0L & among(is_listed[rows]) == sum(is_listed)]
}

append_sparse_columns <- function(table, columns, place) {
  for (name in names(columns)) {
    column <- columns[[name]]
    if (is.object(column) || is.array(column) || is.character(column)) {
      abort_input(
        "Beside a sparse matrix, ", ticked(name), " must be a plain vector of numbers or logicals."
      )
    }
  }
  added <- Matrix::Matrix(do.call(cbind, lapply(columns, as.double)), sparse = TRUE, doDiag = FALSE)
  joined <- as_sparse_columns(methods::cbind2(table, added), place)
  joined@Dimnames <- list(NULL, c(column_names(table), names(columns)))
  joined
}
