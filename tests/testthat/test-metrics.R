# The metrics, against their definitions.

set.seed(1)
rows <- 240
x <- matrix(rnorm(rows * 3), rows)
signal <- x[, 1] + rnorm(rows)
weights <- rexp(rows) * (runif(rows) > 0.1)
weights[signal %in% range(signal) | x[, 1] %in% range(x[, 1])] <- 1

# Two small trees leave many ties. The order of the set's rows must not change a bit.
judged <- function(y, metric, ..., weights = NULL, group = NULL, offset = NULL) {
  set <- function(at) {
    list(
      x = x[at, ], y = if (is.matrix(y)) y[at, ] else y[at], weights = weights[at],
      offset = offset[at], group = group[at]
    )
  }
  fit <- ellboost(
    x, y, ...,
    weights = weights, offset = offset, group = group, rounds = 2, max_depth = 2, metric = metric,
    valid = list(a = set(seq_len(rows)), b = set(sample(rows)))
  )
  log <- fit$log[fit$log$round == 2, ]
  expect_identical(log$value[log$set == "a"], log$value[log$set == "b"])
  list(
    values = stats::setNames(log$value, log$metric)[log$set == "a"],
    p = predict(fit, x, offset = offset), link = predict(fit, x, "link", offset = offset)
  )
}

expect_values <- function(found, ...) expect_equal(found$values, c(...), tolerance = 1e-12)

test_that("errors are weighted means on the scale of the response", {
  y <- exp(signal)
  mean_of <- function(values) weighted.mean(values, weights)
  found <- judged(
    y, c("loss", "rmse", "mae", "mape"),
    family = "gamma", weights = weights, offset = x[, 2] / 9
  )
  p <- found$p
  expect_values(
    found,
    deviance = mean_of(Gamma()$dev.resids(y, p, 1)), rmse = sqrt(mean_of((y - p)^2)),
    mae = mean_of(abs(y - p)), mape = mean_of(abs(y - p) / y)
  )
  two <- cbind(a = signal, b = y)
  found <- judged(two, c("rmse", "mape"))
  expect_values(found, rmse = sqrt(mean((two - found$p)^2)), mape = mean(abs(1 - found$p / two)))
})

test_that("the default is the family's own loss, by its usual name", {
  y <- round(exp(signal))
  found <- judged(y, NULL, family = "poisson")
  expect_values(found, deviance = mean(poisson()$dev.resids(y, found$p, 1)))
  found <- judged(y, NULL)
  expect_values(found, rmse = sqrt(mean((y - found$p)^2)))
  found <- judged(y, NULL, family = "absolute")
  expect_values(found, mae = mean(abs(y - found$p)))
  found <- judged(y, NULL, family = ell_quantile(c(0.2, 0.7)))
  error <- y - found$p
  expect_values(found, pinball = mean(error * (rep(c(0.2, 0.7), each = rows) - (error < 0))))
  found <- judged(y, NULL, family = ell_huber(1))
  error <- abs(y - found$p)
  expect_values(found, huber = mean(ifelse(error > 1, error - 0.5, error^2 / 2)))
  found <- judged(y, NULL, family = ell_expectile(0.8))
  expect_values(found, expectile = mean(abs(0.8 - (y < found$p)) * (y - found$p)^2))
})

test_that("the metrics of two classes take ties, weights and proportions", {
  cases <- list(
    list(y = as.double(signal > 0)), list(y = as.double(signal > 1), weights = weights),
    list(y = round(plogis(signal), 1), offset = x[, 2]), list(y = plogis(signal), weights = weights)
  )
  for (case in cases) {
    metric <- c("logloss", "error", "auc", "pr_auc", "rmse")
    found <- do.call(judged, c(case, list(metric = metric, family = "binomial")))
    y <- case$y
    p <- found$p
    w <- case$weights %||% rep(1, rows)
    expect_values(
      found,
      logloss = -weighted.mean(y * log(p) + (1 - y) * log1p(-p), w),
      error = weighted.mean(ifelse(p > 0.5, 1 - y, y), w), auc = naive_auc(y, p, w),
      pr_auc = naive_pr_auc(y, p, w), rmse = sqrt(weighted.mean((y - p)^2, w))
    )
  }
  text <- ifelse(signal > signal[1] - 1e-9, "yes", "no")
  found <- judged(text, "auc")
  expect_values(found, auc = naive_auc(text == "yes", found$p, rep(1, rows)))
})

test_that("several classes or labels give the mean over each against the rest", {
  each <- function(area, y, p) mean(vapply(1:3, function(k) area(y[, k], p[, k], weights), 0))
  classes <- cut(signal, c(-Inf, -1, 0.5, Inf))
  y <- diag(3)[classes, ]
  found <- judged(classes, c("loss", "error", "auc", "pr_auc"), weights = weights)
  expect_values(
    found,
    logloss = -weighted.mean(log(rowSums(y * found$p)), weights),
    error = weighted.mean(max.col(found$p, "first") != unclass(classes), weights),
    auc = each(naive_auc, y, found$p), pr_auc = each(naive_pr_auc, y, found$p)
  )
  y <- x + signal > 0
  found <- judged(y, c("error", "auc"), weights = weights)
  expect_values(
    found,
    error = weighted.mean(rowMeans(y != (found$p > 0.5)), weights),
    auc = each(naive_auc, y, found$p)
  )
})

test_that("AUC is right for more rows than one thread sorts", {
  many <- 150000
  y <- runif(many) < 0.3
  for (link in list(rnorm(many) + y, round(rnorm(many) + y), c(-1e9, 1 + runif(many - 1) / 1e6))) {
    set <- list(x = matrix(0, many), y = y, offset = link)
    fit <- ellboost(
      set$x, y,
      offset = 0 * link, rounds = 1, valid = set, metric = "auc", threads = 4
    )
    ranks <- rank(predict(fit, set$x, "link", offset = link))
    expect_equal(fit$log$value, (mean(ranks[y]) - (sum(y) + 1) / 2) / sum(!y), tolerance = 1e-13)
  }
})

test_that("NDCG and MAP are the means over all orders of tied rows", {
  group <- sample(rep(1:60, rep(c(1, 5, 5, 5), 15)))
  y <- pmax(round(signal * 2) / 2, 0)
  w <- rexp(60)[group] * (weights > 0)
  metric <- c("ndcg", "ndcg@2", "map", "map@2")
  for (family in list(ell_rank(), "poisson")) {
    found <- judged(y, metric, family = family, weights = w, group = group)
    over <- function(judge, top) naive_over_groups(judge, top, y, found$link, w, group)
    expected <- mapply(over, c(naive_ndcg, naive_ndcg, naive_ap, naive_ap), c(Inf, 2, Inf, 2))
    expect_values(found, stats::setNames(expected, metric))
  }
})

test_that("concordance and the likelihoods are those of the survival package", {
  skip_if_not_installed("survival")
  kept <- weights > 0
  for (time in list(ceiling(3 * exp(signal)), exp(signal))) {
    y <- survival::Surv(time, runif(rows) < 0.7)
    harrell <- function(link, reverse) {
      survival::concordancefit(y[kept], link[kept], weights = weights[kept], reverse = reverse)
    }
    found <- judged(y, c("loss", "concordance"), weights = weights)
    cox <- survival::coxph(
      y ~ offset(found$link),
      weights = weights, subset = kept, ties = "breslow"
    )
    expect_values(
      found,
      neg_partial_loglik = -cox$loglik / sum(weights * y[, 2]),
      concordance = harrell(found$link, TRUE)$concordance
    )
    found <- judged(y, c("loss", "concordance"), family = "aft", weights = weights, offset = x[, 2])
    chance <- ifelse(y[, 2] == 1, dlnorm(time, found$link), plnorm(time, found$link, 1, FALSE))
    expect_values(
      found,
      neg_loglik = -weighted.mean(log(chance), weights),
      concordance = harrell(found$link, FALSE)$concordance
    )
  }
})

test_that("early stopping goes down MAPE and up AUC", {
  cases <- list(
    mape = list(y = 9 + signal, best = which.min, by_hand = function(y, p) mean(abs(1 - p / y))),
    auc = list(y = signal > 0, best = which.max, by_hand = function(y, p) naive_auc(y, p, 1))
  )
  for (metric in names(cases)) {
    y <- cases[[metric]]$y
    part <- function(at) list(x = x[at, ], y = y[at])
    fit <- ellboost(
      x[1:150, ], y[1:150],
      rounds = 300, valid = list(train = part(1:150), test = part(151:rows)),
      metric = metric, early_stop = c(test = 5)
    )
    values <- fit$log$value[fit$log$set == "test"]
    expect_identical(fit$best_round, cases[[metric]]$best(values))
    expect_length(values, fit$best_round + 5)
    by_hand <- cases[[metric]]$by_hand(y[151:rows], predict(fit, x[151:rows, ]))
    expect_equal(values[fit$best_round], by_hand, tolerance = 1e-12)
  }
})

test_that("an unsuitable or undefined metric is refused", {
  refused <- function(text, y, metric, seen = y, ..., seen_weights = NULL) {
    valid <- list(x = x, y = seen, weights = seen_weights)
    expect_refusal(ellboost(x, y, ..., rounds = 1, valid = valid, metric = metric), text)
  }
  is_high <- signal > 0
  classes <- cut(signal, 3)
  refused("for a gaussian model", signal, "auc")
  refused("for a multinomial model", classes, "rmse")
  refused("for a quantile model", signal, "mae", family = ell_quantile(c(0.1, 0.9)))
  for (metric in list("ndcg@0", "rmse@2", NA_character_, 1, character(), list(mean))) {
    refused("`metric` must be", signal, metric)
  }
  refused("\"rmse\" twice", signal, c("loss", "rmse"))
  refused("only one class", is_high, "auc", rep(TRUE, rows))
  refused("only one class", is_high, "pr_auc", weights = weights, seen_weights = 1 * is_high)
  refused("no row of one of the classes", classes, "auc", classes[rep(1, rows)])
  refused("an outcome of zero", signal, "mape", replace(signal, 7, 0))
  refused("need a `group`", 1 * is_high, "ndcg")
  squares <- ell_loss(function(y, link) list(gradient = link - y, hessian = 1))
  refused("needs a `metric`", signal, NULL, family = squares)
  refused("for a custom model", signal, "loss", family = squares)
  refused("below 0 or above 1", signal, "auc", family = squares)
  refused("one column of outcome for each", cbind(signal, 1), "rmse", family = ell_loss(
    function(y, link) list(gradient = link, hessian = 1)
  ))
  skip_if_not_installed("survival")
  lives <- function(status) survival::Surv(exp(signal), status)
  refused("no event", lives(is_high), NULL, lives(rep(0, rows)))
  refused("that another row outlives", lives(is_high), "concordance", lives(signal == max(signal)))
  left <- survival::Surv(exp(signal), is_high, type = "left")
  refused("left- or interval-censored", left, "concordance")
})
