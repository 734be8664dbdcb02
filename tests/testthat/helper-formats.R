# Tables for every format of page, and the symbols that they should have.

symbols_of <- function(binned, by_row = TRUE) engine_data_symbols(binned$pointer, by_row)

# Both copies of the pages, against `findInterval()` on the numeric matrix `x`.
expect_symbols <- function(binned, x, info = NULL) {
  expected <- vapply(seq_len(ncol(x)), function(j) {
    ifelse(is.na(x[, j]), 0L, 1L + findInterval(x[, j], binned$cuts[[j]]))
  }, integer(nrow(x)))
  dim(expected) <- dim(x)
  expect_identical(symbols_of(binned), expected, info = info)
  expect_identical(symbols_of(binned, by_row = FALSE), expected, info = info)
}

with_format <- function(format, code) withr::with_options(list(ellboost.page_format = format), code)

# Column j has `distinct[j]` values about zero. Then a share of the cells becomes zero in the odd
# columns and missing in the even ones, and a few become the other kind of blank.
blank_matrix <- function(rows, distinct, blank = 0) {
  withr::local_seed(rows)
  x <- vapply(distinct, function(n) sample(n, rows, replace = TRUE) - n %/% 2, numeric(rows))
  dim(x) <- c(rows, length(distinct))
  is_odd <- col(x) %% 2 == 1
  draw <- runif(length(x))
  x[draw < blank] <- ifelse(is_odd, 0, NA)[draw < blank]
  x[draw > 0.98] <- ifelse(is_odd, NA, 0)[draw > 0.98]
  x
}

# Bands of 4, 16, 8 and 4 bits when `max_bin` allows, and the last has an odd number of features.
uneven_bands <- c(rep(c(2, 14), 4), 3000, rep(2, 7), rep(c(200, 5), 4), rep(9, 3))

as_sparse <- function(x) {
  at <- which(is.na(x) | x != 0, arr.ind = TRUE)
  Matrix::sparseMatrix(at[, 1], at[, 2], x = x[at], dims = dim(x))
}

matrix_source <- function(x, y, size) {
  rows <- seq_len(nrow(x))
  source_of(lapply(split(rows, (rows - 1) %/% size), function(i) {
    list(x = x[i, , drop = FALSE], y = y[i])
  }))
}

# What the two fixtures of version 2 hold.
bin_fixture <- function(layout) {
  x <- blank_matrix(280, c(rep(3, 8), rep(20, 8), 1e6), if (layout == "sparse") 0.9 else 0)
  y <- cbind(a = rowSums(x, na.rm = TRUE), b = seq_len(280))
  list(x = x, binned = ell_data(
    x, y,
    weights = seq_len(280) / 8, max_bin = 1000, device = "cpu",
    storage = ell_storage(page_rows = 200)
  ))
}
