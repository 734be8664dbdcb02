# Rows for validation or for more rounds must be read as the training rows were.

more_rows <- function() {
  set.seed(1)
  a <- rnorm(60)
  k <- ifelse(a + rnorm(60) > 0, "yes", "no")
  data.frame(a, k, y = exp(a + rnorm(60)), w = runif(60), status = rep(1:2, 30))
}

few_rounds <- function(..., rounds = 2) ellboost(..., rounds = rounds, threads = 1)

test_that("update() does not drop weights or groups that came from outside the columns", {
  d <- more_rows()
  outside <- d$w
  fit <- few_rounds(y ~ a, d, weights = outside)
  expect_refusal(update(fit, d, 2, threads = 1), "`weights` from outside")
  expect_identical(
    update(fit, list(x = d, y = d$y, weights = outside), 2, threads = 1)$forest,
    few_rounds(y ~ a, d, weights = outside, rounds = 4)$forest
  )
  fit <- few_rounds(y ~ a, d, group = rep(1:6, 10), valid = 0.3)
  expect_refusal(update(fit, d, 2, valid = 0.3, threads = 1), "`group` from outside")
  none <- NULL
  expect_s3_class(update(few_rounds(y ~ a, d, weights = none), d, 2, threads = 1), "ellboost")
})

test_that("the constants of an outcome keep their values from training", {
  d <- more_rows()
  above <- function(limit, rounds) few_rounds(I(y > limit) ~ a, d, rounds = rounds)
  limit <- 3
  expect_identical(update(above(1, 2), d, 2, threads = 1)$forest, above(1, 4)$forest)
})

test_that("an outcome or weights that depend on the other rows are not read from more data", {
  d <- more_rows()
  outside <- d$w
  for (formula in c(rank(y) ~ a, as.numeric(factor(k)) ~ a, cbind(y, cumsum(w)) ~ a)) {
    expect_refusal(few_rounds(formula, d, valid = d[1:30, ]), "depends on the other rows")
  }
  expect_refusal(few_rounds(y ~ a, d, weights = w * outside, valid = d), "the other rows")
  halved <- function(x) x / 2
  expect_identical(
    few_rounds(halved(y) ~ a, d, valid = d)$log, few_rounds(I(y / 2) ~ a, d, valid = d)$log
  )
})

test_that("binned data finds its formula's functions where the caller does", {
  d <- more_rows()
  whole <- function(x) round(x) # the package has a function of this name too
  expect_identical(
    ellboost(ell_data(whole(y) ~ a, d), rounds = 2, valid = d)$log,
    ellboost(round(y) ~ a, d, rounds = 2, valid = d)$log
  )
})

test_that("a status of 1 and 2 keeps its coding in rows that have no 2", {
  skip_if_not_installed("survival")
  d <- more_rows()
  log_of <- function(formula) few_rounds(formula, d, family = "aft", valid = d[d$status == 1, ])$log
  expect_identical(
    log_of(survival::Surv(y, status) ~ a), log_of(survival::Surv(y, status == 2) ~ a)
  )
})

test_that("a loss written in R goes on with the classes that it began with", {
  d <- more_rows()
  loss <- ell_loss(function(y, link) list(gradient = link - y, hessian = 1))
  fit <- few_rounds(k ~ a, d, family = loss)
  turned <- transform(d, k = factor(k, c("yes", "no")))
  expect_identical(
    update(fit, turned, 2, family = loss, threads = 1)$forest,
    few_rounds(k ~ a, d, family = loss, rounds = 4)$forest
  )
  binned <- ell_data(k ~ a, turned, threads = 1)
  expect_refusal(update(fit, binned, 2, family = loss, threads = 1), "another outcome")
})

test_that("a checkpoint is not resumed with other validation rows, or another written loss", {
  d <- more_rows()
  control <- ell_control(checkpoint = tempfile())
  on.exit(unlink(control$checkpoint))
  squared <- ell_loss(function(y, link) list(gradient = link - y, hessian = 1))
  signs <- ell_loss(function(y, link) list(gradient = sign(link - y), hessian = 1))
  go <- function(family, valid, rounds) {
    few_rounds(
      y ~ a, d,
      family = family, valid = valid, metric = "mae", control = control, rounds = rounds
    )
  }
  go(squared, d[1:30, ], 2)
  expect_refusal(go(squared, d[31:60, ], 4), "other data in `valid`")
  expect_refusal(go(signs, d[1:30, ], 4), "other family")
  expect_identical(go(squared, d[1:30, ], 4)$log$round, 1:4)

  unlink(control$checkpoint)
  few_rounds(k ~ a, d, control = control)
  expect_refusal(few_rounds(k ~ a, transform(d, k = toupper(k)), control = control), "other data")
})
