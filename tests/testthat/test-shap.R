expect_brute_force <- function(fit, table) {
  expected <- brute_force_shap(fit, table)
  for (type in names(expected)) {
    found <- on_each_instruction_set(predict(fit, table, type, threads = 2))
    expect_equal(as.vector(found[[1]]), as.vector(expected[[type]]), tolerance = 1e-11)
    expect_length(unique(c(found, list(predict(fit, table, type, threads = 1)))), 1)
  }
}

test_that("SHAP values and interactions of random trees equal Shapley's definition", {
  withr::local_seed(1)
  table <- forest_table(45)
  expect_brute_force(random_model(table, c(0, 1, 3, 7, 30), bushy = 1), table)
  expect_brute_force(random_model(table, 40, bushy = 0), table)
  expect_brute_force(random_model(table, c(4, 12), outputs = 3), table)
  expect_brute_force(random_model(table, c(4, 12), outputs = 2, vector_leaves = TRUE), table)
})

test_that("paths of many features are integrated exactly", {
  withr::local_seed(2)
  table <- forest_table(3, numbers = 8)
  expect_brute_force(random_model(table, c(8, 12, 40), bushy = 0), table)
})

test_that("a path with more features than one pass takes is integrated exactly", {
  withr::local_seed(3)
  table <- forest_table(9, numbers = 40)
  fit <- random_model(table, c(60, 150), bushy = 0)
  shap <- predict(fit, table, "shap")
  expect_equal(rowSums(shap), predict(fit, table, "link"), tolerance = 1e-12)
  expect_equal(apply(predict(fit, table, "interaction"), 1:2, sum), shap, tolerance = 1e-12)
})

test_that("values keep their precision at any scale, for each output, and over many trees", {
  withr::local_seed(4)
  table <- forest_table(9)
  fit <- random_model(table, c(4, 12), outputs = 3, vector_leaves = TRUE)
  fit$intercept[] <- 0
  scaled <- fit
  scales <- 2^c(-1000, 0, 1001)
  scaled$forest$value <- fit$forest$value * scales
  expect_identical(
    predict(scaled, table, "interaction"), sweep(predict(fit, table, "interaction"), 4, scales, `*`)
  )

  rounds <- 20000
  halves <- data.frame(x = 0:1, y = c(-1, 1))
  fit <- ellboost(y ~ x, halves, rounds = rounds, learning_rate = 1e-9, lambda = 0, threads = 1)
  expect_equal(predict(fit, halves, "shap")[, "x"], predict(fit, halves), tolerance = 1e-12)
})

test_that("a trained model's values equal the definition, and hand arithmetic", {
  table <- mixed_table(30)[c("number", "text", "grade", "y")]
  fit <- ellboost(y ~ ., table, rounds = 3, control = ell_control(level_penalty = 0))
  expect_brute_force(fit, table)

  both <- expand.grid(a = 0:1, b = 0:1, unused = 1)
  fit <- fit_means(ellboost, y ~ ., transform(both, y = 8 * a * b))
  expected <- cbind(a = c(-1, 1, -3, 3), b = c(-1, -3, 1, 3), unused = 0, "(baseline)" = 2)
  expect_equal(predict(fit, both, "shap"), expected)
  expect_equal(predict(fit, both, "interaction")[, "a", "b"], c(1, -1, -1, 1))
})

test_that("rows sum to the link, with offsets, many outputs and deep trees", {
  table <- transform(quakes, kind = cut(mag, 3), exposure = 1 + depth / 100)
  fits <- list(
    ellboost(stations ~ lat + long + offset(log(exposure)), table, family = "poisson", rounds = 9),
    ellboost(kind ~ . - mag, table, rounds = 5, max_depth = 12, min_child_weight = 0),
    ellboost(mag ~ ., table, family = ell_quantile(c(0.1, 0.9)), rounds = 5),
    ellboost(mag ~ lat + depth, table, rounds = 5, max_leaves = 200, max_depth = Inf),
    ellboost(mag ~ ., table, rounds = 8, control = ell_control(dropout = 0.3))
  )
  for (fit in fits) {
    shap <- predict(fit, table, "shap")
    expect_equal(apply(shap, seq_along(dim(shap))[-2], sum), predict(fit, table, "link"))
    pairs <- predict(fit, table[1:50, ], "interaction")
    expect_equal(apply(pairs, seq_along(dim(pairs))[-3], sum), utils::head(shap, 50))
  }
})

test_that("every input and batching gives the identical values", {
  skip_if_not_installed("Matrix")
  x <- as.matrix(round(iris[1:4] - 3))
  fit <- ellboost(x, iris$Species, rounds = 3)
  for (type in c("shap", "interaction")) {
    expected <- predict(fit, x, type)
    expect_identical(predict(fit, Matrix::Matrix(x, sparse = TRUE), type), expected)
    expect_identical(predict(fit, source_of(cut_rows(as.data.frame(x), 37)), type), expected)
    expect_identical(predict(fit, x[1, , drop = FALSE], type), utils::head(expected, 1))
    expect_identical(predict(fit, x[0, ], type), utils::head(expected, 0))
  }
  names <- list(NULL, c(colnames(x), "(baseline)"), levels(iris$Species))
  expect_identical(dimnames(predict(fit, x, "shap")), names)
  expect_identical(dimnames(predict(fit, x, "interaction")), names[c(1, 2, 2, 3)])
  expect_equal(predict(fit, x, "shap", rounds = 0)[1, , 2], c(0, 0, 0, 0, fit$intercept[2]),
    ignore_attr = TRUE
  )
})

test_that("SHAP values stream beside kept columns", {
  table <- cbind(id = 1:32, mtcars)
  fit <- ellboost(mpg ~ wt + hp, table, rounds = 3)
  pieces <- list()
  predict(
    fit, source_of(cut_rows(table, 10)), "shap",
    keep = "id", each = function(piece) pieces[[length(pieces) + 1]] <<- piece
  )
  expect_identical(as.matrix(do.call(rbind, pieces)), cbind(id = 1:32, predict(fit, table, "shap")))
  expect_refusal(predict(fit, table, "shap", keep = "wt"), "two columns named `wt`")
  expect_refusal(predict(fit, table, "interaction", keep = "id"), "is an array")
})

test_that("what cannot be explained is refused", {
  fit <- ellboost(mpg ~ ., mtcars, rounds = 2)
  fit$forest$cover[2] <- NA
  expect_refusal(predict(fit, mtcars, "shap"), "its covers", "model")

  withr::local_seed(1)
  table <- forest_table(2)
  expect_refusal(predict(random_model(table, 1025, bushy = 0), table, "shap"), "depths", "model")

  skip_if_not_installed("Matrix")
  wide <- Matrix::sparseMatrix(1:4, 1:4, x = 1, dims = c(1e5, 2e4))
  fit <- ellboost(wide[1:4, ], 1:4, rounds = 1)
  expect_refusal(predict(fit, wide, "interaction"), "The result needs 3200", "memory")
})
