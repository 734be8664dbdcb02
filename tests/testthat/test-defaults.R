chosen_fit <- function(..., threads = 2) {
  set.seed(1)
  ellboost(..., threads = threads)
}

# `y` is a sum of effects.
curved <- function(rows = 200) {
  set.seed(rows)
  d <- data.frame(a = runif(rows, -1, 1), b = runif(rows, -1, 1), c = runif(rows, -1, 1))
  d$y <- sin(3 * d$a) + d$b^2 + rnorm(rows, sd = 0.3)
  d
}

# Each class is three clouds of points.
clouds <- function(rows, classes = 8) {
  set.seed(classes)
  centres <- matrix(rnorm(3 * classes * 6), ncol = 6)
  set.seed(rows)
  cloud <- rep_len(seq_len(3 * classes), rows)
  data.frame(centres[cloud, ] + rnorm(rows * 6, sd = 0.3), y = factor(cloud %% classes))
}

rmse_on <- function(fit, d) sqrt(mean((predict(fit, d) - d$y)^2))

tables <- list(
  curved = curved(), iris = transform(iris, y = Species, Species = NULL), clouds = clouds(96)
)
usual_fits <- lapply(tables, function(d) chosen_fit(y ~ ., d))

test_that("the settings that a model reports give that model", {
  for (name in names(tables)) {
    d <- tables[[name]]
    fit <- usual_fits[[name]]
    in_control <- names(fit$settings) %in% names(formals(ell_control))
    control <- do.call(ell_control, fit$settings[in_control])
    again <- do.call(chosen_fit, c(list(y ~ ., d, control = control), fit$settings[!in_control]))
    expect_same_fit(again, fit)
    expect_identical(again$settings, fit$settings)
    expect_null(again[["chosen"]])
    expect_identical(fit$best_round, fit$settings$rounds)
    expect_identical(update(fit, d, rounds = 2)$settings$rounds, fit$settings$rounds + 2L)
  }
})

test_that("a trial is the cross-validation that ell_cv() would make", {
  d <- curved()
  fit <- chosen_fit(y ~ ., d, max_depth = 2, learning_rate = 0.2)
  set.seed(1)
  cv <- ell_cv(
    y ~ ., d,
    rounds = 500, early_stop = 10, max_depth = 2, learning_rate = 0.2, lambda = fit$settings$lambda,
    min_child_weight = fit$settings$min_child_weight, subsample = fit$settings$subsample,
    control = ell_control(colsample_node = fit$settings$colsample_node), threads = 2
  )
  expect_identical(fit$settings$rounds, cv$best_round)
  expect_equal(fit$chosen$trials$value, min(cv$summary$mean))
})

test_that("the choice suits the table", {
  d <- curved()
  fresh <- curved(2000)
  fixed <- chosen_fit(y ~ ., d, rounds = 100)
  sums <- usual_fits$curved
  expect_lt(rmse_on(sums, fresh), rmse_on(fixed, fresh))
  expect_lte(sums$settings$max_depth, 2L)
  product <- chosen_fit(sign(a * b * c) ~ a + b + c, curved(600), max_bin = 16)
  expect_gte(product$settings$max_depth, 4L)
  expect_identical(sums$settings$colsample_node, with(sums$chosen$trials, {
    colsample_node[which.min(value)]
  }))

  d$y <- rnorm(200)
  fresh$y <- rnorm(2000)
  expect_lt(rmse_on(chosen_fit(y ~ ., d), fresh), 1.005 * sqrt(mean((fresh$y - mean(d$y))^2)))
})

test_that("what is given is kept, even at its usual value", {
  given <- list(
    learning_rate = 0.3, max_depth = 6L, lambda = 1, min_child_weight = 1, subsample = 1
  )
  control <- ell_control(colsample_node = 1)
  fit <- do.call(chosen_fit, c(list(Species ~ ., iris, control = control), given))
  expect_identical(fit$settings[names(given)], given)
  expect_identical(fit$settings$colsample_node, 1)
  expect_identical(fit$chosen$settings, "rounds")
  expect_identical(chosen_fit(mpg ~ ., mtcars, colsample = 0.5)$settings$colsample_node, 1)

  plain <- chosen_fit(mpg ~ ., mtcars, rounds = 3)$settings
  usual <- list(learning_rate = 0.1, max_depth = 6L, lambda = 1, subsample = 1, colsample_node = 1)
  expect_identical(plain[names(usual)], usual)
})

test_that("classes share their trees where that does better on new rows", {
  d <- clouds(96)
  fresh <- clouds(800)
  log_loss <- function(fit) -mean(log(predict(fit, fresh)[cbind(1:800, fresh$y)]))
  shared <- usual_fits$clouds
  apart <- chosen_fit(y ~ ., d, control = ell_control(vector_leaves = FALSE))
  expect_true(shared$settings$vector_leaves)
  expect_output(print(shared), "chosen:.*vector_leaves = TRUE")
  expect_false(any(apart$chosen$trials$vector_leaves))
  expect_lt(log_loss(shared), log_loss(apart))

  given <- chosen_fit(y ~ ., clouds(30, 3), lambda = 3, min_child_weight = 0.2, learning_rate = 1)
  trials <- given$chosen$trials
  expect_true(any(trials$vector_leaves))
  expect_true(all(trials$lambda == 3 & trials$min_child_weight == 0.2))
})

test_that("vector leaves are tried only for classes, and only if their histograms are small", {
  d <- clouds(30, classes = 3)
  is_tried <- function(...) any(chosen_fit(..., learning_rate = 1)$chosen$trials$vector_leaves)
  expect_true(is_tried(y ~ ., d))
  expect_false(is_tried(y ~ ., d, max_bin = 65536))
  expect_false(is_tried(cbind(X1, X2) ~ ., d, control = ell_control(monotone = c(X3 = 1))))
  expect_refusal(is_tried(y ~ ., d, control = ell_control(monotone = c(X3 = 1))), "multinomial")
})

test_that("a limit on memory does not change the choice of leaves, or else says how to skip them", {
  binned <- ell_data(y ~ ., clouds(96))
  within <- function(bytes, ...) {
    storage <- ell_storage(host_bytes = bytes)
    chosen_fit(binned, ..., learning_rate = 1, device = "cpu", threads = 1, storage = storage)
  }
  limited <- within(1e6)
  expect_identical(limited$chosen, within(NULL)$chosen)
  expect_lte(limited$usage$peak_host_bytes, 1e6)
  expect_refusal(within(2e5), "`ell_control(vector_leaves = FALSE)` skips it", "memory")
  expect_lte(within(2e5, control = ell_control(vector_leaves = FALSE))$usage$peak_host_bytes, 2e5)
})

expect_one_choice <- function(device, places) {
  d <- mixed_table(150)
  fit <- chosen_fit(y ~ ., d, threads = 1, device = "cpu")
  for (where in places) {
    storage <- ell_storage(where, page_rows = 64)
    source <- source_of(cut_rows(d, 40), FALSE)
    other <- chosen_fit(y ~ ., source, storage = storage, device = device)
    expect_same_fit(other, fit)
    expect_identical(other$chosen, fit$chosen)
  }
}

test_that("the choice follows the seed, and not the threads, storage or source", {
  expect_one_choice("cpu", c("host", "mmap"))
  first <- chosen_fit(mpg ~ ., mtcars)
  expect_false(identical(ellboost(mpg ~ ., mtcars, threads = 2)$forest, first$forest))
})

test_that("a GPU makes the CPU's choice", {
  skip_without_gpu()
  expect_one_choice("cuda", c("device", "host", "mmap"))
})

test_that("more rows need fewer folds", {
  fit <- function(rows) chosen_fit(y ~ ., curved(rows), max_depth = 1, learning_rate = 1)
  expect_identical(fit(100)$chosen$by, "5-fold cross-validation")
  expect_identical(fit(5000)$chosen$by, "3,000 held-out rows in 3 folds")
  expect_identical(fit(15000)$chosen$by, "3,000 held-out rows")
})

test_that("with early stopping the caller's set decides, and is read once", {
  d <- curved()
  valid <- curved(300)
  fit <- chosen_fit(y ~ ., d, valid = source_of(list(valid), FALSE), early_stop = 15)
  expect_identical(fit$chosen$by, "the validation set `valid`")
  expect_identical(fit$best_round, which.min(fit$log$value))
  expect_identical(fit$settings$rounds, fit$best_round + 15L)
  expect_equal(min(fit$log$value), rmse_on(fit, valid))
  expect_equal(fit$intercept, mean(d$y))

  watched <- chosen_fit(y ~ ., d, valid = valid)
  expect_same_fit(watched, usual_fits$curved)
  expect_identical(nrow(watched$log), watched$settings$rounds)
})

test_that("tiny and degenerate tables give a model, quietly", {
  expect_equal(predict(expect_silent(chosen_fit(y ~ ., curved(1))), curved(1)), curved(1)$y)
  for (rows in c(2, 9, 10)) expect_silent(chosen_fit(y ~ a, curved(rows)))
  d <- curved(40)
  expect_equal(predict(chosen_fit(d["a"], rep(3, 40)), d), rep(3, 40))
  for (y in list(1:40 == 7, c("x", rep(c("y", "z"), length.out = 39)), as.character(1:40))) {
    expect_true(all(is.finite(predict(expect_silent(chosen_fit(d["a"], y)), d, type = "link"))))
  }
  expect_silent(chosen_fit(d["a"], c(1, rep(0, 39)), family = "poisson"))
  fit <- chosen_fit(y ~ ., d, weights = rep(1:0, c(3, 37)))
  expect_identical(fit$chosen$by, "the table's size alone")
})

test_that("the scale of the weights does not matter, and offsets count", {
  d <- curved()
  plain <- predict(usual_fits$curved, d)
  for (weight in c(1e-4, 500)) {
    fit <- chosen_fit(y ~ ., d, weights = rep(weight, 200))
    expect_equal(predict(fit, d), plain, tolerance = 0.05)
  }
  fit <- chosen_fit(I(y + 9 * c) ~ a + b + c + offset(9 * c), d)
  expect_equal(predict(fit, d), plain + 9 * d$c, tolerance = 0.05)
})

test_that("groups are held out whole", {
  set.seed(2)
  id <- rep(1:40, each = 8)
  d <- data.frame(x = runif(40)[id], y = rnorm(40)[id])
  expect_lt(min(chosen_fit(y ~ x, d, max_depth = 6)$chosen$trials$value), 0.3)
  expect_gt(min(chosen_fit(y ~ x, d, group = id, max_depth = 6)$chosen$trials$value), 0.7)
})

test_that("each family is judged by its own metric, in its direction", {
  d <- curved(120)
  families <- list(
    "poisson", "gamma", ell_tweedie(1.5), "absolute", "huber", ell_quantile(c(0.2, 0.8)),
    ell_expectile(0.7)
  )
  shallow <- function(formula, ...) chosen_fit(formula, d, max_depth = 2, ...)
  fits <- lapply(families, function(family) shallow(exp(y) ~ ., family = family))
  fits$labels <- shallow(cbind(y > 0, y > 1) ~ .)
  fits$rank <- shallow(I(floor(pmax(y + 1, 0))) ~ ., family = "rank", group = rep(1:15, 8))
  skip_if_not_installed("survival")
  for (family in c("cox", "aft")) {
    fits[[family]] <- shallow(survival::Surv(exp(y), c < 0.7) ~ a + b, family = family)
  }
  for (fit in fits) {
    expect_identical(fit$chosen$by, "5-fold cross-validation")
    expect_gt(abs(cor(as.matrix(predict(fit, d, type = "link"))[, 1], d$y)), 0.7)
  }
})

test_that("a loss written in R is judged by its derivatives", {
  d <- curved()
  squares <- ell_loss(function(y, link) list(gradient = link - d$y, hessian = 1))
  fit <- function(family) {
    chosen_fit(
      y ~ ., d,
      family = family, max_depth = 2, learning_rate = 0.3, lambda = 1, min_child_weight = 1
    )
  }
  expect_equal(fit(squares)$settings$rounds, fit("gaussian")$settings$rounds, tolerance = 0.2)
  expect_refusal(fit(ell_loss(function(y, link) stop("broken"))), "broken")
  calls <- 0
  once <- function(y, link) {
    if ((calls <<- calls + 1) == 30) stop("once")
    list(gradient = link - y, hessian = 1)
  }
  expect_refusal(fit(ell_loss(once)), "once")
})

test_that("schedules, dropout and forests keep their meaning", {
  d <- curved(100)
  rates <- seq(0.3, 0.01, length.out = 30)
  for (schedule in list(rates, function(round) c(rates, 0)[min(round, 31)])) {
    settings <- chosen_fit(y ~ ., d, learning_rate = schedule)$settings
    expect_identical(settings$learning_rate, rates[seq_len(settings$rounds)])
  }
  for (control in list(ell_control(dropout = 0.1), ell_control(parallel_trees = 5))) {
    expect_lt(rmse_on(chosen_fit(y ~ ., d, control = control), curved(500)), 0.5)
  }
})

test_that("callbacks and checkpoints see only the final fit, which resumes", {
  d <- curved()
  whole <- usual_fits$curved
  path <- withr::local_tempfile()
  seen <- integer()
  halt <- function(state) if (length(seen <<- c(seen, state$round)) == 12L) stop("halted")
  control <- ell_control(callbacks = halt, checkpoint = path, checkpoint_every = 5)
  expect_error(chosen_fit(y ~ ., d, control = control), "halted")
  expect_same_fit(ellboost(y ~ ., d, control = control, threads = 2), whole)
  expect_identical(seen, c(1:12, 11:whole$settings$rounds))
})

test_that("print() says what was chosen, and how", {
  fit <- chosen_fit(mpg ~ ., mtcars, max_depth = 2, subsample = 1)
  lines <- capture.output(print(fit))
  chosen <- grep("chosen:", lines, value = TRUE)
  expect_match(chosen, paste0("rounds = ", fit$settings$rounds, ", learning_rate = "))
  expect_false(grepl("max_depth|subsample", chosen))
  expect_match(lines, "chosen by: +5-fold cross-validation", all = FALSE)
})

test_that("the trials count against `host_bytes`, which does not change the choice", {
  table <- data.frame(x = rep(1:20, 1000), y = sin(1:20000))
  within <- function(...) {
    withr::with_seed(1, ellboost(y ~ x, table, device = "cpu", storage = ell_storage(...)))
  }
  limited <- within(host_bytes = 3e6)
  expect_identical(limited$forest, within()$forest)
  expect_lte(limited$usage$peak_host_bytes, 3e6 - 50 * 20000)
  expect_refusal(within(host_bytes = 1e4), "half of `host_bytes` is kept", "memory")
  binned <- ell_data(y ~ x, table, storage = ell_storage("mmap"))
  tight <- ell_storage(host_bytes = 1.9e6)
  expect_refusal(ellboost(binned, storage = tight), "needs about 2000000", "memory")
})

test_that("a rare event is learned, whatever the family", {
  set.seed(1)
  rare <- data.frame(flag = rep(0:1, c(4975, 25)), noise = runif(5000))
  flagged <- rare[rare$flag == 1, ]
  logistic <- function(y, link) list(gradient = plogis(link) - y, hessian = dlogis(link))
  for (family in list("binomial", "poisson", ell_loss(logistic, "logit"))) {
    expect_gt(min(predict(chosen_fit(rare, rare$flag, family = family), flagged)), 0.8)
  }
  labels <- cbind(rare = rare$flag == 1, common = rare$noise > 0.5, never = FALSE)
  fit <- chosen_fit(rare, labels)
  expect_gt(min(predict(fit, flagged)[, "rare"]), 0.8)
  expect_equal(fit$settings$min_child_weight, 10 * 0.005)
})
