# Whole fits of the families, against glm() and hand arithmetic.

# Stumps add up to the model that is additive in its factors.
fit_additive <- function(...) {
  ellboost(..., rounds = 400, learning_rate = 1, max_depth = 1, lambda = 0, min_child_weight = 0)
}

converge <- function(fun, ...) {
  fun(..., rounds = 60, learning_rate = 0.5, lambda = 0, min_child_weight = 0)
}

test_that("R's families are taken where they match", {
  matches <- list(
    poisson = poisson, poisson = quasipoisson(), gamma = Gamma("log"), binomial = quasibinomial(),
    gamma = quasi("log", "mu^2"), gaussian = quasi(), tweedie = ell_tweedie
  )
  for (i in seq_along(matches)) expect_identical(check_family(matches[[i]])$name, names(matches)[i])
  others <- list(Gamma(), poisson("sqrt"), gaussian("log"), inverse.gaussian(), quasi("log"))
  for (family in others) expect_refusal(check_family(family), "`family` cannot be")
})

test_that("parameters are checked, kept and printed", {
  expect_refusal(ell_tweedie(2), "`power` must be")
  expect_refusal(ell_huber(0), "`delta` must be")
  for (tau in list(0, 1, NA_real_, "a", double(), 1:101 / 102)) {
    expect_refusal(ell_expectile(tau), "`tau` must be")
  }
  expect_refusal(ell_expectile(c(0.9, 0.1)), "rising order")
  expect_refusal(ell_aft("weibull"), "`distribution` must be")
  expect_refusal(ell_aft(scale = 0), "`scale` must be")
  expect_output(print(ell_aft("extreme", 2)), "aft (distribution extreme; scale 2)", fixed = TRUE)

  fit <- ellboost(y ~ x, two_groups(), family = ell_tweedie(1.2), rounds = 1)
  expect_identical(fit$family_parameters, list(power = 1.2))
  expect_output(print(fit), "tweedie (power 1.2) model", fixed = TRUE)
  fit$family_parameters$power <- 7
  expect_refusal(predict(fit, two_groups()), "damaged", "model")
})

test_that("Poisson, gamma, Tweedie and proportions agree with glm() on insurance claims", {
  skip_if_not_installed("MASS")
  claims <- MASS::Insurance
  tweedie <- quasi("log", "mu")
  tweedie$variance <- function(mu) mu^1.5
  counts <- Claims ~ District + Group + Age + offset(log(Holders))
  cases <- list(
    list(poisson(), poisson(), counts),
    list(ell_tweedie(1.5), tweedie, counts),
    list(Gamma("log"), Gamma("log"), update(counts, I(Claims + 1) ~ .)),
    list(binomial(), quasibinomial(), I(Claims / Holders) ~ District + Group + Age)
  )
  for (case in cases) {
    formula <- case[[3]]
    by_glm <- function(formula) {
      glm(formula, case[[2]], claims, weights = sqrt(claims$Holders), epsilon = 1e-14, maxit = 100)
    }
    fit <- fit_additive(formula, claims, family = case[[1]], weights = sqrt(Holders))
    constant <- by_glm(update(formula, . ~ . - District - Group - Age))
    expect_equal(fit$intercept, unname(coef(constant)), tolerance = 1e-6)
    expect_equal(predict(fit, claims), unname(fitted(by_glm(formula))), tolerance = 1e-3)
  }
})

test_that("successes and failures are a proportion that weighs its trials", {
  table <- transform(mixed_table(), won = count, lost = pmax(round(y) - 3, 0), w = 1:2)
  table <- transform(table, trials = won + lost, share = won / pmax(won + lost, 1))
  train <- function(...) ellboost(..., family = binomial(), rounds = 3)
  expected <- train(share ~ number + text, table, weights = trials * w)
  for (data in list(table, source_of(cut_rows(table, 50)))) {
    fit <- train(cbind(won, lost) ~ number + text, data, weights = w)
    expect_same_fit(fit, expected)
  }
  more <- ell_data(cbind(lost, won) ~ number + text, table, weights = w, ref = fit)
  expect_identical(train(more)$forest, expected$forest)
  fit <- train(table["number"], cbind(table$won, table$lost))
  expect_equal(fit$intercept, qlogis(sum(table$won) / sum(table$trials)))

  expect_refusal(train(ell_data(cbind(won, lost) ~ number, table)), "binned as two outcomes")
  table$lost[9] <- -1
  expect_refusal(train(cbind(won, lost) ~ number, table), "but is -1 in row 9")
})

test_that("Poisson counts follow their exposure", {
  table <- cbind(two_groups(y = c(4, 8)), exposure = 2)
  for (data in local_forms(table)) {
    fit <- converge(ellboost, y ~ x + offset(log(exposure)), data, family = "poisson")
    expect_equal(fit$intercept, log(3))
    expect_close(predict(fit, data), table$y)
  }
  for (form in local_forms(data.frame(x = 1:2, exposure = 1))) {
    expect_close(predict(fit, form), c(2, 4))
  }
  validated <- function(form) {
    ellboost(y ~ x + offset(log(exposure)), table, family = "poisson", rounds = 1, valid = form)
  }
  for (form in local_forms(table[c("x", "y")])) {
    expect_refusal(predict(fit, form), "exposure")
    expect_refusal(validated(form), "exposure")
  }
  fit <- converge(ellboost, table["x"], table$y, offset = log(table$exposure), family = "poisson")
  expect_close(predict(fit, data.frame(x = 1:2), offset = 0), c(2, 4))
})

test_that("the intercept is found beside a huge offset, and for no counts at all", {
  table <- two_groups(y = c(4, 8))
  for (family in c("poisson", "gamma", "tweedie")) {
    fit <- ellboost(table["x"], table$y, offset = rep(2000, 100), family = family, rounds = 1)
    expect_equal(fit$intercept, log(6) - 2000)
  }
  fit <- ellboost(
    y ~ x, two_groups(y = c(0, 0)), family = "poisson", min_child_weight = 0, rounds = 100
  )
  expect_true(all(predict(fit, table) < 0.005))
})

test_that("Huber's and the expectiles' intercepts solve their equations", {
  table <- transform(mixed_table(), w = count + 0.5, known = sin(seq_along(y)))
  table$y[1] <- 1e6
  rest <- table$y - table$known
  fit <- function(family) {
    ellboost(y ~ text + offset(known), table, weights = w, family = family, rounds = 1)
  }
  expect_equal(sum(table$w * pmin(pmax(rest - fit(ell_huber(0.3))$intercept, -0.3), 0.3)), 0)
  tau <- c(0.05, 0.5, 0.99)
  errors <- outer(rest, fit(ell_expectile(tau))$intercept, `-`)
  pulls <- table$w * errors * abs(tau[col(errors)] - (errors < 0))
  expect_equal(colSums(pulls) / colSums(abs(pulls)), c(0, 0, 0))

  robust <- ellboost(y ~ ., table, family = "huber", rounds = 20)
  expect_equal(robust$family_parameters$delta, 1.345 * mad(table$y))
  expect_lt(max(predict(robust, table)), 15)
})

test_that("quantile intercepts are exact with ties, clusters and many rows", {
  set.seed(1)
  tau <- c(0.001, 0.25, 0.5, 0.9)
  for (rows in c(1, 2, 40, 100004)) {
    x <- data.frame(x = double(rows))
    clustered <- 1 + sample(rows) * 2^-52
    far_apart <- clustered * rep_len(c(-1e300, 1e-300), rows)
    for (y in list(rnorm(rows), rpois(rows, 1), clustered, far_apart)) {
      fit <- ellboost(x, y, family = ell_quantile(tau), rounds = 1, min_child_weight = 0)
      expect_identical(fit$intercept, quantile(y + 0, tau, names = FALSE, type = 2))
    }
  }
})

test_that("expectiles are named and never cross, and the middle one is the mean", {
  table <- mixed_table()
  fit <- ellboost(y ~ ., table, family = ell_expectile(c(0.49, 0.5, 0.51)), rounds = 30)
  link <- predict(fit, table, "link")
  expect_identical(colnames(link), c("e0.49", "e0.5", "e0.51"))
  expect_true(any(apply(link, 1, is.unsorted)))
  expect_equal(predict(fit, table), t(apply(unname(link), 1, sort)), ignore_attr = TRUE)
  expect_equal(link[, 2], predict(ellboost(y ~ ., table, rounds = 30), table))
})

test_that("predictions scale with the outcome, on every route", {
  families <- list("poisson", "gamma", "tweedie", "huber", ell_expectile(0.8))
  for (family in families) {
    for (unit in c(1e-4, 1e21, 1e200)) {
      table <- two_groups(y = c(1, 10) * unit)
      fit <- converge(training_routes$formula, table, family = family)
      expect_close(predict(fit, table) / unit, table$y / unit)
    }
    for (route in training_routes[-1]) expect_same_fit(converge(route, table, family = family), fit)
  }
})

test_that("an outcome out of range is refused by row, even from a file", {
  table <- two_groups(y = c(1, 0.5))
  table$y[c(60, 70, 80, 90)] <- c(0, 1.5, -1, -1)
  path <- withr::local_tempfile()
  ell_save(ell_data(y ~ x, table), path)
  for (case in list(c("gamma", 60), c("binomial", 70), c("poisson", 80), c("tweedie", 80))) {
    expect_refusal_on_routes(table, paste("in row", case[2]), family = case[1])
    expect_refusal(ellboost(ell_load(path), family = case[1]), paste("in row", case[2]))
  }
  for (family in c("poisson", "huber", "expectile")) {
    expect_refusal(ellboost(Species ~ ., iris, family = family), "must be numeric")
    expect_refusal(ellboost(cbind(mpg, wt) ~ ., mtcars, family = family), "must be one column")
  }
})

test_that("each label of a multilabel model is a binomial model", {
  table <- mixed_table()
  x <- table[c("number", "count", "text")]
  y <- cbind(high = table$y > 5, early = table$day < "2020-02-01", never = FALSE)
  for (offset in list(NULL, sin(1:120))) {
    fit <- ellboost(x, y, offset = offset, rounds = 5)
    expect_identical(fit$family, "multilabel")
    apart <- apply(y, 2, function(label) {
      single <- with_warnings(ellboost(x, label, offset = offset, rounds = 5))$value
      predict(single, x, offset = offset)
    })
    expect_identical(predict(fit, x, offset = offset), apart)
  }
  fit <- ellboost(x, y, rounds = 5)
  expect_same_fit(ellboost(x, y + 0, family = "multilabel", rounds = 5), fit)
  batches <- source_of(cut_rows(cbind(x, y), 50))
  expect_same_fit(ellboost(cbind(high, early, never) ~ ., batches, rounds = 5), fit)
  expect_refusal(ellboost(x, replace(y + 0, 127, 2), family = "multilabel"), "in row 7")
  expect_refusal(ellboost(x, y[, 1], family = "multilabel"), "several labels")
})

test_that("steps stay bounded under extreme imbalance, and the rare case is still learned", {
  # Weights stand for a million rows. The event shares its leaf with three other rows.
  rare <- data.frame(x = c(1, 2, 2), y = c(0, 0, 1), w = c(1e6, 3, 1))
  train <- function(table, ...) {
    training_routes$formula(table, ..., rounds = 200, lambda = 0, min_child_weight = 0)
  }
  for (family in c("binomial", "poisson", "tweedie")) {
    fit <- train(rare, family = family)
    expect_lte(max(abs(fit$forest$value)), 1)
    expect_equal(predict(fit, rare), c(0, 0.25, 0.25), tolerance = 1e-3)
  }
  uncapped <- function(...) fit_means(training_routes$formula, rare, min_child_weight = 0, ...)
  fit <- uncapped(family = "binomial", control = ell_control(max_step = Inf))
  expect_gt(max(fit$forest$value), 1e5)

  fit <- train(transform(rare, y = c("a", "b", "c")))
  expect_lte(max(abs(fit$forest$value)), 1)
  expect_equal(predict(fit, rare)[3, ], c(a = 0, b = 0.75, c = 0.25), tolerance = 1e-3)

  counts <- data.frame(x = 1:3, y = c(0, 5, 1e12), w = c(1000, 10, 1))
  fit <- train(counts, family = "poisson", learning_rate = 1)
  expect_lte(max(abs(fit$forest$value)), 2)
  expect_close(predict(fit, counts) / c(1, 5, 1e12), c(0, 1, 1))
  fit <- train(transform(counts, y = y + 1e-9), family = "gamma", learning_rate = 1)
  expect_close(predict(fit, counts) / (counts$y + 1e-9), c(1, 1, 1))
})
