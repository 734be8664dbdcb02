# In `two_groups()`, each side has a gradient sum of 250 and a Hessian sum of 50 about the mean, 5.
predict_groups <- function(...) {
  settings <- utils::modifyList(list(rounds = 1, learning_rate = 1, lambda = 0), list(...))
  predict(do.call(ellboost, c(list(y ~ x, two_groups()), settings)), data.frame(x = 1:2))
}

test_that("each setting has its documented effect", {
  expect_close(predict_groups(learning_rate = 0.5), c(2.5, 7.5))
  expect_close(predict_groups(learning_rate = 0.5, rounds = 2), c(1.25, 8.75))
  expect_close(predict_groups(lambda = 75), 5 + c(-250, 250) / 125)
  expect_close(predict_groups(alpha = 100), 5 + c(-150, 150) / 50)
  expect_close(predict_groups(min_gain = 2499), c(0, 10))
  expect_close(predict_groups(min_gain = 2501), c(5, 5))
  expect_close(predict_groups(min_child_weight = 50), c(0, 10))
  expect_warning(expect_close(predict_groups(min_child_weight = 51), c(5, 5)), "min_child_weight")
  expect_close(predict_groups(max_bin = 3), c(0, 10))
  expect_close(predict_groups(max_bin = 2), c(5, 5))

  line <- data.frame(x = 1:64, y = 1:64)
  for (depth in 1:3) {
    fit <- fit_means(ellboost, y ~ x, line, max_depth = depth)
    expect_length(unique(predict(fit, line)), 2^depth)
  }
})

test_that("every argument, changed alone, changes the model or is refused", {
  table <- mixed_table(600)
  x <- cbind(table[names(table) != "y"], band = as.character(round(2 * table$y)))
  usual <- list(x, y = exp(table$y / 9), rounds = 4)
  changes <- list(
    y = table$y, family = "poisson", weights = table$count, offset = table$count,
    group = table$count, rounds = 5, learning_rate = 0.2, max_depth = 2, max_leaves = 3,
    lambda = 9, alpha = 1, min_gain = 1, min_child_weight = 50, subsample = 0.5, colsample = 0.5,
    valid = 0.5, metric = "mae", early_stop = 1, max_bin = 4, level_smoothing = 1000,
    level_penalty = 1000, sampling = "gradient", colsample_level = 0.5, colsample_node = 0.5,
    column_weights = c(band = 0), vector_leaves = TRUE, max_step = 0.01, monotone = c(day = -1),
    interactions = list(c("count", "day")), dropout = 1, parallel_trees = 2,
    callbacks = function(state) "stop", checkpoint_every = 2
  )
  never_in_the_model <- c("device", "threads", "storage", "comm", "checkpoint")
  expect_setequal(
    c(names(changes), never_in_the_model, "x", "control", "..."),
    c(names(formals(ellboost.data.frame)), control_names)
  )
  forest <- function(change) {
    withr::local_seed(1)
    is_control <- any(names(change) %in% control_names)
    if (is_control) change <- list(control = do.call(ell_control, change))
    do.call(ellboost, replace(usual, names(change), change))$forest
  }
  refused <- c(
    "group", "metric", "early_stop", "sampling", "vector_leaves", "parallel_trees",
    "checkpoint_every"
  )
  expected <- forest(list())
  for (name in names(changes)) {
    if (name %in% refused) {
      expect_refusal(forest(changes[name]), name)
    } else {
      expect_false(isTRUE(all.equal(forest(changes[name]), expected)), info = name)
    }
  }
})

test_that("`level_smoothing` keeps a rare level from a child of its own", {
  rows <- c(20, 20, 1)
  table <- data.frame(x = rep(c("a", "b", "rare"), rows), y = rep(c(0, 5, 30), rows))
  means <- function(...) {
    fit <- fit_means(ellboost, y ~ x, table, max_depth = 1, control = ell_control(...))
    predict(fit, table[c(1, 21, 41), ])
  }
  expect_close(means(level_smoothing = 0), c(2.5, 2.5, 30))
  expect_close(means(level_smoothing = 1000), c(0, 130 / 21, 130 / 21))
})

test_that("`level_penalty` keeps a factor of noise from beating a real signal", {
  withr::local_seed(3)
  table <- data.frame(id = factor(sample(60, 200, replace = TRUE)), x = runif(200))
  table$y <- table$x + rnorm(200)
  root <- function(...) {
    ell_trees(ellboost(y ~ ., table, control = ell_control(...), rounds = 100))$feature[1]
  }
  expect_identical(root(level_penalty = 0), "id")
  expect_identical(root(level_penalty = 10), "x")
})

test_that("with `rounds`, the defaults are as documented", {
  fit <- ellboost(y ~ x, two_groups(), rounds = 100)
  expect_identical(fit$best_round, 100L)
  expect_identical(fit$settings, list(
    rounds = 100L, learning_rate = 0.1, max_depth = 6L, max_leaves = Inf, lambda = 1, alpha = 0,
    min_gain = 0, min_child_weight = 1, subsample = 1, colsample = 1, level_smoothing = 10,
    level_penalty = 1, sampling = "uniform", colsample_level = 1, colsample_node = 1,
    column_weights = NULL, vector_leaves = FALSE, max_step = NULL, monotone = NULL,
    interactions = NULL, dropout = 0, parallel_trees = 1L, max_bin = 256L
  ))
})

test_that("a bad setting is refused before any data is read", {
  unread <- ell_batches(function() stop("was read"))
  bad <- list(
    rounds = list(0, 1.5, NA, 1:2, "10", 2^31), learning_rate = list(0, -1, Inf),
    max_depth = list(0, 1025, Inf, NULL), lambda = list(-1, NaN), alpha = list(-1, TRUE),
    min_gain = list(-1), min_child_weight = list(-1), max_bin = list(1, 65537),
    threads = list(0, NA),
    device = list("gpu", "cuda:x", 0, NA_character_), storage = list("host"), family = list(1),
    control = list(list(level_penalty = 0)), max_leaves = list(1, 2.5, -Inf, NA, NULL),
    subsample = list(0, 1.1, NA), colsample = list(0, 2, "1")
  )
  for (name in names(bad)) {
    for (value in bad[[name]]) {
      arguments <- c(list(y ~ x, unread), stats::setNames(list(value), name))
      expect_refusal(do.call(ellboost, arguments), paste0("`", name, "` must be"))
    }
  }
  expect_refusal(ell_control(level_smoothing = -1), "`level_smoothing` must be")
  expect_refusal(ell_control(level_penalty = NA), "`level_penalty` must be")
  expect_refusal(ell_storage("disk"), "`where` must be")
  expect_refusal(ell_storage(dir = tempfile()), "`dir` must be")
  expect_refusal(ell_storage(page_rows = 0), "`page_rows` must be")
})

test_that("an unknown or unused argument is an error that names it", {
  table <- two_groups()
  expect_refusal_on_routes(table, "argument: `nrounds`, `round`", nrounds = 5, round = 5)
  expect_refusal(ellboost(y ~ x, table, subset = x > 1), "`subset`")
  expect_refusal(ellboost(y ~ x, table, "gaussian"), "1 unnamed argument")
  expect_refusal(ellboost(y ~ x, table, y = 1), "Unused argument: `y`")
  expect_refusal(ellboost(table["x"], table$y, data = table), "`data`")
  expect_refusal(ell_data(y ~ x, table, rounds = 1), "`rounds`")
  expect_refusal(predict(ellboost(y ~ x, table), new_data = table), "`new_data`")
  expect_refusal(ell_control(depth = 1), "`depth`")
  expect_refusal(ell_storage(size = 1), "`size`")
  expect_refusal(ell_batches(identity, rewind = identity), "`rewind`")

  binned <- ell_data(y ~ x, table)
  for (name in c("y", "weights", "offset", "max_bin")) {
    arguments <- c(list(binned), stats::setNames(list(1), name))
    expect_refusal(do.call(ellboost, arguments), paste0("Unused argument: `", name, "`"))
  }
  for (storage in list(ell_storage("mmap"), ell_storage(page_rows = 5))) {
    expect_refusal(ellboost(binned, storage = storage), "`storage` can set only")
  }
  expect_refusal(ell_storage(host_bytes = -1), "`host_bytes`")
  expect_refusal(ell_storage(device_bytes = "2GB"), "`device_bytes`")
})

test_that("an input of another kind is refused, with the classes of the package's errors", {
  error <- expect_refusal(ellboost(1:3, 1:3), "`x` must be a formula, a data frame")
  expect_identical(class(error), c("ellboost_error_input", "ellboost_error", "error", "condition"))
  expect_refusal(ell_data("y ~ x"), "`x` must be a formula")
  expect_refusal(ellboost(), "Give a formula")
})

test_that("a setting of ell_control() that is given to ellboost() is sent there", {
  advice <- "`vector_leaves`. Give it in `control = ell_control()`."
  expect_refusal_on_routes(two_groups(), advice, vector_leaves = TRUE)
})
