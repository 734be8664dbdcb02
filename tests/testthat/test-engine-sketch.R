# Eleven blocks, so four levels of merging.
rows <- 170000
streams <- awkward_streams(rows)
weightings <- withr::with_seed(1, list(
  none = NULL, skewed = rlnorm(rows, sdlog = 2), drifting = 2^seq(-30, 30, length.out = rows)
))

test_that("summaries bound every rank, within the error that pruning allows", {
  allowed <- sum(1 / (1024 + 256 * 0:4 - 2))
  for (weights in weightings) {
    summaries <- sketch_summaries(streams, weights)
    for (name in colnames(streams)) {
      summary <- summaries[[name]]
      x <- streams[, name]
      exact <- exact_ranks(x, weights %||% rep(1, rows), summary[, 1])
      rounding <- if (is.null(weights)) 0 else 1e-8 * exact$total
      expect_false(is.unsorted(summary[, 1], strictly = TRUE), label = name)
      expect_identical(range(summary[, 1]), range(x, na.rm = TRUE), label = name)
      expect_lte(max(exact$below - summary[, 2]), rounding, label = name)
      expect_lte(max(summary[, 3] - exact$through), rounding, label = name)
      gaps <- summary[-1, 2] - summary[-nrow(summary), 3]
      expect_lte(max(gaps) / exact$total, allowed, label = name)
      expect_lte(nrow(summary), 2049, label = name)
    }
  }
})

test_that("cuts lie within half a bin of the exact weighted quantiles", {
  continuous <- streams[, c("uniform", "sorted", "reversed", "heavy_tailed")]
  for (weights in list(NULL, withr::with_seed(2, rexp(rows)))) {
    cuts <- ell_data(continuous, numeric(rows), weights = weights, device = "cpu")$cuts
    for (j in seq_along(cuts)) {
      exact <- exact_ranks(continuous[, j], weights %||% rep(1, rows), cuts[[j]])
      expect_length(cuts[[j]], 254)
      expect_lt(max(abs(exact$below / exact$total * 255 - 1:254)), 0.5)
    }
  }
})

test_that("a small column's summary is exact, whatever its length", {
  withr::local_seed(3)
  for (set in engine_host()$instruction_sets) {
    withr::local_options(ellboost.instruction_set = set)
    for (length in c(1, 2, 31, 33, 127, 129, 1000, 4097, 16384)) {
      x <- sample(c(rnorm(900), 0, Inf, -Inf), length, replace = TRUE)
      for (weights in list(NULL, as.double(sample(9, length, replace = TRUE)))) {
        values <- sort(unique(x))
        exact <- exact_ranks(x, weights %||% rep(1, length), values)
        expect_identical(
          sketch_summaries(cbind(x), weights)$x, unname(cbind(values, exact$below, exact$through))
        )
      }
    }
  }
})

test_that("a heavy value takes one bin, and the rest share the others", {
  for (heavy in c(0, -999, 500.5)) {
    x <- withr::with_seed(4, sample(c(rep(heavy, 19000), 1:1000)))
    bins <- findInterval(x, ell_cuts(ell_data(cbind(x), x, device = "cpu"))$cut)
    expect_identical(unique(x[bins == bins[match(heavy, x)]]), heavy)
    expect_length(unique(bins), 255)
    expect_lte(max(table(bins[x != heavy])), 7)
  }
})

test_that("there are never more cuts than `max_bin` allows", {
  withr::local_seed(5)
  x <- vapply(1:40, function(j) sample(300, 3000, TRUE, prob = rlnorm(300, sdlog = j / 10)), 1:3000)
  distinct <- apply(x, 2, function(column) length(unique(column)))
  for (max_bin in c(2, 3, 4, 9, 64, 256)) {
    bins <- lengths(ell_data(x, x[, 1], max_bin = max_bin, device = "cpu")$cuts) + 1
    expect_true(all(bins <= max_bin - 1))
    expect_true(all(bins >= 0.85 * pmin(distinct, max_bin - 1)))
  }
})

test_that("batching and rows of weight zero leave the summaries as they are", {
  x <- streams[1:50000, ]
  weights <- weightings$skewed[1:50000]
  expected <- sketch_summaries(x, weights)
  for (batch_rows in c(999, 16384, 20000)) {
    expect_identical(sketch_summaries(x, weights, batch_rows = batch_rows), expected)
  }
  padded <- withr::with_seed(6, sort(sample(rows, 50000)))
  more_x <- streams
  more_x[padded, ] <- x
  expect_identical(sketch_summaries(more_x, replace(numeric(rows), padded, weights)), expected)
})

test_that("the GPU's summaries are the CPU's", {
  skip_without_gpu()
  for (weights in weightings) {
    expect_identical(
      sketch_summaries(streams, weights, "cuda", batch_rows = 30000),
      sketch_summaries(streams, weights)
    )
  }
  wide <- streams[1:17000, rep_len(seq_len(ncol(streams)), 130)]
  for (length in c(1, 4097, 17000)) {
    x <- wide[seq_len(length), , drop = FALSE]
    expect_identical(sketch_summaries(x, device = "cuda"), sketch_summaries(x))
  }
})
