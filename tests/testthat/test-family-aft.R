skip_if_not_installed("survival")

Surv <- survival::Surv # nolint: object_name_linter.

tumours <- transform(survival::rotterdam[seq(1, 2982, by = 3), ], w = 1 + chemo)
# As if patients were seen once a year, and deaths before the second visit were not dated.
years <- tumours$dtime %/% 365
tumours$from <- ifelse(tumours$death == 0, tumours$dtime, ifelse(years < 2, NA, years * 365))
tumours$to <- ifelse(tumours$death == 0, NA, pmax(years + 1, 2) * 365)
outcomes <- list(
  quote(Surv(dtime, death)), quote(Surv(dtime, death, type = "left")),
  quote(Surv(from, to, type = "interval2"))
)

test_that("AFT models agree with survreg(), beside weights and an offset", {
  laws <- c(normal = "lognormal", logistic = "loglogistic", extreme = "weibull")
  for (outcome in outcomes) {
    for (name in names(laws)) {
      formula <- eval(bquote(.(outcome) ~ size + hormon + offset(age / 100)))
      by_survreg <- function(formula) {
        survival::survreg(formula, tumours, weights = w, dist = laws[[name]], scale = 0.8)
      }
      fit <- ellboost(
        formula, tumours,
        weights = w, family = ell_aft(name, 0.8), rounds = 50, learning_rate = 1, max_depth = 1,
        lambda = 0
      )
      constant <- by_survreg(update(formula, . ~ offset(age / 100)))
      expect_equal(fit$intercept, unname(coef(constant)), tolerance = 1e-6)
      link <- by_survreg(formula)$linear.predictors
      expect_equal(predict(fit, tumours), exp(link), tolerance = 1e-3)

      chances <- predict(fit, tumours, "survival", times = c(0, 2000, Inf))
      expected <- cbind(1, 1 - survival::psurvreg(2000, link, 0.8, laws[[name]]), 0)
      expect_equal(chances, expected, tolerance = 1e-3, ignore_attr = TRUE)
    }
  }
})

test_that("survival times come by every route", {
  train <- function(...) ellboost(..., family = "aft", rounds = 3)
  x <- tumours[c("age", "size")]
  path <- withr::local_tempfile()
  for (outcome in outcomes) {
    formula <- eval(bquote(.(outcome) ~ age + size))
    fit <- train(formula, tumours)
    y <- eval(outcome, tumours)
    expect_same_fit(train(x, y), fit)
    expect_same_fit(train(formula, source_of(cut_rows(tumours, 300))), fit)
    expect_same_fit(train(formula, source_of(cut_rows(tumours, 300), rewinds = FALSE)), fit)
    x$y <- y
    for (route in training_routes) expect_same_fit(route(x, family = "aft", rounds = 3), fit)
    x$y <- NULL
    ell_save(ell_data(formula, tumours), path)
    expect_same_fit(train(ell_load(path)), fit)
    expect_identical(ell_data(formula, tumours[1:9, ], ref = fit)$rows, 9)
  }
  few <- tumours[c("dtime", "death", "age")]
  write.csv(few, path, row.names = FALSE)
  fit <- train(Surv(dtime, death) ~ ., ell_csv(path, batch_rows = 400))
  expect_same_fit(fit, train(Surv(dtime, death) ~ age, few))
})

test_that("an interval from zero is left-censored, and one of no width is an event", {
  x <- data.frame(x = 1:4)
  train <- function(y) ellboost(x, y, family = "aft", rounds = 1, min_child_weight = 0)
  expect_same_fit(
    train(Surv(c(0, 2, 3, 4), c(5, 2, 6, 9), rep(3, 4), type = "interval")),
    train(Surv(c(NA, 2, 3, 4), c(5, 2, 6, 9), type = "interval2"))
  )
})

test_that("survival curves keep their shape", {
  fit <- ellboost(Surv(dtime, death) ~ age, tumours, family = "aft", rounds = 2)
  expect_identical(dim(predict(fit, tumours[0, ], "survival", times = 1:2)), c(0L, 2L))
  expect_identical(dimnames(predict(fit, tumours, "survival", times = 1e5)), list(NULL, "100000"))
  kept <- predict(fit, source_of(cut_rows(tumours, 400)), "survival", times = 1:2, keep = "pid")
  expect_named(kept, c("pid", "1", "2"))
  expect_refusal(predict(fit, tumours, "survival"), "`times` must be")
  expect_refusal(predict(fit, tumours, "survival", times = c(1, NA)), "`times` must be")
  expect_refusal(predict(fit, tumours, times = 1), "no effect")
  gaussian <- ellboost(dtime ~ age, tumours, rounds = 1)
  expect_refusal(predict(gaussian, tumours, "survival", times = 1), "gaussian model")
})

test_that("unusable survival times are refused", {
  x <- data.frame(x = 1:4)
  refused <- function(y, text, family = "aft") expect_refusal(ellboost(x, y, family = family), text)
  refused(Surv(0:3, 1:4, rep(1, 4)), "Start and stop")
  refused(Surv(1:4, factor(c("none", "a", "b", "a"))), "several states")
  refused(Surv(c(1, 2, NA, 4), rep(1, 4)), "in row 3")
  refused(Surv(1:4, c(1, NA, 0, 1)), "in row 2")
  refused(Surv(c(1, 2, 3, 0), rep(1, 4)), "above 0, but is not in row 4")
  refused(Surv(1:4, rep(0, 4)), "no event")
  refused(Surv(1:4, rep(0, 4), type = "left"), "left-censored")
  refused(data.frame(time = Surv(1:4), other = 1), "beside other outcomes")
  refused(1:4, "must come from `survival::Surv()`")
  for (family in c("gaussian", "binomial", "multilabel", "poisson")) {
    refused(Surv(1:4, rep(1, 4)), "needs a survival family", family)
  }
  coded <- source_of(cut_rows(data.frame(x = 1:4, status = c(1, 1, 2, 1)), 2))
  expect_refusal(ellboost(Surv(x, status) ~ x, coded, family = "aft"), "`status == 2`")
})
