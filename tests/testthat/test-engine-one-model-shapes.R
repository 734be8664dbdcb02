# The one model with many outputs, best-first growth and sampling.

shapes <- make_shapes(12000)
expected <- lapply(shapes, fit_shape, threads = 1)

expect_shapes <- function(...) {
  for (name in names(shapes)) {
    expect_true(identical(fit_shape(shapes[[name]], ...), expected[[name]]), label = name)
  }
}

test_that("no shape depends on the threads, and its margins are its predictions", {
  expect_shapes(threads = 5, margins = TRUE)
})

test_that("no shape depends on the instruction set", {
  for (set in other_instruction_sets()) {
    withr::with_options(list(ellboost.instruction_set = set), expect_shapes())
  }
})

test_that("no shape depends on the pages, their storage or the room for histograms", {
  expect_shapes(storage = ell_storage("host", page_rows = 777))
  expect_shapes(storage = ell_storage("mmap", page_rows = 5000, host_bytes = 5e7), margins = TRUE)
})

test_that("the GPU gives the CPU's model of every shape", {
  skip_without_gpu()
  expect_shapes("cuda", margins = TRUE)
})

for (where in c("device", "host", "mmap")) {
  test_that(paste("the GPU gives the CPU's model of every shape from", where, "pages"), {
    skip_without_gpu()
    expect_shapes("cuda", storage = ell_storage(where, page_rows = 4001), margins = TRUE)
  })
}

test_that("the GPU gives the CPU's model of every shape in little memory", {
  skip_without_gpu()
  for (name in names(shapes)) {
    # A path as deep as the leaves allow needs a histogram for each of its levels.
    bytes <- if (identical(shapes[[name]]$max_depth, Inf)) 6e7 else 2.4e7
    storage <- ell_storage("host", page_rows = 4001, device_bytes = bytes)
    fit <- fit_shape(shapes[[name]], "cuda", storage = storage)
    expect_true(identical(fit, expected[[name]]), label = name)
  }
})

test_that("the GPU gives the CPU's deep trees, whose nodes may overflow one block's counters", {
  skip_without_gpu()
  withr::local_seed(1)
  rows <- 3e5
  x <- matrix(runif(rows * 44), rows)
  x[, 3] <- x[, 3] > 0.99
  signal <- rowSums(x[, 4:14]) + sample(c(-1, 1), rows, replace = TRUE)
  wide <- matrix(runif(1e5 * 520), 1e5)
  wide[, 1:100] <- pmax(wide[, 1:100], 0.9) # a heavy bin carries, in some groups and not in others
  deep <- list(
    large_nodes = list(x = wide, y = rowSums(wide[, 201:208]), max_depth = 7),
    carries = list(x = x, y = signal, max_depth = 12),
    wide_values = list(x = x[, 1:27], y = signal * 1e9^(runif(rows) < 1e-3), max_depth = 11),
    sampled_classes = list(x = x, y = cut(signal, 5), max_depth = 9, subsample = 0.5)
  )
  for (name in names(deep)) {
    fit_on <- function(device) fit_shape(deep[[name]], device, threads = 8)
    expect_true(identical(fit_on("cuda"), fit_on("cpu")), label = name)
  }
})
