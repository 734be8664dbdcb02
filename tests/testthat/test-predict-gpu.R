expect_same_on_gpu <- function(fit, table, types = c("response", "leaf", "shap", "interaction"),
                               ...) {
  for (type in types) {
    on <- function(device) predict(fit, table, type, device = device, threads = 4, ...)
    expect_true(identical(on("cuda"), on("cpu")), label = paste("The GPU's", type))
  }
}

test_that("a GPU gives the CPU's predictions, leaves and SHAP values for trees of any shape", {
  skip_without_gpu()
  withr::local_seed(1)
  table <- forest_table(333)
  fits <- list(
    random_model(table, c(0, 1, 3, 7, 30, 0, 500), bushy = 1),
    random_model(table, c(40, 1024), bushy = 0),
    random_model(table, c(4, 12, 0, 9, 2), outputs = 3),
    random_model(table, c(4, 12, 0, 9, 2), outputs = 2, vector_leaves = TRUE),
    random_model(table, 0)
  )
  for (fit in fits) {
    for (rows in list(1, 1:32, 1:333)) expect_same_on_gpu(fit, table[rows, ])
  }
  expect_same_on_gpu(fits[[1]], table, rounds = 0)
})

test_that("a GPU takes paths of any number of features, and forests of any width", {
  skip_without_gpu()
  withr::local_seed(2)
  table <- forest_table(70, numbers = 40)
  expect_same_on_gpu(random_model(table, c(1:30, 150), bushy = 0), table)
  table <- forest_table(200, numbers = 600)
  expect_same_on_gpu(random_model(table, c(900, 700)), table, c("link", "leaf", "shap"))
})

test_that("a GPU takes offsets, links and batches that fill several chunks", {
  skip_without_gpu()
  withr::local_seed(3)
  table <- transform(quakes, kind = cut(mag, 3), exposure = 1 + depth / 100)
  many <- table[sample(nrow(table), 8e5, replace = TRUE), ]
  fits <- list(
    ellboost(stations ~ lat + long + offset(log(exposure)), table, family = "poisson", rounds = 9),
    ellboost(kind ~ lat + depth, table, rounds = 5),
    ellboost(mag ~ lat + stations, table, family = ell_quantile(c(0.1, 0.9)), rounds = 5)
  )
  for (fit in fits) expect_same_on_gpu(fit, many)
  expect_same_on_gpu(fits[[1]], source_of(cut_rows(table, 300)))
})

test_that("a GPU explains a forest whose edges fill several tables", {
  skip_without_gpu()
  withr::local_seed(4)
  x <- matrix(runif(2e4 * 12), ncol = 12)
  fit <- ellboost(x, rnorm(2e4), rounds = 400, max_depth = 12, learning_rate = 0.5)
  expect_gt(length(fit$forest$left), 3e5)
  expect_same_on_gpu(fit, x[1:40, ])
})

test_that("a GPU takes sparse columns, alone and beside dense ones", {
  skip_without_gpu()
  skip_if_not_installed("Matrix")
  withr::local_seed(5)
  for (density in c(0.01, 0.4)) {
    x <- Matrix::rsparsematrix(3e5, 30, density, dimnames = list(NULL, paste0("x", 1:30)))
    x@x[length(x@x) - 1:1000 * 7] <- NA
    fit <- ellboost(x, rnorm(3e5), rounds = 10)
    expect_same_on_gpu(fit, x, c("response", "leaf", "shap"))
    expect_same_on_gpu(fit, x[1:9, ] * 0)

    expect_same_on_gpu(ellboost(x1 ~ . + cos(x2), x, rounds = 10), x, c("response", "shap"))
  }
})

test_that("models that take turns on a GPU share a little memory, until it is collected", {
  skip_without_gpu()
  held <- function() {
    forget_models()
    gc()
    engine_held_bytes()
  }
  fits <- lapply(1:20, function(rounds) ellboost(mag ~ ., quakes, rounds = rounds))
  before <- held()
  for (fit in c(fits, rev(fits))) {
    expect_same_on_gpu(fit, quakes[1:100, ], c("link", "link", "leaf", "shap", "link"))
    expect_same_on_gpu(fit, quakes[rep(1:1000, 200), ], "link")
  }
  expect_lte(engine_held_bytes() - before, (32 + 24 + 1) * 2^20)
  expect_identical(held(), before)
})

test_that("a GPU is chosen for much work, and sooner for a source that has lasted", {
  forest <- ellboost(mag ~ ., quakes, rounds = 100)$forest
  repays <- function(rows, rows_before = 0, is_started = FALSE, cost = walking_cost(forest)) {
    repays_gpu(cost, rows, rows_before, threads = 2, is_started)
  }
  on_many_threads <- function(cells) repays_gpu(walking_cost(forest), 1e5, 0, 16, TRUE, cells)
  expect_true(on_many_threads(cells = 1e6))
  expect_false(on_many_threads(cells = 1e8))
  expect_false(repays(1, rows_before = 1e12, is_started = TRUE))
  expect_false(repays(1e5))
  expect_true(repays(1e5, is_started = TRUE))
  expect_true(repays(1e5, rows_before = 1e8))
  expect_true(repays(1e8))
  expect_true(repays(1e5, cost = explaining_cost(forest, with_pairs = TRUE)))
})

test_that("a GPU that fails gives way to the CPU, unless it was asked for", {
  for (fault in c("memory", "device")) {
    compute <- function(run) if (run$device == cpu_device) "done" else ell_abort(fault, "No room.")
    expect_identical(or_on_cpu(list(device = 0L), is_auto = TRUE, compute), "done")
    expect_refusal(or_on_cpu(list(device = 0L), is_auto = FALSE, compute), "No room", fault)
  }
})
