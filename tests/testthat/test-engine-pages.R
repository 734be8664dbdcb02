expect_same_pages <- function(device, storages) {
  for (missing in c(0, 0.2, 0.4, 0.8)) {
    data <- varied_table(20000, missing)
    table <- cbind(data$x, y = data$score)
    whole <- ell_data(y ~ ., table, device = "cpu")
    for (where in storages) {
      storage <- ell_storage(where, page_rows = 4999)
      source <- source_of(cut_rows(table, 3001))
      batched <- ell_data(y ~ ., source, device = device, storage = storage)
      expect_identical(batched$page_where, rep(where, 5))
      expect_identical(batched$cuts, whole$cuts)
      expect_identical(symbols_of(batched), symbols_of(whole))
      expect_identical(symbols_of(batched, by_row = FALSE), symbols_of(whole))
      ell_free(batched)
    }
  }
}

test_that("a symbol is 0 if missing, and else counts the cuts at or below the value", {
  x <- awkward_streams(5003)
  x <- cbind(x, x * 1e-310, x * 1e300, 1 + x * 2^-50, rep(c(-1.7e308, 1.7e308, 1), length = 5003))
  colnames(x) <- NULL
  binned <- ell_data(x, numeric(nrow(x)), device = "cpu")
  at_cuts <- vapply(binned$cuts, function(cuts) rep_len(c(cuts, -Inf, Inf), 300), numeric(300))
  for (values in list(x, at_cuts)) {
    encoded <- ell_data(values, numeric(nrow(values)), ref = binned, device = "cpu")
    expect_symbols(encoded, values)
  }
})

test_that("pages from batches equal those from memory, however much is missing", {
  expect_same_pages("cpu", c("host", "mmap"))
})

test_that("the GPU's pages equal the CPU's, in every storage", {
  skip_without_gpu()
  expect_same_pages("cuda", c("device", "managed", "host", "mmap"))
})

test_that("pages hold each symbol twice, and eight bytes a row for the outcome", {
  values <- c("4" = 15, "8" = 16, "8" = 255, "16" = 256)
  for (i in seq_along(values)) {
    x <- matrix(rep_len(seq_len(values[i]), 4096), 4096, 64)
    binned <- ell_data(x, numeric(4096), max_bin = 1000, device = "cpu")
    bits <- as.integer(names(values)[i])
    expect_identical(binned$symbol_bits, bits)
    expect_identical(sum(binned$page_bytes), 4096 * (2 * 64 * bits / 8 + 8))
  }
})
