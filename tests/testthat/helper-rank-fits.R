# Fits that must come out the same on a whole table and on its shards. No column has more values
# than bins, so the ranks find the cuts of one process.

shard_table <- function(rows = 1500, seed = 3) {
  withr::local_seed(seed)
  x <- as.data.frame(matrix(round(runif(rows * 35), 2), rows))
  x[3:12] <- lapply(x[3:12], function(u) floor(u * 5))
  x$V2[runif(rows) < 0.2] <- NA
  x$kind <- factor(sample(letters, rows, TRUE), letters)
  x$fine <- round(runif(rows) * 600)
  score <- sin(5 * x$V1) + x$V20 * x$V35 * 3 + x$V5 / 3 + (x$kind %in% c("a", "k", "t", "z")) +
    is.na(x$V2) + x$V27 + rnorm(rows, sd = 0.3) - 2
  list(
    x = x[names(x) != "fine"], fine = x, score = score, weights = rexp(rows) * (runif(rows) > 0.1),
    noise = rnorm(rows, sd = 0.2), query = (seq_len(rows) - 1L) %/% 10L
  )
}

# The arguments of `ellboost()`, with those of `ell_control()` as a list.
shard_cases <- function(wanted = TRUE) {
  table <- shard_table()
  other <- shard_table(400, 4)
  other <- list(x = other$x, y = other$score > 0.5, offset = other$noise)
  x <- table$x
  y <- table$score
  plain <- function(...) utils::modifyList(list(x = x, y = y, rounds = 3), list(...))
  classes <- function(score) cut(score, c(-Inf, -0.5, 0.5, 1.5, Inf))
  sparse <- as.matrix(x[13:35])
  sparse[sparse < 0.9] <- 0
  two <- cbind(a = y, b = 100 * table$noise + x$V14 * 50, c = x$V30 - y)
  lifetime <- right_censored(round(exp(y), 1) + 0.1, table$noise < 0.1)
  grade <- findInterval(y, 0:2)
  log_cosh <- ell_loss(function(y, link) list(gradient = tanh(link - y), hessian = 1))
  cases <- list(
    gaussian = plain(weights = table$weights, offset = table$noise),
    deep = plain(max_depth = 12, lambda = 0, rounds = 2),
    sampled = plain(subsample = 0.6, colsample = 0.5),
    by_node = plain(
      subsample = 0.5, colsample = 0.8,
      control = list(sampling = "gradient", colsample_level = 0.7, colsample_node = 0.5)
    ),
    one_column = list(x = x["V1"], y = y, rounds = 2),
    wide_bins = list(x = table$fine, y = y + table$fine$fine / 200, rounds = 2, max_bin = 1024),
    sparse = list(x = sparse, y = y, rounds = 3, format = "sparse"),
    sparse_sampled = list(
      x = sparse, y = two, rounds = 2, colsample = 0.6, format = "sparse",
      control = list(vector_leaves = TRUE)
    ),
    multinomial = plain(y = classes(y), max_depth = 4, valid = 0.3, metric = c("logloss", "auc")),
    class_on_one_rank = plain(y = replace(as.character(y > 0.5), 1:40, "early"), rounds = 2),
    vector_leaves = plain(y = two, control = list(vector_leaves = TRUE)),
    best_first = plain(max_leaves = 12, max_depth = Inf),
    best_first_classes = plain(y = classes(y), max_leaves = 5, rounds = 2),
    constraints = plain(control = list(
      monotone = c(V27 = 1, V1 = -1), interactions = list(c("V1", "V20", "V35"), c("V5", "V27"))
    )),
    dropout = plain(rounds = 4, subsample = 0.8, control = list(dropout = 0.5, parallel_trees = 2)),
    binomial = plain(
      y = y > 0.5, weights = table$weights, offset = table$noise, rounds = 30, learning_rate = 1,
      max_depth = 3, early_stop = 2, metric = c("logloss", "auc", "pr_auc", "error", "rmse"),
      valid = list(share = 0.2, other = other)
    ),
    tweedie = plain(y = pmax(y, 0), family = ell_tweedie(1.5), offset = table$noise, max_depth = 3),
    huber = plain(family = "huber", weights = table$weights, max_depth = 3),
    quantiles = plain(
      family = ell_quantile(c(0.2, 0.5)), weights = table$weights, max_depth = 3, rounds = 2
    ),
    aft = plain(y = lifetime, family = ell_aft(), max_depth = 3, valid = 0.2),
    cox = plain(
      y = lifetime, family = "cox", max_depth = 3, valid = 0.2,
      metric = c("neg_partial_loglik", "concordance")
    ),
    ranking = plain(
      y = grade, family = ell_rank(), group = table$query, max_depth = 3, valid = 0.2,
      min_child_weight = 0.01, metric = c("ndcg@5", "map")
    ),
    written = plain(
      family = log_cosh, max_depth = 3, valid = 0.2,
      metric = ell_metric("middle", function(y, prediction, weights) median(abs(y - prediction)))
    )
  )
  cases[wanted]
}

# This rank's rows of the arguments. Shards end at multiples of ten, as the queries do.
shard_of <- function(parts, comm, shares) {
  if (is.null(comm)) {
    return(parts)
  }
  tens <- ceiling(seq_len(nrow(parts$x)) / 10)
  rows <- which(tens %in% shard_rows(max(tens), comm, shares))
  by_row <- intersect(names(parts), c("x", "y", "weights", "offset", "group"))
  parts[by_row] <- some_rows(parts[by_row], rows)
  if (is.list(parts$valid)) parts$valid$other <- shard_of(parts$valid$other, comm, rev(shares))
  parts
}

# `own` has this rank's device, threads and storage. Only rank 0's seed may count.
fit_shard <- function(case, comm = NULL, shares = 1, own = list(), fit = ellboost) {
  withr::local_seed(1 + rank_of(comm))
  withr::local_options(ellboost.page_format = case$format)
  case$format <- NULL
  case$control <- do.call(ell_control, as.list(case$control))
  own <- utils::modifyList(list(device = "cpu", threads = 1), own)
  without_usage(do.call(fit, c(shard_of(case, comm, shares), own, list(comm = comm))))
}

without_usage <- function(fit) unclass(fit)[names(fit) != "usage"]

# `ranks` has each rank's list of fits.
expect_fits_of_one_process <- function(ranks, expected) {
  for (rank in seq_along(ranks)) {
    testthat::expect_gt(length(ranks[[rank]]), 0L)
    for (name in names(ranks[[rank]])) {
      info <- paste(name, "on rank", rank - 1L, "of", length(ranks))
      expect_identical(ranks[[rank]][[name]], expected[[name]], info = info)
    }
  }
}
