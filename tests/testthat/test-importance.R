test_that("gain, cover and count are those of a tree worked by hand", {
  data <- data.frame(idle = 1, b = rep(0:1, 50), a = rep(0:1, each = 50))
  data$y <- 10 * data$a + 2 * data$b
  fit <- ellboost(y ~ ., data, rounds = 1, learning_rate = 1, lambda = 0)
  # A split's gain is the fall in the sum of squares, and each row lies half an effect off the mean.
  expect_equal(ell_importance(fit, data), data.table::data.table(
    feature = c("a", "b", "idle"), gain = c(2500, 100, 0), cover = c(100, 100, 0),
    count = c(1L, 2L, 0L), shap = c(5, 1, 0)
  ))
  expect_named(ell_importance(fit), c("feature", "gain", "cover", "count"))
})

test_that("importance stops at the best round, and can be of some outputs", {
  withr::local_seed(1)
  fit <- ellboost(Species ~ ., iris, rounds = 99, learning_rate = 1, valid = 0.3, early_stop = 3)
  nodes <- subset(ell_trees(fit), round <= fit$best_round & output == 3)
  table <- ell_importance(fit, iris, output = "virginica")
  expect_lt(fit$best_round, fit$settings$rounds)
  expect_equal(table$gain, unname(sapply(table$feature, function(name) {
    sum(nodes$gain[nodes$feature %in% name])
  })))
  expect_equal(table$shap, unname(colMeans(abs(predict(fit, iris, "shap")[, table$feature, 3]))))
  expect_identical(ell_importance(fit, iris, output = 3), table)
  expect_error(ell_importance(fit, output = "rose"), "`output`", class = "ellboost_error")
})

test_that("SHAP importance is the same from a table, its slices and a source", {
  shop <- shop_table()
  fit <- ellboost(y ~ ., shop, offset = seq_len(300) / 100, rounds = 5)
  whole <- ell_importance(fit, shop, offset = 0)
  expect_equal(ell_importance(fit, in_slices(shop, 70), offset = 0), whole)
  expect_equal(ell_importance(fit, shop_batches(shop, rep(1:2, c(299, 1))), offset = 0), whole)
  expect_error(ell_importance(fit, shop[0, ]), "no rows", class = "ellboost_error")
  expect_error(ell_importance(fit, offset = 0), "`offset`", class = "ellboost_error")
  expect_error(ell_importance(fit, output = 1), "only one", class = "ellboost_error")
})

test_that("a summary prints the trees' sizes, the validation and the leading features", {
  data <- data.frame(idle = 1, b = rep(0:1, 50), a = rep(0:1, each = 50))
  data$y <- 10 * data$a + 2 * data$b
  fit <- ellboost(y ~ ., data, rounds = 1, learning_rate = 0.5, lambda = 0, valid = data)
  expect_identical(utils::capture.output(summary(fit, data))[-(1:3)], c(
    "  in use:   1 tree on 2 features; leaves 4, depth 2",
    "",
    "Validation at round 1",
    "  set    metric   value",
    "  valid  rmse    2.5495",
    "",
    "Importance",
    "  feature   gain  cover  count  shap",
    "  a        96.2%  50.0%      1   2.5",
    "  b         3.8%  50.0%      2   0.5"
  ))
  flat <- summary(ellboost(y ~ idle, data, rounds = 2))
  expect_identical(utils::tail(utils::capture.output(flat), 1), paste(
    "  in use:   2 trees on 0 features; leaves 1, depth 0"
  ))
})
