#' Metrics: how a validation set is judged
#'
#' The `metric` of [ellboost()] takes these names, and results of [ell_metric()]. Each is computed
#' on the device that trains, after every round. [ellboost()]'s `early_stop` follows the first.
#'
#' | `metric` | what it is | better | families |
#' |---|---|---|---|
#' | `"loss"` | the family's own loss; see below | lower | all but ranking and [ell_loss()] |
#' | `"rmse"` | root mean squared error | lower | those that predict the outcome's numbers |
#' | `"mae"` | mean absolute error | lower | the same |
#' | `"mape"` | mean of `abs(error / outcome)` | lower | the same, but for probabilities |
#' | `"error"` | share of wrong classes | lower | binomial, multinomial, multilabel |
#' | `"auc"` | area under the ROC curve | higher | the same |
#' | `"pr_auc"` | average precision, without interpolation | higher | the same |
#' | `"ndcg"` | normalised discounted cumulative gain | higher | ranking; one number for each row |
#' | `"map"` | mean average precision | higher | the same |
#' | `"concordance"` | Harrell's C | higher | Cox, [ell_aft()] |
#'
#' All use the set's weights and offset. Errors are those of the response, and with several
#' outcomes their mean is taken. Ties are handled exactly, so the order of a set's rows does not
#' matter. A metric that does not suit the family is an error before training starts, as is one that
#' a set leaves undefined: AUC with one class, or MAPE with an outcome of zero.
#'
#' @section The family's own loss:
#' This is the default, except for ranking, where that is `"ndcg"`. It is the mean of the loss that
#' [ell_families] gives, and the log names it `"rmse"` (gaussian), `"logloss"` (binomial,
#' multinomial, multilabel), `"deviance"` (Poisson, gamma, Tweedie), `"mae"` (absolute error),
#' `"pinball"` (quantiles), `"huber"`, `"expectile"`, `"neg_loglik"` (accelerated failure time) or
#' `"neg_partial_loglik"` (Cox, for each event). `metric` takes that name too.
#'
#' @section Classes:
#' A proportion counts as that share of a success, and the rest of a failure. With several classes
#' or labels, `"auc"` and `"pr_auc"` are the plain mean over each against the rest. If several
#' classes of a multinomial model tie for the most probable, `"error"` gives each an equal chance.
#'
#' @section Groups:
#' `"ndcg"` and `"map"` need a `group`, and are means over the groups that have an outcome above
#' zero. A group's rows must have one weight; rows with a weight of zero are left out. Tied rows
#' give the mean over all their orders. `"ndcg@10"` and `"map@10"` count only the first 10 rows of
#' each group, and likewise for any other number.
#'
#' NDCG takes outcomes from 0 to 100, with the gain `2^outcome - 1` and the discount
#' `1 / log2(1 + rank)`. For MAP a row is relevant if its outcome is above zero, and the sum of the
#' precisions is divided by the number of relevant rows, or by the cut-off if that is less.
#'
#' @section Concordance:
#' Of the pairs in which one row is known to fail first, this is the share that the model puts in
#' that order, with a half for equal predictions. It is what [survival::concordance()] gives with
#' `timefix = FALSE`. Times must be right-censored.
#'
#' @section Memory:
#' Means take up to 8 bytes for each row. The other metrics sort the rows, so they take at most
#' 2^31 - 1 of them, and about 40 to 60 bytes for each; concordance takes about 120.
#' @examples
#' fit <- ellboost(
#'   I(mag > 4.5) ~ ., data = quakes,
#'   rounds = 200, valid = 0.25, metric = c("auc", "loss"), early_stop = 10, threads = 2
#' )
#' subset(fit$log, round == fit$best_round)
#' @name ell_metrics
NULL

# Gives a list of metrics. Each has a `name`, whether to `maximize` it, and either what the `engine`
# needs to compute it or, if it is written in R, its `measure`.
check_metrics <- function(metric, family) {
  metric <- metric %||% family$metric
  if (is.null(metric)) {
    abort_input("Measuring needs a `metric`, because `ell_loss()` gives no loss to measure.")
  }
  if (inherits(metric, "ell_metric")) metric <- list(metric)
  if (length(metric) == 0L || !(is.character(metric) || is.list(metric))) {
    abort_argument("metric", "one or more names, or results of `ell_metric()`", metric)
  }
  metrics <- lapply(unname(metric), function(one) {
    if (inherits(one, "ell_metric")) unclass(one) else named_metric(one, family)
  })
  names <- metric_names(metrics)
  if (anyDuplicated(names) > 0L) {
    abort_input("`metric` has ", quoted(names[anyDuplicated(names)]), " twice.")
  }
  metrics
}

metric_names <- function(metrics) vapply(metrics, `[[`, "", "name", USE.NAMES = FALSE)

# By the engine's loss.
own_metrics <- c(
  gaussian = "rmse", binomial = "logloss", multinomial = "logloss", poisson = "deviance",
  gamma = "deviance", tweedie = "deviance", absolute = "mae", quantile = "pinball", huber = "huber",
  expectile = "expectile", aft = "neg_loglik"
)

error_metrics <- c("rmse", "mae", "mape")
class_metrics <- c("error", "auc", "pr_auc")
group_metrics <- c("ndcg", "map")
rising_metrics <- c("auc", "pr_auc", group_metrics, "concordance")

names_group_metric <- function(metric) {
  any(sub("@.*", "", unlist(Filter(is.character, as.list(metric)))) %in% group_metrics)
}

own_metric <- function(family) {
  if (family$name == "cox") family$metric else unname(own_metrics[family$loss])
}

suitable_metrics <- function(family) {
  others <- switch(family$name,
    cox = ,
    aft = "concordance",
    rank = group_metrics,
    multinomial = class_metrics,
    multilabel = c("rmse", "mae", class_metrics),
    binomial = c("rmse", "mae", class_metrics, group_metrics),
    custom = c(
      error_metrics, if (family$link == "logit") "error", "auc", "pr_auc",
      if (family$parameters$outputs == 1L) group_metrics
    ),
    if (length(family$engine$levels) <= 1L) c(error_metrics, group_metrics)
  )
  setdiff(c(own_metric(family), others), NA)
}

named_metric <- function(name, family) {
  own <- own_metric(family)
  if (is_string(name) && name == "loss" && !is.na(own)) name <- own
  has_top <- is_string(name) && grepl("^(ndcg|map)@[1-9][0-9]{0,8}$", name)
  kind <- if (has_top) sub("@.*", "", name) else name
  suitable <- suitable_metrics(family)
  if (!is_string(kind) || !kind %in% suitable) {
    wanted <- paste0("one of ", toString(quoted(suitable)), " for a ", family$name, " model")
    abort_argument("metric", wanted, name)
  }
  name <- as.vector(name)
  engine <- list(
    kind = if (kind %in% setdiff(own_metrics, error_metrics)) "loss" else as.vector(kind),
    name = name,
    top = if (has_top) as.integer(sub(".*@", "", name)) else .Machine$integer.max
  )
  list(name = name, maximize = kind %in% rising_metrics, engine = engine)
}
