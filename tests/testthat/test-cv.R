seeded_cv <- function(...) {
  withr::local_seed(3)
  ell_cv(..., threads = 2)
}

results_of <- function(cv) cv[c("log", "summary", "best_round", "fold", "predictions")]

rows_of <- function(x, rows) if (is.null(dim(x))) x[rows] else x[rows, , drop = FALSE]

# Pages in a file make the folds take turns.
in_turns <- ell_storage("mmap", page_rows = 333)

test_that("each fold predicts as a fit on the other rows with the same bins does", {
  d <- transform(quakes, zone = cut(depth, 3), deep = depth > 300)
  squares <- ell_loss(function(y, link) list(gradient = link - y, hessian = 1))
  cases <- list(
    list(mag ~ . + offset(lat / 50)),
    list(deep ~ lat + long),
    list(zone ~ lat + long),
    list(factor(zone, c("none", rev(levels(zone)))) ~ lat + long),
    list(cbind(mag, lat) ~ long + stations, control = ell_control(vector_leaves = TRUE)),
    list(stations ~ mag + zone, family = "poisson"),
    list(mag ~ ., family = squares, metric = "rmse")
  )
  for (case in cases) {
    formula <- case[[1]]
    binned <- ell_data(formula, d, weights = stations / 30)
    settings <- c(case[-1], learning_rate = 0.9)
    cv <- do.call(seeded_cv, c(list(binned, folds = 3, rounds = 8), settings))
    settings$metric <- NULL
    for (k in 1:3) {
      rest <- ell_data(formula, d[cv$fold != k, ], weights = stations / 30, ref = binned)
      fit <- do.call(ellboost, c(list(rest, rounds = cv$best_round), settings))
      expect_identical(rows_of(cv$predictions, cv$fold == k), predict(fit, d[cv$fold == k, ]))
    }
  }
})

test_that("given folds may be any whole numbers", {
  cv_with <- function(names) seeded_cv(mag ~ ., quakes, rounds = 2, folds = rep_len(names, 1000))
  expected <- cv_with(c(2L, 1L, 3L))$predictions
  for (names in list(c(1L, 0L, 2L), c(3L, 1L, 4L), c(1L, -5L, 2L), c(2L, 1L, 2000000000L))) {
    cv <- cv_with(names)
    expect_identical(cv$predictions, expected)
    expect_identical(unique(cv$log$fold), sort(names))
  }
})

test_that("the log, its summary and the best round agree with the predictions", {
  worst <- ell_metric("worst", function(y, prediction, weights) max(abs(y - prediction)))
  given <- rep(c("b", "a", "c"), length.out = 1000)
  cv <- seeded_cv(
    mag ~ ., quakes,
    folds = given, rounds = 20, learning_rate = 0.6, metric = list("rmse", worst)
  )
  expect_identical(cv$fold, given)
  expect_s3_class(cv$log, "data.table")
  log <- as.data.frame(cv$log)
  errors <- split(cv$predictions - quakes$mag, given)
  at_best <- log[log$round == cv$best_round, ]
  expect_identical(at_best$fold, rep(c("a", "b", "c"), each = 2))
  expect_equal(at_best$value, c(sapply(errors, function(e) c(sqrt(mean(e^2)), max(abs(e))))))
  expect_equal(cv$summary$mean, c(tapply(log$value, log[c("metric", "round")], mean)))
  expect_equal(cv$summary$sd, c(tapply(log$value, log[c("metric", "round")], sd)))
  expect_identical(cv$best_round, which.min(cv$summary$mean[cv$summary$metric == "rmse"]))
  expect_lt(cv$best_round, 20)
  expect_output(print(cv), "3 folds of 1,000 rows.*best round.*worst")
})

test_that("early stopping follows the mean, in either direction", {
  cv <- function(...) seeded_cv(mag ~ ., quakes, learning_rate = 0.3, ...)
  stopped <- cv(early_stop = 4, metric = "rmse")
  expect_identical(max(stopped$log$round), stopped$best_round + 4L)
  at_once <- cv(rounds = stopped$best_round + 4, metric = "rmse")
  expect_identical(results_of(at_once), results_of(stopped))
  nearness <- ell_metric("near", function(y, p, w) -sqrt(mean((y - p)^2)), maximize = TRUE)
  expect_identical(cv(early_stop = 4, metric = nearness)$predictions, stopped$predictions)
})

test_that("callbacks see every round and each fold's model, and can stop", {
  for (storage in list(ell_storage(), in_turns)) {
    for (dropout in c(0, 0.3)) {
      logs <- list()
      models <- NULL
      watch <- function(state) {
        logs[[state$round]] <<- state$log
        models <<- state$model()
        if (state$round == 4) "stop"
      }
      control <- ell_control(callbacks = watch, dropout = dropout)
      cv <- seeded_cv(mag ~ ., quakes, folds = 2, rounds = 50, control = control, storage = storage)
      expect_identical(Reduce(join_logs, logs), cv$log)
      expect_identical(cv$best_round, 4L)
      expect_identical(predict(models[[2]], quakes[cv$fold == 2, ]), cv$predictions[cv$fold == 2])
    }
  }
})

sampled_cv <- function(data, device = "cpu", ...) {
  do.call(seeded_cv, list(
    mag ~ ., data,
    folds = 3, group = quote(stations), learning_rate = 0.3, subsample = 0.8, max_depth = 3,
    early_stop = 3, device = device, ...
  ))
}

test_that("sources, pages and taking turns change no result", {
  together <- sampled_cv(quakes)
  apart <- sampled_cv(quakes, storage = in_turns)
  expect_identical(c(together$usage$side_by_side, apart$usage$side_by_side), c(TRUE, FALSE))
  expect_identical(results_of(apart), results_of(together))
  pieces <- split(quakes, seq_len(1000) %/% 130)
  done <- 0
  once <- ell_batches(function() if (done < length(pieces)) pieces[[done <<- done + 1]])
  expect_identical(results_of(sampled_cv(once)), results_of(together))

  by_formula <- results_of(seeded_cv(data = quakes, formula = mag ~ ., rounds = 3))
  expect_identical(results_of(seeded_cv(quakes[-4], quakes$mag, rounds = 3)), by_formula)
  expect_false(identical(ell_cv(mag ~ ., quakes, rounds = 1)$fold, by_formula$fold))
})

large_cv <- function(rows, ...) {
  withr::local_seed(1)
  x <- matrix(runif(rows * 8), ncol = 8)
  seeded_cv(x, x[, 1] + rnorm(rows), rounds = 3, early_stop = 1, max_depth = 2, ...)
}

test_that("the limit on memory holds", {
  free <- large_cv(1e5, device = "cpu")
  for (limit in free$usage$peak_host_bytes * c(0.3, 0.7, 3)) {
    cv <- large_cv(1e5, device = "cpu", storage = ell_storage(host_bytes = limit))
    expect_lte(cv$usage$peak_host_bytes, limit)
    expect_identical(cv$usage$side_by_side, limit > free$usage$peak_host_bytes)
    expect_identical(results_of(cv), results_of(free))
  }
})

test_that("a GPU gives the CPU's results, from any pages and within a limit", {
  skip_without_gpu()
  expected <- results_of(sampled_cv(quakes))
  for (where in c("device", "host", "mmap")) {
    cv <- sampled_cv(quakes, "cuda", storage = ell_storage(where, page_rows = 333))
    expect_identical(results_of(cv), expected)
  }
  cv <- large_cv(2e4, device = "cuda", storage = ell_storage(device_bytes = 2.4e7))
  expect_lte(cv$usage$peak_device_bytes, 2.4e7)
  expect_identical(results_of(cv), results_of(large_cv(2e4, device = "cpu")))
})

test_that("folds that cannot work are refused", {
  refused <- function(text, ...) {
    expect_error(ell_cv(mpg ~ ., mtcars, rounds = 2, ...), text, class = "ellboost_error_input")
  }
  for (folds in list(1, 2.5, NA, "a", list(1, 2), NULL)) refused("`folds` must be", folds = folds)
  refused("33 folds from 32 rows", folds = 33)
  refused("5 folds from 3 groups", group = cyl)
  refused("`folds` has 3 values", folds = 1:3)
  refused("`folds` is missing in row 2", folds = c(1, NA, rep(1:2, 15)))
  refused("Fold 7 leaves no rows to train on", folds = rep(7, 32))
  refused("Fold 1 leaves no rows with a weight", folds = mtcars$am, weights = am)
  refused("Fold 4 has no rows with a weight", folds = mtcars$cyl, weights = cyl - 4)
  refused("must keep each `group` whole", folds = mtcars$am, group = cyl)
  refused("`stratify` must be", stratify = "cyl")
  refused("Unused argument: `stratify`", folds = mtcars$am, stratify = TRUE)
  refused("Unused argument: `valid`", valid = 0.2)
  refused("`checkpoint`", control = ell_control(checkpoint = tempfile()))
  refused("Unknown or unused argument: `nfold`", nfold = 3)
  expect_error(ell_cv(), "Give a formula", class = "ellboost_error_input")
})
