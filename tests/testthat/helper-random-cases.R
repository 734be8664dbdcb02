# Random cases for test-properties.R: whole calls as a user writes them, with columns of every type
# and any family. A case has the `parts` of the data, and the other `arguments` of `ellboost()`.

extreme_numbers <- c(-Inf, -1e308, -1, -0, 0, 5e-324, 1e-320, 1, 1 + 2^-52, 1e308, Inf, NaN)

random_typed_column <- function(rows) {
  draw <- function(values) values[sample.int(length(values), rows, replace = TRUE)]
  steps <- draw(seq_len(one_of(2, 9, 1000)))
  has_integer64 <- is_installed("bit64")
  column <- one_of(
    draw(extreme_numbers), round(rnorm(rows), 1), rcauchy(rows)^3, sort(runif(rows)), steps - 2L,
    steps %% 2 == 0, paste0(draw(c("a", "B", "\u00e9", "a,\"b\" c")), steps),
    factor(paste0("f", steps), paste0("f", 1001:1)), ordered(steps, 1000:1),
    as.Date("2020-02-28") + steps, as.POSIXct("2020-03-29", "UTC") + 30 * steps,
    as.difftime(steps, units = "mins"),
    if (has_integer64) bit64::as.integer64(2^60) + steps else steps
  )
  column[runif(rows) < one_of(0, 0, 0.2, 0.9)] <- NA
  column
}

random_typed_table <- function(rows, width) {
  columns <- replicate(width, random_typed_column(rows), simplify = FALSE)
  list2DF(stats::setNames(columns, sprintf("typed %d", seq_len(width))), rows)
}

# What each column's order says, as numbers about zero.
random_score <- function(x) {
  effects <- lapply(x, function(column) {
    sin(runif(1, 0, 9) * rank(ranks_or_labels(column), ties.method = "min") / nrow(x)) * rnorm(1)
  })
  Reduce(`+`, effects) / sqrt(ncol(x)) + rnorm(nrow(x), sd = 0.5)
}

ranks_or_labels <- function(column) {
  if (is.character(column) || is.factor(column) && !is.ordered(column)) {
    labels <- as.character(column)
    return(factor(labels, sort(unique(labels), method = "radix")))
  }
  if (inherits(column, "integer64")) column <- column - bit64::as.integer64(2^60)
  values <- as.double(column)
  match(values, sort(unique(values)))
}

classes_of <- function(score, count) {
  factor(LETTERS[ceiling(count * rank(score, ties.method = "first") / length(score))])
}

# The `family` with its outcome `y`, and whether it has `several` outputs.
random_family <- function(score) {
  rows <- length(score)
  amount <- round(64 * exp(score) * rexp(rows) + 1) / 64
  as_surv <- function(type, ...) structure(cbind(amount, ...), type = type, class = "Surv")
  died <- as_surv("right", c(TRUE, runif(rows - 1) < 0.7))
  single <- function(family, y) list(family = family, y = y, several = FALSE)
  several <- function(family, y) list(family = family, y = y, several = TRUE)
  one_of(
    single("gaussian", one_of(score, amount, 1e-20 * score, 1e15 + round(score))),
    single("binomial", one_of(classes_of(score, 2), score > median(score), plogis(score))),
    several("multinomial", classes_of(score, one_of(3, 7))),
    several("gaussian", cbind(a = score, b = 1e6 * amount)),
    several("multilabel", cbind(a = score > median(score), b = seq_len(rows) %% 2 == 0)),
    single("poisson", ceiling(amount) - (seq_len(rows) > 1)), single("gamma", amount),
    single(ell_tweedie(1.3), amount * (score >= median(score))),
    single(one_of("absolute", "huber", ell_expectile(0.8), ell_quantile(0.1)), round(amount, 1)),
    several(one_of(ell_quantile, ell_expectile)(c(0.2, 0.5, 0.9)), amount),
    single("cox", died),
    single(
      ell_aft(one_of("normal", "logistic", "extreme")),
      one_of(died, as_surv("interval", 2 * amount, sample(0:3, rows, replace = TRUE)))
    ),
    single(ell_rank(one_of("lambdamart", "pairwise"), one_of(3, Inf)), pmin(floor(amount), 4))
  )
}

random_constraints <- function(x, may_be_monotone) {
  some <- function(names) names[runif(length(names)) < 0.5]
  has_order <- !vapply(x, function(column) is.factor(ranks_or_labels(column)), NA)
  directed <- some(names(x)[has_order & may_be_monotone])
  directions <- stats::setNames(sample(c(-1, 1), length(directed), replace = TRUE), directed)
  sets <- Filter(length, list(some(names(x)), some(names(x))))
  list(
    monotone = one_of(NULL, NULL, directions), interactions = one_of(NULL, NULL, sets),
    max_step = one_of(NULL, NULL, 0.5)
  )
}

random_validation <- function(parts, family) {
  rows <- nrow(parts$x)
  metrics <- suitable_metrics(check_family(family))
  if (is.null(parts$group)) metrics <- setdiff(metrics, group_metrics)
  if (identical(attr(parts$y, "type"), "interval")) metrics <- "loss"
  if (is.double(parts$y) && any(unclass(parts$y) == 0)) metrics <- setdiff(metrics, "mape")
  list(
    valid = one_of(0.3, some_rows(parts, sample.int(rows, rows, replace = TRUE))),
    metric = metrics[sample.int(length(metrics), min(length(metrics), 2))]
  )
}

random_case <- function(seed, sizes) {
  shape <- random_shape(seed, sizes)
  withr::local_seed(-seed)
  rows <- nrow(shape$x)
  typed <- random_typed_table(rows, one_of(1, 4))
  x <- one_of(shape$x, typed, cbind(shape$x, typed))
  problem <- random_family(random_score(x))
  name <- check_family(problem$family)$name
  group <- if (name == "rank") sample.int(1 + rows %/% one_of(5, 60), rows, replace = TRUE)
  weights <- one_of(NULL, rpois(rows, 2), rlnorm(rows, sdlog = 3))[group %||% seq_len(rows)]
  offset <- if (name != "multinomial") one_of(NULL, round(16 * rnorm(rows)) / 64)
  parts <- list(x = x, y = problem$y, weights = weights, offset = offset, group = group)

  is_vector <- problem$several && one_of(TRUE, FALSE)
  control <- c(
    shape$control[c("sampling", "colsample_level", "colsample_node")],
    random_constraints(x, !is_vector && name != "multinomial"),
    vector_leaves = is_vector, dropout = one_of(0, 0, 0, 0.5),
    parallel_trees = if (shape$subsample < 1) one_of(1, 2) else 1
  )
  arguments <- c(
    shape[!names(shape) %in% c(names(parts), "control")],
    list(family = problem$family, control = do.call(ell_control, control), rounds = 3),
    list(learning_rate = one_of(0.3, 0.3, c(0.5, 0.2, 0.1))),
    if (rows > 50 && one_of(TRUE, FALSE)) random_validation(parts, problem$family)
  )
  list(parts = Filter(length, parts), arguments = arguments)
}

# Small, and of the families that the naive learner knows. Real weights keep its gains from tying.
random_naive_case <- function(seed) {
  withr::local_seed(seed)
  rows <- sample(20:60, 1)
  x <- random_typed_table(rows, sample(4, 1))
  score <- random_score(x)
  y <- one_of(score, classes_of(score, 2), classes_of(score, 3), cbind(score, 3 * rnorm(rows)))
  is_vector <- (nlevels(y) > 2 || is.matrix(y)) && one_of(TRUE, FALSE)
  control <- c(
    random_constraints(x, !is_vector && nlevels(y) < 3),
    vector_leaves = is_vector, level_smoothing = one_of(0.5, 10), level_penalty = one_of(0, 1, 2)
  )
  list(
    parts = Filter(length, list(
      x = x, y = y, weights = runif(rows, 0.5, 3),
      offset = if (nlevels(y) < 3) one_of(NULL, rnorm(rows, sd = 0.3))
    )),
    arguments = c(
      random_settings(),
      list(max_leaves = one_of(Inf, 3, 6), control = do.call(ell_control, control), max_bin = 2048)
    )
  )
}
