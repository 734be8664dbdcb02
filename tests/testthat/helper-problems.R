# Each problem reaches paths that the others do not.
make_problems <- function(rows) {
  data <- varied_table(rows)
  withr::local_seed(8)
  x <- data$x
  score <- data$score
  weightless <- duplicated(x$many) & runif(rows) < 0.1
  list(
    gaussian = list(x = x, y = score, offset = rnorm(rows), max_depth = 6),
    binomial = list(
      x = x, y = score > 1, weights = replace(rexp(rows), weightless, 0), offset = rnorm(rows),
      max_depth = 8, alpha = 0.5, min_gain = 0.1
    ),
    multinomial = list(x = x, y = cut(score, c(-Inf, -1, 0, 2, Inf)), max_depth = 4),
    stump = list(x = x["X26"], y = score, max_depth = 1),
    wide_gradients = list(
      x = x, y = score * rlnorm(rows, sdlog = 8), weights = rlnorm(rows, sdlog = 6), max_depth = 5
    ),
    wrapping_counters = list(x = x[c("flag", "few")], y = 1e3 * sign(score), max_depth = 3),
    few_batches = list(x = x[c(1:9, 30:38)], y = score, max_depth = 13, lambda = 0),
    batched_levels = list(x = x[1:12], y = score, max_depth = 14, lambda = 0),
    deep = list(x = x[c("X1", "X26")], y = score, max_depth = 40, lambda = 0)
  )
}

fit_and_predict <- function(problem, device = "cpu", threads = 2, ...) {
  fit <- do.call(ellboost, c(problem, list(rounds = 2, device = device, threads = threads, ...)))
  predictions <- lapply(c("link", "response"), function(type) {
    predict(fit, problem$x, type, offset = problem$offset, device = device, threads = threads)
  })
  c(fit[c("cuts", "intercept", "forest")], predictions)
}
