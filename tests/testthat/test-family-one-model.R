# Every family gives one model, wherever and however it is trained.

family_problems <- function(rows) {
  withr::local_seed(11)
  x <- matrix(runif(rows * 6), rows)
  mean <- exp(2 * x[, 1] - x[, 2] * x[, 3])
  amount <- rgamma(rows, 2) * mean
  weights <- rexp(rows) * (runif(rows) > 0.05)
  offset <- rnorm(rows, sd = 0.3)
  problem <- function(family, y, ...) list(x = x, y = y, family = family, max_depth = 4, ...)
  full <- function(...) problem(..., weights = weights, offset = offset)
  # As `survival::Surv()` makes it.
  lifetimes <- cbind(amount, amount * (1 + x[, 6]), sample(0:3, rows, replace = TRUE))
  lifetimes <- structure(lifetimes, type = "interval", class = "Surv")
  died <- right_censored(amount, x[, 6] > 0.3)
  shared <- ell_control(vector_leaves = TRUE)
  list(
    poisson = full("poisson", rpois(rows, mean)),
    gamma = problem("gamma", amount),
    tweedie = full(ell_tweedie(1.3), amount * (x[, 6] > 0.5)),
    huber = full("huber", amount),
    expectile = problem(ell_expectile(0.8), amount),
    expectiles = full(ell_expectile(c(0.1, 0.5, 0.51)), amount),
    absolute = problem("absolute", round(amount), subsample = 0.5),
    quantiles = full(ell_quantile(c(0.1, 0.5, 0.51)), amount),
    vector_quantiles = problem(ell_quantile(1:2 / 3), amount, control = shared),
    proportions = full("binomial", amount / (1 + amount)),
    multilabel = full("multilabel", x[, 1:3] > runif(rows)),
    normal = full("aft", lifetimes),
    logistic = problem(ell_aft("logistic", 0.5), died, subsample = 0.7),
    extreme = problem(ell_aft("extreme", 2), lifetimes)
  )
}

problems <- family_problems(5003)
fit_seeded <- function(...) withr::with_seed(1, fit_and_predict(...))
expected <- lapply(problems, fit_seeded, threads = 1)

expect_one_model <- function(...) {
  for (name in names(problems)) {
    same <- identical(fit_seeded(problems[[name]], ...), expected[[name]])
    testthat::expect_true(same, label = name)
  }
}

test_that("no family's model depends on the threads, the instructions or the pages", {
  expect_one_model(threads = 3, storage = ell_storage("mmap", page_rows = 777))
  for (set in other_instruction_sets()) {
    withr::with_options(list(ellboost.instruction_set = set), expect_one_model())
  }
})

test_that("the GPU gives the CPU's model of every family, from every storage", {
  skip_without_gpu()
  expect_one_model("cuda")
  for (where in c("host", "mmap")) {
    expect_one_model("cuda", storage = ell_storage(where, page_rows = 2000))
  }
})
