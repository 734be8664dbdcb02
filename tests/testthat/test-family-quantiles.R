# Leaves refitted to quantiles, against R's own.

# Whole weights count as repeated rows.
quantile_of <- function(x, tau, weights = 1) {
  unname(quantile(rep(x, rep_len(weights, length(x))), tau, type = 2))
}

# Trains rounds whose leaves are the groups, by hand.
boost_by_hand <- function(y, group, tau, weights, offset, rounds, rate) {
  link <- offset + quantile_of(y - offset, tau, weights)
  for (round in seq_len(rounds)) {
    for (rows in split(seq_along(y), group)) {
      link[rows] <- link[rows] + rate * quantile_of(y[rows] - link[rows], tau, weights[rows])
    }
  }
  link
}

test_that("each leaf is the weighted quantile of its residuals", {
  withr::local_seed(1)
  tau <- c(0.125, 0.5, 0.75)
  for (rows in c(400, 40000)) {
    group <- rep_len(1:2, rows)
    offset <- round(rnorm(rows))
    for (y in list(group * rexp(rows) + 3 * group, round(rnorm(rows, 3 * group)))) {
      for (weights in list(rep(1, rows), sample(0:3, rows, replace = TRUE))) {
        expected <- sapply(tau, function(at) boost_by_hand(y, group, at, weights, offset, 2, 0.25))
        for (is_vector in c(FALSE, TRUE)) {
          fit <- ellboost(
            cbind(group), y,
            weights = weights, offset = offset, family = ell_quantile(tau), rounds = 2,
            learning_rate = 0.25, control = ell_control(vector_leaves = is_vector)
          )
          expect_equal(unname(predict(fit, cbind(group), "link", offset = offset)), expected)
        }
      }
    }
  }
})

test_that("the leaves of a deep tree are quantiles too", {
  withr::local_seed(2)
  x <- matrix(runif(2e4), ncol = 2)
  y <- sin(40 * x[, 1]) * cos(40 * x[, 2]) + rnorm(1e4)
  fit <- fit_means(ellboost, x, y, family = "absolute", max_depth = 25, min_child_weight = 2)
  expect_gt(length(fit$forest$value), 2000)
  numbered <- fit
  numbered$forest$value <- as.double(seq_along(fit$forest$value))
  expect_equal(predict(fit, x), ave(y, predict(numbered, x), FUN = median))
})

test_that("absolute error ignores outliers and scales with the outcome, on every route", {
  for (unit in c(1e-4, 1, 1e21)) {
    table <- two_groups(y = c(0, 10) * unit)
    expected <- table$y
    table$y[c(1, 100)] <- c(-1e12, 1e12) * unit
    for (route in training_routes) {
      expect_equal(predict(fit_means(route, table, family = "absolute"), table), expected)
    }
  }
  capped <- ell_control(max_step = 2)
  fit <- fit_means(ellboost, y ~ x, two_groups(), family = "absolute", control = capped)
  expect_equal(predict(fit, data.frame(x = 1:2)), c(3, 7))
})

test_that("quantiles are named, never cross, and cover their share of the rows", {
  skip_if_not_installed("survival")
  tumours <- survival::rotterdam
  tau <- c(0.1, 0.5, 0.51, 0.9)
  fit <- ellboost(
    pgr ~ er + age + size + grade, tumours,
    family = ell_quantile(tau), rounds = 200, max_depth = 3
  )
  expect_true(any(apply(predict(fit, tumours, "link"), 1, is.unsorted)))
  predicted <- predict(fit, tumours)
  expect_identical(colnames(predicted), c("q0.1", "q0.5", "q0.51", "q0.9"))
  expect_false(any(apply(predicted, 1, is.unsorted)))
  expect_true(all(colMeans(tumours$pgr < predicted - 0.5) < tau + 0.02))
  expect_true(all(colMeans(tumours$pgr <= predicted + 0.5) > tau - 0.02))
})
