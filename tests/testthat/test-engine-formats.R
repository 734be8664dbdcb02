expect_formats_encode <- function(device, storages) {
  x <- blank_matrix(5003, uneven_bands, 0.6)
  y <- numeric(nrow(x))
  for (format in page_formats) {
    for (where in storages) {
      binned <- with_format(format, ell_data(
        matrix_source(x, y, 1777),
        max_bin = 4000, device = device, storage = ell_storage(where, page_rows = 2501)
      ))
      expect_identical(binned$page_rows, c(2501, 2501, 1))
      expect_symbols(binned, x, paste(format, where))
      ell_free(binned)
    }
  }
}

test_that("every format holds the same symbols", {
  expect_formats_encode("cpu", c("auto", "mmap"))
})

test_that("every format holds the same symbols in a GPU's storages", {
  skip_without_gpu()
  expect_formats_encode("cuda", c("auto", "device", "managed", "host", "mmap"))
})

test_that("bands end anywhere in a row", {
  for (width in c(1:27, 131)) {
    for (distinct in list(9, 900, uneven_bands)) {
      x <- blank_matrix(700, rep_len(distinct, width))
      expect_symbols(ell_data(x, numeric(700), max_bin = 1000, device = "cpu"), x, width)
    }
  }
})

test_that("awkward values have the same symbols in wide and sparse pages", {
  x <- unname(awkward_streams(5003))
  for (format in c("words", "sparse")) {
    for (max_bin in c(2, 3, 256, 5000)) {
      binned <- with_format(format, ell_data(x, numeric(5003), max_bin = max_bin, device = "cpu"))
      expect_symbols(binned, x, paste(format, max_bin))
    }
  }
})

test_that("the bins are as fine as `max_bin` says", {
  withr::local_seed(1)
  x <- cbind(rnorm(4e5), rep_len(1:65535, 4e5))
  for (max_bin in c(1000, 65536)) {
    binned <- ell_data(x, x[, 1], max_bin = max_bin, device = "cpu")
    expect_equal(lengths(binned$cuts), rep(max_bin - 2, 2))
    expect_symbols(binned, x)
    sizes <- tabulate(symbols_of(binned)[, 1]) / (4e5 / (max_bin - 1))
    expect_true(all(sizes > 0.4 & sizes < 1.6))
  }
})

test_that("ordered factors follow `max_bin`, and unordered ones keep 255 levels", {
  table <- data.frame(ranked = ordered(1:700), named = factor(1:700), y = 0)
  binned <- ell_data(y ~ ., table, max_bin = 1000, device = "cpu")
  expect_identical(symbols_of(binned)[, 1], 1:700)
  expect_identical(max(symbols_of(binned)[, 2]), 255L)
})

test_that("a histogram of 2^31 cells is refused", {
  x <- matrix(1, 1, 32768)
  ref <- ell_data(x, 1, device = "cpu")
  ref$cuts[seq(1, 32768, by = 8)] <- list(as.double(1:65534))
  expect_refusal(ell_data(x, 1, ref = ref, device = "cpu"), "Lower `max_bin`")
})

test_that("density chooses the layout", {
  layout <- function(x, ...) ell_data(x, numeric(nrow(x)), device = "cpu", ...)$layout
  expect_identical(layout(blank_matrix(6000, rep(99, 40), 0.8)), "sparse")
  expect_identical(layout(blank_matrix(6000, rep(99, 40), 0.7)), "dense")
  expect_identical(layout(blank_matrix(6000, rep(99, 15), 0.97)), "dense")
  heavy_blank_row <- rbind(0, blank_matrix(100, rep(99, 40)))
  expect_identical(layout(heavy_blank_row, weights = c(1e9, rep(1, 100))), "dense")
  sorted <- rbind(blank_matrix(5000, rep(99, 20)), matrix(0, 45000, 20))
  expect_identical(layout(sorted), "sparse")
})

test_that("a table that is 80% missing has short rows", {
  withr::local_seed(1)
  values <- list(rnorm, function(n) runif(n) < 0.5, function(n) sample(letters, n, replace = TRUE))
  for (draw in values) {
    x <- matrix(replace(draw(3e5), runif(3e5) < 0.8, NA), ncol = 100)
    binned <- ell_data(as.data.frame(x), numeric(3000), device = "cpu")
    expect_identical(binned$layout, "sparse")
    expect_identical(binned$symbol_bits, 16L)
    expect_lt(binned$row_stride, 30)
    expect_output(print(binned), "layout: +sparse, 2[0-9.]+ entries a row of 16 bits")
  }
})

test_that("one long row lengthens only its slice", {
  x <- matrix(0, 1600, 500)
  x[777, ] <- 1
  expect_identical(ell_data(x, numeric(1600), device = "cpu")$row_stride, 500 / 100)
})

test_that("entries take four bytes only when two cannot number the cells", {
  for (width in c(248, 256)) {
    x <- blank_matrix(4000, rep(1e6, width), 0.9)
    binned <- ell_data(x, numeric(4000), device = "cpu")
    expect_identical(binned$symbol_bits, if (width == 248) 16L else 32L)
    expect_symbols(binned, x)
  }
})

test_that("binned data lends its layout, and a model leaves it to the first batch", {
  thin <- blank_matrix(500, rep(99, 40), 0.9)
  full <- blank_matrix(500, rep(99, 40))
  y <- as.double(1:500)
  ref <- ell_data(thin, y, device = "cpu")
  borrowed <- ell_data(full, y, ref = ref, device = "cpu")
  expect_identical(borrowed$layout, "sparse")
  expect_symbols(borrowed, full)
  fit <- ellboost(full, y, rounds = 1, device = "cpu")
  expect_identical(ell_data(thin, y, ref = fit, device = "cpu")$layout, "sparse")
  expect_identical(ell_data(full, y, ref = fit, device = "cpu")$layout, "dense")
})

test_that("sparse pages do not depend on the batching or on the input's class", {
  skip_if_not_installed("Matrix")
  for (blank in c(0.1, 0.9)) {
    x <- blank_matrix(300, uneven_bands, blank)
    y <- numeric(300)
    whole <- ell_data(x, y, device = "cpu")
    expect_identical(whole$layout, if (blank > 0.5) "sparse" else "dense")
    others <- list(
      ell_data(as_sparse(x), y, device = "cpu"),
      ell_data(matrix_source(x, y, 1), device = "cpu"),
      ell_data(matrix_source(as_sparse(x), y, 7), device = "cpu")
    )
    for (other in others) {
      fields <- c("layout", "row_stride", "page_bytes", "blanks")
      expect_identical(other[fields], whole[fields])
      expect_symbols(other, x)
    }
  }
})

test_that("sparse pages keep to a budget where the rows are far denser than forecast", {
  skip_if_not_installed("Matrix")
  thin <- blank_matrix(100, rep(99, 40), 0.97)
  x <- rbind(matrix(0, 30000, 40), blank_matrix(30000, rep(99, 40)))
  ref <- ell_data(thin, numeric(100), device = "cpu")
  storage <- ell_storage(host_bytes = 8e6)
  for (input in list(x, as_sparse(x))) {
    binned <- ell_data(input, numeric(60000), ref = ref, device = "cpu", storage = storage)
    expect_gt(binned$page_bytes[["mmap"]], 0)
    expect_lt(binned$page_bytes[["host"]], 8e6)
    expect_symbols(binned, x)
  }
})

test_that("the pages of a very wide table take room in proportion to its entries", {
  skip_if_not_installed("Matrix")
  withr::local_seed(1)
  x <- Matrix::sparseMatrix(rep(1:2000, 10), sample(2e5, 2e4), x = 1, dims = c(2000, 2e5))
  binned <- ell_data(x, numeric(2000), device = "cpu", storage = ell_storage(page_rows = 160))
  expect_identical(binned$row_stride, 10)
  expect_lt(sum(binned$page_bytes), 20 * 2e4)
})
