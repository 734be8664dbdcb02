shop <- shop_table()
fit <- ellboost(y ~ log(price) + town + day, shop, rounds = 5)

test_that("SHAP values come beside the features that they are of", {
  part <- shapviz_parts(fit, shop, interactions = TRUE)[[1L]]
  expect_identical(part$shap, predict(fit, shop, "shap")[, 1:3])
  expect_equal(part$baseline + rowSums(part$shap), predict(fit, shop, "link"))
  expect_equal(rowSums(part$pairs, dims = 2L), part$shap)
  expect_identical(as.list(part$table), list(
    "log(price)" = log(shop$price), town = factor(shop$town), day = shop$day
  ))

  part <- shapviz_parts(fit, shop[1, ], data.frame(day = "Monday"), interactions = TRUE)[[1L]]
  expect_identical(part$table$day, "Monday")
  expect_identical(dim(part$pairs), c(1L, 3L, 3L))
  expect_error(shapviz_parts(fit, shop, shop[1:2, ]), "`X`", class = "ellboost_error")
})

test_that("an offset is a feature, so that rows sum to the link", {
  data <- cbind(warpbreaks, hours = 55:2)
  fit <- ellboost(breaks ~ wool + offset(log(hours)), data, family = "poisson", rounds = 3)
  part <- shapviz_parts(fit, data, interactions = TRUE)[[1L]]
  expect_equal(part$shap[, "(offset)"], log(data$hours))
  expect_equal(part$baseline + rowSums(part$shap), predict(fit, data, "link"))
  expect_equal(rowSums(part$pairs, dims = 2L), part$shap)
})

test_that("several outputs are explained one by one, from a sparse matrix too", {
  x <- Matrix::Matrix(as.matrix(iris[1:4]), sparse = TRUE)
  fit <- ellboost(x, iris$Species, rounds = 3)
  parts <- shapviz_parts(fit, x, interactions = TRUE)
  sums <- sapply(parts, function(part) part$baseline + rowSums(part$pairs))
  expect_equal(sums, predict(fit, x, "link"))
  expect_identical(shapviz_parts(fit, x, output = "virginica", interactions = TRUE), parts[3L])
  expect_identical(parts$setosa$table, iris[1:4])
})

test_that("shapviz's own generic takes a model", {
  skip_if_not_installed("shapviz")
  explained <- shapviz::shapviz(fit, X_pred = shop, interactions = TRUE)
  expect_identical(explained$S, predict(fit, shop, "shap")[, 1:3])
  expect_equal(rowSums(explained$S_inter, dims = 2L), explained$S)
  several <- shapviz::shapviz(ellboost(Species ~ ., iris, rounds = 1), X_pred = iris)
  expect_s3_class(several, "mshapviz")
  expect_named(several, levels(iris$Species))
})
