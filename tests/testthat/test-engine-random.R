# Each seed is a problem of `random_shape()`, fitted from a page of bytes and then in another way.

expect_one_random_model <- function(seed, device) {
  shape <- random_shape(seed)
  expected <- with_format("bytes", fit_shape(shape, threads = 1))

  withr::local_seed(seed)
  if (all(vapply(shape$x, is.numeric, NA))) shape$x <- as_sparse(as.matrix(shape$x))
  storage <- ell_storage(
    one_of("auto", "host", "mmap"),
    device_bytes = one_of(NULL, 1e8), page_rows = one_of(NULL, nrow(shape$x) %/% 3)
  )
  format <- one_of("auto", "dense", "words", "sparse", "wide_sparse")
  actual <- with_format(format, fit_shape(shape, device, storage = storage, margins = TRUE))
  expect_true(identical(actual, expected), info = paste("seed", seed))
}

test_that("random problems give one model in every format and storage", {
  skip_if_not_installed("Matrix")
  for (seed in 1:60) expect_one_random_model(seed, "cpu")
})

test_that("random problems give the CPU's model on the GPU", {
  skip_if_not_installed("Matrix")
  skip_without_gpu()
  for (seed in 61:120) expect_one_random_model(seed, "cuda")
})

test_that("a root that the hold builds ahead has the wide columns of the next round", {
  skip_without_gpu()
  x <- withr::with_seed(1, matrix(rnorm(3000 * 8), 3000))
  shape <- list(x = x, y = rowSums(x), max_bin = 1000, max_depth = 3, colsample = 0.5)
  paged <- fit_shape(shape, "cuda", storage = ell_storage("host", page_rows = 500), rounds = 4)
  expect_true(identical(paged, fit_shape(shape, rounds = 4)))
})
