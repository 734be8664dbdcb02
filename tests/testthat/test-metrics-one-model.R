# The metrics and the joint losses give one model and one log, wherever they run.

judged_problems <- function(rows) {
  set.seed(1)
  x <- matrix(rnorm(rows * 3), rows)
  signal <- x[, 1] + rnorm(rows)
  group <- sample(rows / 12, rows, TRUE)
  weights <- rexp(rows)[group] * (runif(rows) > 0.1)
  lives <- right_censored(ceiling(20 * exp(signal)), runif(rows) < 0.7)
  classes <- cut(signal, c(-Inf, -1, 1, Inf))
  relevance <- pmax(round(signal * 2) / 2, 0)
  problem <- function(y, family, metric, ...) {
    list(x = x, y = y, family = family, metric = metric, ...)
  }
  of_classes <- c("loss", "error", "auc", "pr_auc")
  list(
    errors = problem(exp(signal), "gamma", c("loss", "rmse", "mae", "mape"), weights = weights),
    plain = problem(signal > 0, "binomial", of_classes),
    classes = problem(classes, "multinomial", of_classes, weights = weights),
    cox = problem(lives, "cox", c("loss", "concordance"), weights = weights, offset = x[, 2]),
    pairwise = problem(relevance, ell_rank("pairwise"), c("ndcg", "map@3"), group = group),
    lambdamart = problem(
      relevance, ell_rank(top = 5), c("ndcg@3", "map"),
      group = group, weights = weights
    )
  )
}

expect_one_log <- function(problems, ...) {
  for (name in names(problems)) {
    outcome_of <- function(how) {
      set.seed(2)
      fit <- do.call(ellboost, c(problems[[name]], how, rounds = 2, max_depth = 3, valid = 0.5))
      fit[c("forest", "log", "baseline")]
    }
    expected <- outcome_of(list(device = "cpu", threads = 1))
    for (how in list(...)) expect_true(identical(outcome_of(how), expected), label = name)
  }
}

test_that("threads and pages change neither the model nor the log", {
  expect_one_log(
    judged_problems(84000),
    list(device = "cpu", threads = 4, storage = ell_storage("mmap", page_rows = 9999))
  )
})

test_that("the instruction set changes neither the model nor the log", {
  fit <- function(set, problem) {
    withr::local_options(ellboost.instruction_set = set)
    set.seed(2)
    do.call(ellboost, c(problem, rounds = 2, valid = 0.5))[c("forest", "log", "baseline")]
  }
  for (problem in judged_problems(3000)) {
    expect_length(unique(lapply(engine_host()$instruction_sets, fit, problem)), 1L)
  }
})

test_that("a GPU gives the CPU's model and log", {
  skip_without_gpu()
  on_card <- function(where) list(device = "cuda", storage = ell_storage(where, page_rows = 333))
  expect_one_log(judged_problems(900), on_card("device"), on_card("host"), on_card("mmap"))
})

test_that("a GPU's sorts and scans of many blocks give the CPU's model and log", {
  skip_without_gpu()
  expect_one_log(judged_problems(24000)[c("plain", "cox", "lambdamart")], list(device = "cuda"))
})

test_that("a GPU orders scores that differ in their last bits, in short runs and in long ones", {
  skip_without_gpu()
  problems <- judged_problems(84000)[c("plain", "cox", "lambdamart")]
  for (distinct in c(2e5, 1000, 10, 1)) {
    offset <- sample(distinct, 84000, replace = TRUE) / distinct + 1e-12 * runif(84000)
    expect_one_log(lapply(problems, replace, "offset", list(offset)), list(device = "cuda"))
  }
  expect_one_log(problems, list(device = "cuda"))
})
