# Fits in which the trainer hands the grower its gradients: schedules, dropout, forests, and losses
# written in R. And callbacks.

squared <- ell_loss(function(y, link) list(gradient = link - y, hessian = 1))

test_that("a schedule shrinks each round by its own rate", {
  rates <- c(0.5, 0.2, 0.25)
  fit <- ellboost(y ~ x, two_groups(), rounds = 3, learning_rate = rates, lambda = 0)
  expect_close(range(predict(fit, two_groups())), 5 + c(-5, 5) * (1 - prod(1 - rates)))
  expect_output(print(fit), "learning rate 0.5 to 0.25")
  expect_refusal(ellboost(y ~ x, two_groups(), rounds = 2, learning_rate = rates), "each round")
  falling <- function(i) 5 - i
  expect_refusal(ellboost(y ~ x, two_groups(), rounds = 100, learning_rate = falling), "above 0")
})

expect_steering_alike <- function(device, ...) {
  shapes <- make_shapes(900)
  for (name in c("outcomes", "vector_classes", "rows", "rows_by_gradient", "leaves_by_class")) {
    fit <- function(...) withr::with_seed(1, do.call(ellboost, c(shapes[[name]], list(...))))
    steered <- fit(rounds = 3, learning_rate = c(0.3, 0.3, 0.1), device = device, ...)
    plain <- fit(rounds = 2, learning_rate = 0.3, device = "cpu")
    expect_true(identical(first_rounds(steered, 2L)$forest, plain$forest), label = name)
  }
}

test_that("steered rounds are the grower's own, bit for bit", {
  expect_steering_alike("cpu", storage = ell_storage("mmap", page_rows = 400))
})

test_that("steered rounds on a GPU are the CPU's own", {
  skip_without_gpu()
  for (where in c("device", "host", "mmap")) {
    expect_steering_alike("cuda", storage = ell_storage(where, page_rows = 400))
  }
  on <- function(device) ellboost(mag ~ ., quakes, family = squared, rounds = 3, device = device)
  expect_identical(on("cuda")$forest, on("cpu")$forest)
})

test_that("dropout of every round rescales as by hand", {
  every <- ell_control(dropout = 1)
  fit <- ellboost(y ~ x, two_groups(), rounds = 3, learning_rate = 0.5, lambda = 0, control = every)
  steps <- 2.5
  for (k in 1:2) steps <- c(steps * k, 2.5) / (k + 0.5)
  nodes <- ell_trees(fit)
  expect_close(nodes$value[nodes$node == 3], steps)
  expect_refusal(predict(fit, two_groups(), rounds = 2), "`dropout`")
  expect_refusal(ellboost(mag ~ ., quakes, valid = 0.2, early_stop = 2, control = every), "dropout")
})

test_that("dropout leaves out its share of the rounds, and validation follows the rescaling", {
  withr::local_seed(1)
  values <- list()
  note <- function(state) {
    forest <- state$model()$forest
    values[[state$round]] <<- forest$value[forest$tree_start[seq_len(state$round)] + 2]
  }
  control <- ell_control(dropout = 0.3, callbacks = note)
  fit <- ellboost(mag ~ ., quakes, rounds = 60, valid = quakes, metric = "rmse", control = control)
  is_rescaled <- unlist(Map(function(old, new) old != head(new, -1), values[-60], values[-1]))
  expect_equal(mean(is_rescaled), 0.3, tolerance = 0.1)
  errors <- predict(fit, quakes) - quakes$mag
  expect_equal(fit$log$value[60], sqrt(mean(errors^2)), tolerance = 1e-13)
})

test_that("a forest is the mean of trees on different samples", {
  withr::local_seed(1)
  forest <- ell_control(parallel_trees = 20)
  fit <- fit_means(ellboost, y ~ x, two_groups(), subsample = 0.5, control = forest)
  expect_close(predict(fit, two_groups()), two_groups()$y)
  nodes <- ell_trees(fit)
  expect_identical(unique(nodes$round), 1L)
  expect_close(nodes$value[nodes$node == 3], rep(5 / 20, 20))
  expect_gt(length(unique(nodes$cover[nodes$node == 1])), 5)
  expect_refusal(
    ellboost(y ~ x, two_groups(), rounds = 100, control = forest),
    "would all be alike"
  )
})

test_that("a loss in R gives the model of the family that it imitates", {
  logistic <- ell_loss(function(y, z) list(gradient = plogis(z) - y, hessian = dlogis(z)), "logit")
  fit <- function(formula, family) {
    ellboost(formula, quakes, family = family, weights = stations, rounds = 5, max_depth = 2)
  }
  plain <- mag ~ lat + long + offset(depth / 1e3)
  expected <- predict(fit(plain, NULL), quakes)
  expect_equal(predict(fit(plain, squared), quakes), expected, tolerance = 1e-6)
  event <- I(mag > 5) ~ lat + long + depth
  written <- fit(event, logistic)
  expect_equal(predict(written, quakes), predict(fit(event, NULL), quakes), tolerance = 1e-6)
  expect_false(any(rapply(unclass(written), is.function, how = "unlist")))

  expect_refusal(update(written, quakes, rounds = 1), "`ell_loss()`")
  again <- update(first_rounds(written, 2L), quakes, rounds = 3, family = logistic)
  expect_identical(again$forest, written$forest)
})

test_that("the intercept of a loss in R takes few calls, and is found with a rough Hessian too", {
  intercept_of <- function(y, gradient, hessian, ...) {
    calls <- 0
    loss <- ell_loss(..., derivatives = function(y, link) {
      calls <<- calls + 1
      list(gradient = gradient(link) - y, hessian = hessian(link))
    })
    c(ellboost(quakes[1:2], y, family = loss, rounds = 1)$intercept, calls = calls - 1)
  }
  deep <- quakes$depth > 300
  found <- cbind(
    intercept_of(quakes$depth, identity, function(link) 1), intercept_of(+deep, plogis, dlogis),
    intercept_of(+deep, plogis, function(link) 1), intercept_of(quakes$depth * 9, exp, exp)
  )
  expected <- c(mean(quakes$depth), rep(qlogis(mean(deep)), 2), log(mean(quakes$depth * 9)))
  expect_equal(found[1, ], expected, tolerance = 1e-8)
  expect_lte(max(found["calls", 1:2]), 3)
  expect_equal(intercept_of(+deep, plogis, dlogis, "logit"), c(expected[2], calls = 1))
  expect_equal(intercept_of(quakes$depth * 9, exp, exp, "log"), c(expected[4], calls = 1))
})

test_that("the intercept of a loss in R is not sought where it is flat or overflows", {
  intercept_of <- function(y, f) {
    ellboost(quakes[1:2], y, family = ell_loss(f), rounds = 1)$intercept
  }
  biweight <- function(y, link) {
    u <- pmin(((link - y) / 4.685)^2, 1)
    list(gradient = (link - y) * (1 - u)^2, hessian = pmax((1 - u) * (1 - 5 * u), 0))
  }
  for (centre in c(-30, 4, 4.6, 5, 6, 200)) {
    expect_equal(intercept_of(centre + qnorm(ppoints(1000)), biweight), centre, tolerance = 1e-8)
  }
  on_logs <- ell_loss(function(y, link) biweight(log(y), link), "log")
  sizes <- exp(30 + 3 * qnorm(ppoints(1000)))
  fit <- ellboost(quakes[1:2], sizes, family = on_logs, rounds = 1)
  expect_equal(fit$intercept, 30, tolerance = 1e-8)
  counts <- function(y, link) {
    stopifnot(is.finite(exp(link)))
    list(gradient = exp(link) - y, hessian = exp(link))
  }
  expect_equal(intercept_of(quakes$depth * 9, counts), log(mean(quakes$depth * 9)))
  expect_equal(intercept_of(rep(7, 1000), squared$parameters$derivatives), 7)
})

test_that("a loss in R can have several outputs", {
  both <- ell_loss(function(y, link) list(gradient = link - y, hessian = 1), outputs = 2)
  fit <- fit_means(ellboost, cbind(y, z = -y) ~ x, two_groups(), family = both)
  expect_close(predict(fit, two_groups()), cbind(y = two_groups()$y, z = -two_groups()$y))
})

test_that("a loss in R starts from zero if no constant cancels its gradients", {
  for (gradient in list(function(link) 1 + 0 * link, function(link) -exp(link))) {
    loss <- ell_loss(function(y, link) list(gradient = gradient(link), hessian = 1))
    expect_identical(ellboost(mag ~ ., quakes, rounds = 1, family = loss)$intercept, 0)
  }
})

test_that("bad derivatives are refused", {
  fit <- function(f) ellboost(mag ~ ., quakes, rounds = 2, family = ell_loss(f))
  expect_refusal(fit(function(y, link) link - y), "`gradient` has a number for each row")
  expect_refusal(fit(function(y, link) list(gradient = y, hessian = -1)), "`hessian` of -1")
  expect_refusal(fit(function(y, link) list(gradient = replace(y, 7, NA), hessian = 1)), "row 7")
  expect_refusal(fit(function(y, link) stop("mine")), "mine")
  expect_refusal(ellboost(mag ~ ., quakes, family = "custom"), "`ell_loss()`")
})

test_that("callbacks see each round, and can stop training", {
  seen <- list()
  note <- function(state) seen[[state$round]] <<- state$log$value
  enough <- function(state) if (state$round == 3) "stop" else FALSE
  control <- ell_control(callbacks = list(enough, note))
  fit <- ellboost(mag ~ ., quakes, rounds = 9, valid = quakes, control = control)
  expect_identical(unlist(seen), fit$log$value)
  parts <- c("forest", "settings")
  expect_identical(fit[parts], ellboost(mag ~ ., quakes, rounds = 3)[parts])
})

test_that("a callback that frees the data gets an error, not a crash", {
  binned <- ell_data(mag ~ ., quakes)
  control <- ell_control(callbacks = function(state) ell_free(binned))
  expect_refusal(ellboost(binned, rounds = 2, control = control), "no longer in memory")
})
