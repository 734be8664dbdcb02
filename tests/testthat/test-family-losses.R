# Each loss against an independent formula, and its derivatives against numerical ones.

loss_at <- function(family, margins, y) {
  engine_loss(family_for_engine(check_family(family)), as.matrix(margins), as.matrix(y))
}

# `factor` turns the derivatives of the value into the engine's. Gradients are floats.
expect_derivatives <- function(family, margins, y, factor = 1, hessian = identity) {
  margins <- as.matrix(margins)
  at <- loss_at(family, margins, y)
  step <- 1e-3
  for (k in seq_len(ncol(margins))) {
    value <- function(by) factor * loss_at(family, margins + by * (col(margins) == k), y)$value
    slope <- (value(step) - value(-step)) / (2 * step)
    bend <- (value(step) - 2 * value(0) + value(-step)) / step^2
    testthat::expect_lt(max(abs(at$g[, k] - slope) / (abs(slope) + 0.01)), 1e-4)
    testthat::expect_lt(max(abs(at$h[, k] - hessian(bend)) / (abs(bend) + 0.01)), 1e-3)
  }
}

margins <- seq(-3, 3, length.out = 24) + 0.013
amounts <- rep_len(c(0, 0.3, 1, 2, 7), 24)

test_that("deviances and their derivatives are those of R's families", {
  cases <- list(
    list(gaussian(), amounts), list(poisson(), amounts), list(Gamma("log"), amounts + 0.1)
  )
  for (case in cases) {
    family <- case[[1]]
    y <- case[[2]]
    deviance <- family$dev.resids(y, family$linkinv(margins), 1)
    expect_equal(loss_at(family, margins, y)$value, deviance)
    expect_derivatives(family, margins, y, factor = 1 / 2)
  }
  for (power in c(1.1, 1.5, 1.9)) {
    deviance <- mapply(amounts, exp(margins), FUN = function(y, mean) {
      2 * integrate(function(t) (y - t) / t^power, mean, y, rel.tol = 1e-9)$value
    })
    expect_equal(loss_at(ell_tweedie(power), margins, amounts)$value, deviance, tolerance = 1e-6)
    expect_derivatives(ell_tweedie(power), margins, amounts, factor = 1 / 2)
  }
})

test_that("log losses take proportions, labels and classes", {
  y <- amounts / 7
  log_loss <- function(margins, y) -y * log(plogis(margins)) - (1 - y) * log(plogis(-margins))
  expect_equal(loss_at("binomial", margins, y)$value, log_loss(margins, y))
  expect_derivatives("binomial", margins, y)

  three <- cbind(margins, rev(margins), 0.5)
  labels <- cbind(y, 1, 0)
  expect_equal(loss_at("multilabel", three, labels)$value, rowMeans(log_loss(three, labels)))
  expect_derivatives("multilabel", three, labels, factor = 3)

  class <- rep_len(0:2, 24)
  chances <- exp(three) / rowSums(exp(three))
  expect_equal(loss_at("multinomial", three, class)$value, -log(chances[cbind(1:24, class + 1)]))
  expect_derivatives("multinomial", three, class, hessian = function(bend) 2 * bend)
})

test_that("Huber's loss has the curvature of the least parabola above it", {
  size <- abs(margins - amounts)
  expected <- ifelse(size > 1.5, 1.5 * (size - 0.75), size^2 / 2)
  expect_equal(loss_at(ell_huber(1.5), margins, amounts)$value, expected)
  expect_derivatives(
    ell_huber(1.5), margins, amounts,
    hessian = function(bend) ifelse(size > 1.5, 1.5 / size, bend)
  )
})

test_that("expectiles weigh the two sides, and are judged in rising order", {
  family <- ell_expectile(c(0.2, 0.9))
  both <- cbind(margins, margins + 1)
  one <- function(margins, tau) abs(tau - (amounts < margins)) * (amounts - margins)^2
  expected <- (one(margins, 0.2) + one(margins + 1, 0.9)) / 2
  expect_equal(loss_at(family, both, amounts)$value, expected)
  expect_equal(loss_at(family, both[, 2:1], amounts)$value, expected)
  expect_derivatives(family, both, amounts, factor = 2)
})

test_that("absolute and pinball losses are straight, and take a Hessian of one", {
  errors <- amounts - margins
  expect_equal(loss_at("absolute", margins, amounts)$value, abs(errors))
  expect_equal(loss_at(ell_quantile(0.2), margins, amounts)$value, errors * (0.2 - (errors < 0)))
  one <- function(bend) bend + 1
  expect_derivatives("absolute", margins, amounts, hessian = one)
  expect_derivatives(ell_quantile(c(0.2, 0.9)), cbind(margins, margins + 1), amounts, 2, one)
})

lifetimes <- expand.grid(time = c(0.2, 1, 6), status = 0:3, width = c(1.00001, 1.01, 3))
lifetimes <- with(lifetimes, cbind(time, status, time * width))

test_that("the AFT loss is the negative log-likelihood under every kind of censoring", {
  laws <- list(
    normal = list(dlnorm, plnorm, function(f, t, m, ...) f(t, m, 0.8, ...)),
    logistic = list(
      function(t, m) dlogis(log(t), m, 0.8) / t, function(t, m, ...) plogis(log(t), m, 0.8, ...),
      function(f, t, m, ...) f(t, m, ...)
    ),
    extreme = list(dweibull, pweibull, function(f, t, m, ...) f(t, 1 / 0.8, exp(m), ...))
  )
  for (name in names(laws)) {
    law <- laws[[name]]
    above <- function(t, m) law[[3]](law[[2]], t, m, lower.tail = FALSE)
    for (margin in c(-1.5, 0.1, 3)) {
      time <- lifetimes[, 1]
      chances <- cbind(
        above(time, margin), law[[3]](law[[1]], time, margin), law[[3]](law[[2]], time, margin),
        mapply(time, lifetimes[, 3], FUN = function(from, to) {
          integrate(function(t) law[[3]](law[[1]], t, margin), from, to, rel.tol = 1e-10)$value
        })
      )
      expected <- -log(chances[cbind(seq_along(time), lifetimes[, 2] + 1)])
      at <- rep(margin, length(time))
      expect_equal(loss_at(ell_aft(name, 0.8), at, lifetimes)$value, expected, tolerance = 1e-7)
      expect_derivatives(ell_aft(name, 0.8), at, lifetimes)
    }
  }
  far <- c(-300, -30, -3, 0, 3, 8)
  expect_equal(
    loss_at("aft", far, cbind(1, rep(0, 6)))$value / pnorm(far, log.p = TRUE), rep(-1, 6),
    tolerance = 1e-12
  )
})

test_that("gradients stay finite, and pull the right way, however extreme a row is", {
  rows <- expand.grid(margin = c(-1e6, -800, -90, 90, 800, 1e6), y = c(1e-20, 1, 1e21))
  too_high <- rows$margin > log(rows$y)
  expect_sound <- function(at) {
    expect_true(all(is.finite(at$g) & is.finite(at$h) & at$h > 0))
    expect_true(all(ifelse(too_high, at$g >= 0, at$g <= 0)))
    expect_false(anyNA(at$value))
  }
  for (family in c("poisson", "gamma", "tweedie")) {
    expect_sound(loss_at(family, rows$margin, rows$y))
  }
  for (name in names(aft_errors)) {
    for (status in 0:3) {
      for (scale in c(0.001, 1)) {
        too_high <- switch(status + 1, FALSE, rows$margin > 0, TRUE, rows$margin > 0) | logical(18)
        expect_sound(loss_at(ell_aft(name, scale), rows$margin, cbind(rows$y, status, 2 * rows$y)))
      }
    }
  }
})
