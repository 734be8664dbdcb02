#' Cross-validation
#'
#' Trains a model for each fold on the rows of the other folds, and measures it on the fold's own
#' after every round. The data is binned once and all the folds share the bins, so a source is read
#' no more often than for one fit. [set.seed()] fixes the folds, and the results are `identical()`
#' on every device and for any threads, batches and storage.
#'
#' All the rows help to choose the bins, and any parameter that a family takes from the data. The
#' limits of `storage` hold: the folds stay in memory together only where there is ample room, and
#' otherwise take turns. The folds and the predictions are in R's memory, outside those limits.
#'
#' @section Stopping:
#' `early_stop` follows the mean over the folds of the first `metric`. A callback (see
#' [ell_control()]) gets that round's rows of `log`, and its `model()` gives a list with each fold's
#' model. Folds that take turns may run some rounds ahead of a callback; those are dropped if it
#' stops.
#'
#' @param ... The data and the settings, as for [ellboost()]: a formula and `data`, `x` and `y`, a
#'   source or binned data, then `rounds`, `metric`, `early_stop` and the rest. There is no `valid`,
#'   and nothing is tuned: `rounds = NULL` means 100, or up to 10,000 with `early_stop`, and
#'   `learning_rate = NULL` means 0.1.
#' @param folds The number of folds to draw, or a vector with each row's fold. If there is a
#'   `group`, drawn folds keep each group whole, and given ones must.
#' @param stratify Whether drawn folds are to be alike in their outcomes: in the classes, in the
#'   events of survival times, or in the tenths of a number (the first, of several). The default is
#'   `TRUE` for classes and survival times. A group counts toward the rarest of its rows' strata.
#' @param control Rarer settings: see [ell_control()]. There can be no `checkpoint`.
#' @return A list of class `ell_cv`, with:
#'   * `log`: a data.table of `round`, `fold`, `metric` and `value`.
#'   * `summary`: a data.table of `round`, `metric`, and the `mean` and `sd` over the folds.
#'   * `best_round`: the first round with the best mean of the first metric. With `dropout`, which
#'     changes earlier trees, it is the last round.
#'   * `fold`: each row's fold.
#'   * `predictions`: for each row, the response that the model of its fold gives at `best_round`,
#'     shaped as by [predict()][predict.ellboost].
#'   * `family`, `settings`, and `usage`: `peak_host_bytes`, `peak_device_bytes`, and whether there
#'     was room for the folds `side_by_side`.
#' @examples
#' cv <- ell_cv(Species ~ ., data = iris, rounds = 200, early_stop = 10, threads = 2)
#' cv
#' head(cv$predictions)
#' fit <- ellboost(Species ~ ., data = iris, rounds = cv$best_round, threads = 2)
#'
#' # No chick is both trained on and measured
#' ell_cv(weight ~ ., data = ChickWeight, group = Chick, folds = 4, rounds = 50, threads = 2)
#' @export
ell_cv <- function(..., folds = 5, stratify = NULL, control = ell_control()) {
  given <- ...names()
  # A lazy argument, so that its checks run once the ranks are together and can fail together.
  ellboost(..., control = with_folding(control, folds, stratify, given))
}

# `ellboost()` reads the data and the settings, and ends in `cross_validate()` if it finds this.
with_folding <- function(control, folds, stratify, given) {
  refuse_arguments("valid", given, "The folds are the validation sets.")
  check_made_by(control, "control", "ell_control")
  if (!is.null(control$checkpoint)) abort_input("`ell_cv()` cannot keep a `checkpoint`.")
  structure(control, folding = check_folding(folds, stratify))
}

# The `count` of folds and whether to `stratify`, or the folds as `given`.
check_folding <- function(folds, stratify) {
  if (!is.atomic(folds) || is.null(folds) || is.raw(folds) || !is.null(dim(folds))) {
    abort_argument("folds", "a number of folds, or a vector with each row's fold", folds)
  }
  if (length(folds) == 1L) {
    if (!is.null(stratify)) stratify <- check_flag(stratify, "stratify")
    return(list(count = check_count(folds, "folds", least = 2L), stratify = stratify))
  }
  if (!is.null(stratify)) abort_input("Unused argument: `stratify`. The folds are given.")
  list(given = folds)
}

cross_validate <- function(binned, family, settings, hardware, watch) {
  comm <- binned[["comm"]]
  watch <- shared_watch(watch, comm)
  run <- run_for_training(hardware, binned)
  family <- family_to_train(family, settings, watch, binned, run)
  metrics <- check_metrics(watch$metric, family)
  seed <- draw_seed(comm)
  given <- watch$folding$given
  if (!is.null(given)) given <- join_given_folds(given, binned)
  fold <- if (is.null(given)) {
    draw_folds(binned, family, watch$folding$count, seed, watch$folding$stratify)
  } else {
    number_folds(given, binned)
  }
  names <- if (identical(given %||% fold, fold)) {
    seq_len(max(fold))
  } else {
    unname(given[replace(integer(max(fold)), fold, seq_along(fold))])
  }
  check_folds_can_train(fold, names, binned)

  after_round <- if (length(watch$callbacks) > 0L) {
    function(round, figures, models) {
      log <- fold_log(figures, metrics, names, round)
      asked_to_stop(watch$callbacks, round, settings, log, function() models(round), comm)
    }
  }
  found <- run_folds(
    binned, family, settings, seed, run, fold, metrics, watch$early_stop$patience, after_round,
    predicts = TRUE, fold_names = names
  )
  if (found$too_light) warn_too_light(settings)
  rounds <- seq_len(dim(found$figures)[3L])
  cv <- list(
    log = fold_log(found$figures, metrics, names, rounds),
    summary = summarise_folds(found$figures, metrics, rounds),
    best_round = found$best_round, fold = own_rows(binned, given %||% fold),
    predictions = found$predictions,
    family = family$name, family_parameters = family$parameters, outcome = binned$terms$outcome,
    settings = first_settings(settings, length(rounds)), usage = found$usage
  )
  structure(cv, class = "ell_cv")
}

fold_log <- function(figures, metrics, folds, rounds) {
  plain_data_table(list(
    round = rep(rounds, each = length(metrics) * length(folds)),
    fold = folds[slice.index(figures, 2L)],
    metric = rep_len(metric_names(metrics), length(figures)), value = as.double(figures)
  ))
}

summarise_folds <- function(figures, metrics, rounds) {
  by_fold <- matrix(aperm(figures, c(2L, 1L, 3L)), ncol(figures))
  means <- colMeans(by_fold)
  plain_data_table(list(
    round = rep(rounds, each = length(metrics)),
    metric = rep_len(metric_names(metrics), length(means)), mean = means,
    sd = sqrt(colSums(sweep(by_fold, 2L, means)^2) / (nrow(by_fold) - 1))
  ))
}

#' @export
print.ell_cv <- function(x, ...) {
  best <- lapply(x$summary, `[`, x$summary$round == x$best_round)
  figures <- paste0(signif(best$mean, 5L), " (sd ", signif(best$sd, 3L), ")")
  title <- paste0(
    "<ell_cv> ", format_family(x$family, x$family_parameters), " model of ", x$outcome, ", in ",
    counted(nrow(x$log) / nrow(x$summary), "fold"), " of ", counted(length(x$fold), "row")
  )
  print_fields(x, title, c(
    trees = format_trees(x$settings),
    sampling = format_sampling(x$settings),
    constraints = format_constraints(x$settings),
    "best round" = x$best_round,
    structure(figures, names = best$metric)
  ))
}
