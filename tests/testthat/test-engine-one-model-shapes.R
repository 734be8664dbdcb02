# The one model with many outputs, best-first growth and sampling.

make_shapes <- function(rows) {
  data <- varied_table(rows)
  withr::local_seed(9)
  x <- data$x
  score <- data$score
  classes <- cut(score, c(-Inf, -1, 0, 1, 2, Inf))
  targets <- cbind(score, 1e6 * rnorm(rows, x$few %in% "a"), 1e-6 * score^2)
  weights <- replace(rexp(rows), duplicated(x$many) & runif(rows) < 0.1, 0)
  rare <- matrix(rpois(rows * 60, 0.03), rows, dimnames = list(NULL, paste0("X", 1:60)))
  within_trees <- function(...) {
    ell_control(colsample_level = 0.7, colsample_node = 0.6, column_weights = c(X26 = 5), ...)
  }
  list(
    outcomes = list(x = x, y = targets, weights = weights, offset = rnorm(rows), max_depth = 4),
    vector_outcomes = list(
      x = x, y = scale(targets), weights = weights, control = ell_control(vector_leaves = TRUE)
    ),
    vector_classes = list(x = x, y = classes, control = ell_control(vector_leaves = TRUE)),
    leaves = list(x = x, y = score, max_leaves = 255, max_depth = Inf),
    leaves_by_class = list(x = x, y = classes, max_leaves = 12, max_depth = 5),
    rows = list(x = x, y = score > 1, weights = weights, subsample = 0.2),
    rows_by_gradient = list(
      x = x, y = classes, subsample = 0.3, max_depth = 4,
      control = ell_control(sampling = "gradient")
    ),
    columns = list(x = x, y = score, colsample = 0.2),
    columns_within_trees = list(x = x, y = targets, colsample = 0.8, control = within_trees()),
    wide_bins = list(
      x = x[c("uniform", "X26", "few", "flag")], y = classes, max_bin = 1000, max_leaves = 30,
      subsample = 0.7, control = ell_control(vector_leaves = TRUE)
    ),
    mostly_zero = list(
      x = rare, y = scale(targets) + rowSums(rare), max_leaves = 30, subsample = 0.7,
      colsample = 0.5, control = within_trees(vector_leaves = TRUE)
    ),
    everything = list(
      x = x, y = classes, weights = weights, max_leaves = 40, max_depth = Inf, subsample = 0.5,
      colsample = 0.6, control = within_trees(sampling = "gradient", vector_leaves = TRUE)
    )
  )
}

shapes <- make_shapes(12000)

# Also checks that the training margins are the predictions, bit for bit, if `margins`.
fit_shape <- function(shape, device = "cpu", threads = 2, storage = ell_storage(),
                      margins = FALSE) {
  withr::local_seed(1)
  is_data <- names(shape) %in% c("x", "y", "weights", "offset", "max_bin")
  hardware <- list(device = device, threads = threads)
  binned <- do.call(ell_data, c(shape[is_data], hardware, list(storage = storage)))
  on.exit(ell_free(binned), add = TRUE)
  fit <- do.call(ellboost, c(list(binned, rounds = 3), shape[!is_data], hardware))
  link <- predict(fit, shape$x, "link", offset = shape$offset, device = device, threads = threads)
  if (margins) expect_true(identical(training_margins(binned, fit, device), unname(link)))
  list(fit$intercept, fit$forest, link)
}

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
  for (set in engine_host()$instruction_sets) {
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
