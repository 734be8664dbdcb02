# Cox's proportional hazards, against the survival package.

skip_if_not_installed("survival")
Surv <- survival::Surv # nolint: object_name_linter.
tumours <- survival::rotterdam
tumours$years <- ceiling(tumours$dtime / 365)
times <- c(0, 0.5, 1, 4.5, 10, 30)

curves_of <- function(cox, newdata) {
  curves <- summary(survival::survfit(cox, newdata, se.fit = FALSE), times = times, extend = TRUE)
  unname(t(curves$surv))
}

# The curves that `survfit()` gives for the model's own link.
expect_curves <- function(fit, data, weights = rep(1, nrow(data))) {
  data$link <- predict(fit, data, "link")
  cox <- survival::coxph(
    Surv(years, death) ~ link, data,
    weights = weights, ties = "breslow", init = 1, iter.max = 0, robust = FALSE, model = TRUE
  )
  found <- predict(fit, data[1:20, ], "survival", times = times)
  expect_equal(unname(found), curves_of(cox, data[1:20, ]), tolerance = 1e-10)
}

test_that("gradients and Hessians are those of the partial likelihood", {
  set.seed(1)
  rows <- 40
  link <- rnorm(rows)
  weights <- c(0, rexp(rows - 1) * 5)
  for (time in list(sample(8, rows, TRUE), rexp(rows))) {
    event <- runif(rows) < 0.6
    reaches <- outer(time, time, `<=`)
    loss <- function(link) sum((weights * (log(reaches %*% (weights * exp(link))) - link))[event])
    found <- joint_gradients("cox", Surv(time, event), link, weights)
    expect_derivatives_of(loss, link, found)
    risks <- t(t(reaches[event, ]) * weights * exp(link))
    shares <- risks / rowSums(risks)
    expect_equal(found$g, colSums(weights[event] * shares) - weights * event, tolerance = 1e-6)
    expect_equal(found$h, colSums(weights[event] * shares * (1 - shares)), tolerance = 1e-6)
    shifted <- joint_gradients("cox", Surv(time, event), link + 5000, weights)
    expect_equal(shifted, found, tolerance = 1e-6)
  }
})

test_that("stumps on factors converge to coxph(), with weights and an offset", {
  formula <- Surv(years, death) ~ size + meno + offset(nodes / 20)
  fit <- ellboost(
    formula, tumours,
    weights = grade, rounds = 120, learning_rate = 0.5, max_depth = 1, lambda = 0
  )
  expect_identical(fit$family, "cox")
  cox <- survival::coxph(formula, tumours, weights = grade, ties = "breslow", model = TRUE)
  link <- predict(fit, tumours, "link")
  expect_lt(diff(range(link - cox$linear.predictors)), 1e-4)
  expect_equal(predict(fit, tumours), exp(link))
  expect_curves(fit, tumours, tumours$grade)
})

test_that("the baseline is right after early stopping, update() and dropout", {
  formula <- Surv(years, death) ~ age + size + nodes + pgr + er
  set.seed(1)
  stopped <- function(...) {
    ellboost(formula, tumours, rounds = 99, learning_rate = 0.3, valid = 0.3, early_stop = 4, ...)
  }
  fit <- stopped()
  expect_identical(fit$settings$rounds, fit$best_round + 4L)
  held_out <- hold_out_rows(ell_data(formula, tumours), family_of(fit), 0.3, fit$seed)
  expect_curves(fit, tumours[!held_out, ])
  for (rounds in fit$best_round + c(-1, 1)) {
    expect_refusal(predict(fit, tumours, "survival", times = 1, rounds = rounds), "best round")
  }
  set.seed(1)
  expect_same_fit(stopped(control = ell_control(callbacks = function(state) state$model())), fit)

  expect_curves(update(fit, tumours[1:900, ], rounds = 3), tumours[1:900, ])
  longer <- update(ellboost(formula, tumours, rounds = 3), tumours, rounds = 3)
  parts <- c("forest", "baseline")
  expect_identical(longer[parts], ellboost(formula, tumours, rounds = 6)[parts])
  dropped <- ellboost(formula, tumours, rounds = 6, control = ell_control(dropout = 0.4))
  expect_curves(dropped, tumours)
})

test_that("what a Cox model cannot take is refused", {
  x <- data.frame(x = 1:4)
  refused <- function(y, text, ...) expect_refusal(ellboost(x, y, family = "cox", ...), text)
  refused(1:4, "must come from `survival::Surv()`")
  refused(Surv(1:4, c(1, 0, 1, 1), type = "left"), "must be right-censored")
  refused(Surv(1:4, rep(0, 4)), "has an event")
  refused(Surv(1:4, c(1, 0, 0, 0)), "has an event", weights = c(0, 1, 1, 1))
  fit <- ellboost(Surv(years, death) ~ age, tumours, rounds = 1)
  fit$baseline$time <- rev(fit$baseline$time)
  expect_refusal(predict(fit, tumours, "survival", times = 1), "`baseline`", "model")
})
