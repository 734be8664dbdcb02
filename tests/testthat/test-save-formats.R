saved_again <- function(binned) {
  path <- withr::local_tempfile(.local_envir = parent.frame())
  ell_save(binned, path)
  path
}

test_that("every format survives a file", {
  x <- blank_matrix(1000, uneven_bands, 0.5)
  for (format in page_formats) {
    binned <- with_format(format, ell_data(
      x, numeric(1000),
      max_bin = 1000, device = "cpu", storage = ell_storage(page_rows = 333)
    ))
    loaded <- ell_load(saved_again(binned))
    fields <- c("layout", "row_stride", "symbol_bits", "blanks")
    expect_identical(loaded[fields], binned[fields])
    expect_symbols(loaded, x, format)
  }
})

test_that("files of format version 2 open", {
  for (layout in c("dense", "sparse")) {
    loaded <- ell_load(test_path("fixtures", paste0("binned-2-", layout, ".ell")))
    fresh <- bin_fixture(layout)
    expect_identical(loaded$layout, layout)
    expect_symbols(loaded, fresh$x)
    expect_same_fit(ellboost(loaded, rounds = 2), ellboost(fresh$binned, rounds = 2))
  }
})

test_that("a file of version 1 can be saved again", {
  old <- ell_load(test_path("fixtures", "binned-1.ell"))
  expect_identical(symbols_of(ell_load(saved_again(old))), symbols_of(old))
})

# Overwrites bytes in one part of a file that has one page, and makes the checksums match.
rewrite_page <- function(path, part_bytes, part, at, values, appendix_words) {
  bytes <- readBin(path, "raw", file.size(path))
  before <- length(bytes) - sum(part_bytes[part:3])
  bytes[before + at - 1 + seq_along(values)] <- as.raw(values)
  bytes[40 + 4 * part + 1:4] <- checksum_of(bytes[before + seq_len(part_bytes[part])])
  front_end <- 56 + readBin(bytes[37:40], "integer") + 4 * appendix_words
  bytes[21:24] <- checksum_of(bytes[25:front_end])
  writeBin(bytes, path)
}

test_that("symbols beyond the cuts are refused, though the checksums match", {
  x <- cbind(rep(1:2, 8), rep(1:4, 4))
  cases <- list(
    list(format = "dense", bytes = c(64, 16, 128), good = 0x42, bad = list(0x43, 0x52)),
    list(format = "bytes", bytes = c(64, 32, 128), good = 2, bad = list(3, 0x12)),
    list(format = "words", bytes = c(64, 64, 128), good = 2, bad = list(3, c(1, 1)))
  )
  for (case in cases) {
    binned <- with_format(case$format, ell_data(x, numeric(16), device = "cpu"))
    load_with <- function(values, parts = 1:2) {
      path <- saved_again(binned)
      for (part in parts) {
        for (j in seq_along(values)) {
          rewrite_page(path, case$bytes, part, c(j, 16 * j - 15)[part], values[j], 3)
        }
      }
      ell_load(path)
    }
    expect_identical(symbols_of(load_with(case$good))[1, 1], 2L)
    for (values in case$bad) expect_refusal(load_with(values), "its cuts do not", "storage")
    for (part in 1:2) expect_refusal(load_with(case$good, part), "copies that differ", "storage")
  }
})

test_that("sparse entries and offsets that are out of bounds are refused likewise", {
  # The first row has the cells 16 and 17, of 24. The others are empty.
  x <- rbind(1, matrix(0, 15, 2))
  binned <- with_format("sparse", ell_data(x, numeric(16), device = "cpu"))
  load_with <- function(part, at, values, path = saved_again(binned)) {
    rewrite_page(path, c(80, 32, 128), part, at, values, 7)
    ell_load(path)
  }
  path <- saved_again(binned)
  expect_refusal(load_with(1, 17, 0, path), "copies that differ", "storage")
  expect_identical(symbols_of(load_with(2, 29, 0, path))[1, ], c(0L, 2L))
  damage <- list(
    first_start = list(1, 1, 16), last_start = list(1, 5, 48), beyond_cells = list(1, 19, 25),
    unused_lane = list(1, 19, 18), repeated = list(1, 19, 16), omitted = list(1, 17, 8),
    after_padding = list(1, 23, c(17, 0)), feature = list(2, 5, 2), start = list(2, 13, 3),
    row = list(2, 21, 16), symbol = list(2, 29, 3)
  )
  for (change in damage) {
    expect_refusal(do.call(load_with, change), "symbols that its cuts do not", "storage")
  }
})

test_that("labels that no data could have are refused likewise", {
  x <- cbind(rep(1:2, 8), rep(1:4, 4))
  binned <- with_format("dense", ell_data(
    x, gl(2, 8),
    weights = rep(0:1, 8), offset = numeric(16), device = "cpu"
  ))
  load_with <- function(column, value) {
    path <- saved_again(binned)
    rewrite_page(path, c(64, 16, 384), 3, 128 * column - 127, writeBin(value, raw()), 3)
    ell_load(path)
  }
  expect_identical(engine_data_labels(load_with(2, 7)$pointer)$weights[1], 7)
  for (change in list(c(1, 2), c(1, 0.5), c(1, NaN), c(2, -1), c(2, Inf), c(3, NaN))) {
    expect_refusal(load_with(change[1], change[2]), "labels that no data could have", "storage")
  }
})

test_that("a description that does not fit is refused likewise", {
  binned <- ell_data(Species ~ ., iris, group = Petal.Width)
  changes <- list(
    list(cuts = 1), list(schema = list(type = "x")), list(terms = list(labels = NULL)),
    list(outcome = list(codes = c(0L, 1L, 7L))), list(outcome = list(columns = c("a", "b"))),
    list(outcome = list(type = "survival")), list(group = 1:3), list(batches = 1),
    list(max_bin = -1L), list(blanks = list(zero = NULL))
  )
  for (change in changes) {
    path <- saved_again(utils::modifyList(binned, change))
    expect_refusal(ell_load(path), "is damaged", "storage")
  }
})
