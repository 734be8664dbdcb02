skip_if_not_installed("Matrix")

as_sparse <- function(x, class = "CsparseMatrix") {
  listed <- which(is.na(x) | x != 0, arr.ind = TRUE)
  sparse <- Matrix::sparseMatrix(
    listed[, 1], listed[, 2],
    x = as.double(x[listed]), dims = dim(x), dimnames = list(NULL, colnames(x))
  )
  methods::as(sparse, class)
}

# Columns that range from empty to full, some of them with entries in only a part of the rows.
thinned_streams <- function(rows) {
  streams <- awkward_streams(rows)
  withr::local_seed(11)
  keeping <- function(is_kept) replace(streams, !is_kept, 0)
  x <- cbind(
    streams, keeping(runif(length(streams)) < 0.08), keeping(runif(length(streams)) < 0.002),
    keeping(row(streams) %% 50000 > 42000), keeping(row(streams) == rows), 0, NA
  )
  colnames(x) <- paste0("x", seq_len(ncol(x)))
  x
}

sparse_problem <- function(rows = 3000) {
  x <- thinned_streams(rows)
  noise <- withr::with_seed(12, rnorm(rows))
  signal <- x[, 1] + 3 * x[, 10] + 2 * x[, 6] + 5 * is.na(x[, 17]) + (x[, 8] %in% Inf)
  list(x = x, y = signal + noise)
}

# Batches that end at `ends`, in the `forms` by turns.
batches_of <- function(x, y, weights, ends, forms) {
  lapply(seq_along(ends), function(i) {
    rows <- seq_len(ends[i] - c(0, ends)[i]) + c(0, ends)[i]
    form <- forms[[(i - 1) %% length(forms) + 1]]
    list(x = form(x[rows, , drop = FALSE]), y = y[rows], weights = weights[rows])
  })
}

summaries_of <- function(batches) {
  run <- run_on("cpu")
  sketch <- engine_sketch_new(ncol(batches[[1]]$x), 256L, storage_for_engine(ell_storage()))
  on.exit(engine_free(sketch))
  for (batch in batches) engine_sketch_push(sketch, matrix_columns(batch$x), batch$weights, run)
  engine_sketch_summaries(sketch, run)
}

fit_briefly <- function(..., device = "cpu") ellboost(..., rounds = 3, threads = 2, device = device)

test_that("an absent entry is zero, whichever form trains and whichever predicts", {
  table <- two_groups(c(0, 1))
  forms <- list(as.matrix(table["x"]), as_sparse(as.matrix(table["x"])))
  for (trained in forms) {
    fit <- fit_means(ellboost, trained, table$y)
    for (newdata in forms) expect_close(predict(fit, newdata), table$y)
  }
  x <- as_sparse(cbind(rep(c(0, 1, NA), each = 30)))
  y <- rep(c(0, 10, 20), each = 30)
  expect_close(predict(fit_means(ellboost, x, y), x), y)
})

test_that("a zero is a value in every form", {
  expect_means(two_groups(c(0, 1)))
  expect_means(data.frame(x = rep(c(0, 1, NA), 30), y = c(0, 10, 20)))
})

test_that("sparse summaries are the dense ones, in any batches and with any weights", {
  rows <- 115000
  x <- thinned_streams(rows)
  drifting <- withr::with_seed(1, rlnorm(rows) * 2^seq(-20, 20, length.out = rows))
  gapped <- replace(drifting, withr::with_seed(2, c(sample(rows, 9000), 60000:79000)), 0)
  plans <- list(
    list(rows, list(as_sparse)),
    list(c(seq(7001, rows, by = 7001), rows), list(as_sparse)),
    list(c(16384, 32768, 32769, rows), list(as_sparse, identity)),
    list(c(57000, 70000, 100000, rows), list(identity, as_sparse)),
    list(c(32768, rows), list(identity, as_sparse))
  )
  # Each batch's `y` is its rows' numbers, by which it then takes each set of weights.
  batchings <- lapply(plans, function(plan) batches_of(x, 1:rows, NULL, plan[[1]], plan[[2]]))
  sparse <- batchings[[1]][[1]]$x
  for (weights in list(NULL, drifting, gapped)) {
    expected <- summaries_of(list(list(x = x, weights = weights)))
    for (batches in batchings) {
      weighted <- lapply(batches, function(batch) list(x = batch$x, weights = weights[batch$y]))
      expect_identical(summaries_of(weighted), expected)
    }
    for (max_bin in c(16, 256, 5000)) {
      cuts <- function(x) {
        ell_data(x, numeric(rows), weights = weights, max_bin = max_bin, device = "cpu")$cuts
      }
      expect_identical(cuts(sparse), cuts(x))
    }
  }
})

test_that("every route from a sparse table gives the dense table's model", {
  problem <- sparse_problem()
  x <- problem$x
  y <- problem$y
  by_row <- function(x) as_sparse(x, "RsparseMatrix")
  for (w in list(NULL, withr::with_seed(3, rpois(nrow(x), 2) / 3))) {
    expected <- fit_briefly(x, y, weights = w)
    expect_same_fit(fit_briefly(as_sparse(x), y, weights = w), expected)
    expect_same_fit(fit_briefly(by_row(x), y, weights = w), expected)
    expect_same_fit(fit_briefly(ell_data(as_sparse(x), y, weights = w)), expected)
    expect_same_fit(fit_briefly(ell_data(by_row(x), y, weights = w, ref = expected)), expected)
    expect_same_fit(fit_briefly(y ~ ., as_sparse(cbind(y, x)), weights = w), expected)
    for (forms in list(list(as_sparse), list(as.data.frame, by_row, identity, as_sparse))) {
      batches <- batches_of(x, y, w, c(1, 400, 400, 2900, 3000), forms)
      for (rewinds in c(TRUE, FALSE)) {
        expect_same_fit(fit_briefly(source_of(batches, rewinds)), expected)
      }
      expect_identical(predict(expected, source_of(batches)), predict(expected, x))
    }
  }
  tables <- lapply(cut_rows(cbind(x, y, w), 700), by_row)
  expect_same_fit(fit_briefly(y ~ ., source_of(tables, FALSE), weights = w), expected)
  expect_identical(predict(expected, source_of(tables)), predict(expected, x))
})

test_that("every sparse class is read as its dense form", {
  withr::local_seed(4)
  x <- as_sparse(matrix(rpois(900, 0.5), 30))
  y <- rnorm(30)
  explicit <- x
  explicit@x[c(TRUE, FALSE)] <- 0
  repeated <- Matrix::sparseMatrix(c(1:30, 1:9), rep(1:3, 13), x = 1:39, repr = "T")
  matrices <- list(
    explicit, repeated, x > 1, methods::as(x, "nMatrix"), Matrix::forceSymmetric(x),
    Matrix::triu(x), Matrix::Diagonal(30), methods::as(sample(3, 30, TRUE), "indMatrix")
  )
  for (sparse in matrices) {
    expected <- fit_briefly(as.matrix(sparse), y)
    expect_same_fit(fit_briefly(sparse, y), expected)
    expect_identical(predict(expected, sparse), predict(expected, as.matrix(sparse)))
  }
})

test_that("a formula computes from a sparse table, and keeps its outcome out of the features", {
  problem <- sparse_problem(500)
  dense <- cbind(problem$x[, c(1, 6, 10, 17)], y = problem$y, kind = problem$y > 1)
  outside <- seq_len(500) %% 7
  copy <- as.double(problem$y > 1)
  formulas <- list(
    y ~ . - x1 + abs(x10) + factor(kind) + offset(x6), y ~ abs(x1), y ~ . + outside, copy ~ .,
    table[, "y"] ~ ., factor(kind) ~ . - y
  )
  for (formula in formulas) {
    table <- dense
    expected <- fit_briefly(formula, table)
    table <- as_sparse(dense)
    expect_same_fit(fit_briefly(formula, table), expected)
    newdata <- cbind(dense, outside)
    expect_identical(
      predict(expected, as_sparse(newdata, "RsparseMatrix"), keep = "x6"),
      predict(expected, newdata, keep = "x6")
    )
  }
  label <- letters[outside + 1]
  expect_refusal(ellboost(y ~ . + label, table), "`label` must be a plain vector")
  expect_refusal(ellboost(copy ~ table), "`table` cannot be a term")
  expect_same_fit(fit_briefly(cbind(y, kind) ~ ., table), fit_briefly(cbind(y, kind) ~ ., dense))
})

test_that("sparse columns are matched by name, or else by position", {
  problem <- sparse_problem(500)
  x <- problem$x
  fit <- fit_briefly(as_sparse(x), problem$y)
  expected <- predict(fit, x)
  expect_identical(predict(fit, as_sparse(cbind(more = 1, x[, rev(colnames(x))]))), expected)
  expect_identical(predict(fit, as_sparse(unname(x))), expected)
  expect_identical(predict(fit, as_sparse(x[1, , drop = FALSE])), expected[1])
  expect_identical(predict(fit, as_sparse(x[0, ])), double())
  expect_same_fit(fit_briefly(as_sparse(unname(x)), problem$y), fit_briefly(unname(x), problem$y))
  expect_refusal(ellboost(as_sparse(x[, c(1, 1)]), problem$y), "`x1` is duplicated")
  expect_refusal(ellboost(Matrix::Matrix(x[, 1:2]), problem$y), "`as.matrix()`")
  expect_refusal(predict(fit, as_sparse(x[, -2])), "`x2` is absent")
  expect_refusal(predict(fit, as_sparse(unname(x[, -2]))), "matched by position")
  expect_refusal(ellboost(y ~ ., as_sparse(unname(x))), "needs column names")
  by_level <- ellboost(y ~ x, three_levels(), rounds = 100)
  expect_refusal(predict(by_level, as_sparse(cbind(x = 1))), "`x` is numeric")
})

test_that("a feature of large 64-bit integers can meet a sparse matrix", {
  skip_if_not_installed("bit64")
  fit <- fit_means(ellboost, y ~ x, two_groups(bit64::as.integer64(c(2^60, 2^61))))
  expect_close(predict(fit, as_sparse(cbind(x = c(0, 2^60, 2^61)))), c(0, 0, 10))

  with_second <- function(x) {
    first <- data.frame(x = bit64::as.integer64(c(2^60, 2^61)), z = 0, y = 1:2)
    source_of(list(first, as_sparse(cbind(x, z = 2^60, y = 3:4))))
  }
  expect_length(ell_data(y ~ ., with_second(c(0, 5)), device = "cpu")$cuts[[1]], 3)
  expect_refusal(ell_data(y ~ ., with_second(c(0, 2^60))), "`x` has doubles beyond 2^53")
})

test_that("prediction from many used columns is that of the dense form", {
  withr::local_seed(5)
  x <- Matrix::rsparsematrix(1003, 1500, 0.02)
  fit <- ellboost(x, rnorm(1003), rounds = 40, max_depth = 30, learning_rate = 1, device = "cpu")
  expect_gt(length(unique(fit$forest$feature)), 512)
  for (threads in 1:2) {
    expect_identical(predict(fit, x, threads = threads), predict(fit, as.matrix(x)))
  }
})

test_that("an invalid sparse matrix is an error", {
  x <- as_sparse(cbind(a = c(1, 2, 0, 3), b = c(0, 4, 5, 0)))
  fit <- fit_briefly(x, 1:4)
  damaged <- function(x, slot, value) `attr<-`(x, slot, value)
  by_row <- methods::as(x, "RsparseMatrix")
  matrices <- list(
    damaged(x, "i", c(1L, 0L, 3L, 1L, 2L)), damaged(x, "i", c(0L, 0L, 3L, 1L, 2L)),
    damaged(x, "i", c(0L, 1L, 4L, 1L, 2L)), damaged(x, "i", c(-1L, 1L, 3L, 1L, 2L)),
    damaged(x, "i", c(NA, 1L, 3L, 1L, 2L)), damaged(x, "i", c(0, 1, 3, 1, 2)),
    damaged(x, "p", c(0L, 6L, 5L)), damaged(x, "p", c(0L, 3L, 900L)), damaged(x, "p", c(0L, 5L)),
    damaged(x, "x", 1), damaged(x, "Dim", c(2L, 2L)), damaged(x, "Dimnames", list(NULL, "a")),
    damaged(by_row, "j", c(0L, 0L, 1L, 1L, 900L)), damaged(by_row, "j", c(0L, 1L, 0L, 1L, 0L))
  )
  for (bad in matrices) {
    expect_refusal(ellboost(bad, 1:4), "Cannot use the sparse matrix")
    expect_refusal(ellboost(a ~ b, bad), "Cannot use the sparse matrix")
    expect_refusal(predict(fit, bad), "Cannot use the sparse matrix")
    batches <- list(list(x = x, y = 1:4), list(x = bad, y = 1:4))
    expect_refusal(ellboost(source_of(batches)), "sparse matrix in batch 2")
  }
})

test_that("the sketch of a wide sparse stream keeps to a budget in proportion to its entries", {
  withr::local_seed(6)
  batches <- replicate(3, Matrix::rsparsematrix(20000, 50000, nnz = 1e5))
  cuts_within <- function(bytes) {
    run <- run_on("cpu")
    sketch <- engine_sketch_new(50000L, 256L, storage_for_engine(ell_storage(host_bytes = bytes)))
    on.exit(engine_free(sketch))
    for (x in batches) engine_sketch_push(sketch, matrix_columns(x), NULL, run)
    engine_sketch_cuts(sketch, run)
  }
  whole <- do.call(rbind, batches)
  distinct <- lapply(split(whole@x, rep(factor(1:50000), diff(whole@p))), union, 0)
  expect_identical(lengths(cuts_within(50e6)), unname(lengths(distinct)) - 1L)
  expect_refusal(cuts_within(8e6), "`host_bytes`", kind = "memory")
})

test_that("a million columns give the trees of those among them that have entries", {
  skip_on_cran()
  problem <- sparse_problem(20000)
  narrow <- as_sparse(problem$x[, 10:27])
  at <- round(seq(7, 1e6, length.out = ncol(narrow)))
  colnames(narrow) <- sprintf("V%d", at)
  wide <- Matrix::sparseMatrix(
    narrow@i + 1L, rep(at, diff(narrow@p)),
    x = narrow@x, dims = c(nrow(narrow), 1e6)
  )
  w <- rep_len(c(1, 0.5, 3), nrow(wide)) # on more than 2^31 cells
  expected <- fit_briefly(as.matrix(narrow), problem$y, weights = w)
  fit <- fit_briefly(wide, problem$y, weights = w, storage = ell_storage(host_bytes = 1e9))
  expect_identical(ell_trees(fit), ell_trees(expected))
  expect_identical(ell_cuts(fit), ell_cuts(expected))
  expect_identical(predict(fit, wide), predict(expected, narrow))
  expect_output(print(fit), "1,000,000 (V1, ", fixed = TRUE)
})

test_that("the GPU gives the CPU's model and predictions from sparse input", {
  skip_without_gpu()
  problem <- sparse_problem(20000)
  x <- problem$x
  expected <- fit_briefly(x, problem$y)
  expect_same_fit(fit_briefly(as_sparse(x), problem$y, device = "cuda"), expected)
  for (forms in list(list(identity, as_sparse), list(as_sparse, identity))) {
    batches <- batches_of(x, problem$y, NULL, c(17000, 20000), forms)
    expect_same_fit(fit_briefly(source_of(batches), device = "cuda"), expected)
  }
  expect_identical(predict(expected, as_sparse(x), device = "cuda"), predict(expected, x))
})

test_that("an outcome of the package Matrix is refused with the way to convert it", {
  x <- as_sparse(diag(4))
  for (y in list(x, x[, 1, drop = FALSE], Matrix::Matrix(1:8, 4))) {
    expect_refusal(ellboost(x, y), "Use `as.matrix()` on it.")
  }
})
