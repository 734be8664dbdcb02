#' Cox's proportional hazards
#'
#' `family = "cox"` is the default for a right-censored [survival::Surv()] outcome. The link is the
#' logarithm of a row's hazard relative to a baseline, and the response is that relative hazard. The
#' model has no intercept, and takes weights and an offset. Tied times are treated by Breslow's
#' method, as with `ties = "breslow"` in [survival::coxph()]. Times tie only if they are equal.
#'
#' The model keeps Breslow's estimate of the baseline's cumulative hazard as `baseline`, with one
#' value for each time at which a training row had an event. `predict(type = "survival")` uses it,
#' so its curves are steps, and flat after the last event. The estimate is for `best_round`, and any
#' other `rounds` is refused for that type. [update()] estimates it again from the data it is given.
#'
#' Unless `max_step` is set in [ell_control()], a leaf's step is capped at 2. Training sorts the
#' rows by time, so it takes at most 2^31 - 1 of them, and about 90 bytes for each. Estimating the
#' baseline takes up to 72 more for a moment, outside the limits of [ell_storage()].
#' @seealso [ell_aft()] for other kinds of censoring, and [ell_metrics].
#' @examplesIf requireNamespace("survival", quietly = TRUE)
#' fit <- ellboost(
#'   survival::Surv(time, status) ~ age + sex + ph.ecog, data = survival::lung,
#'   family = "cox", rounds = 20, max_depth = 2, threads = 2
#' )
#' predict(fit, head(survival::lung), type = "survival", times = c(180, 365), threads = 2)
#' @name ell_cox
NULL

cox_family <- function() {
  new_family(
    "cox", function(binned, refuse) require_survival(binned, refuse, right_only = TRUE),
    loss = "given", link = "log", engine = list(joint = list(kind = "cox", top = 0L)),
    metric = "neg_partial_loglik", max_step = 2, survival = cox_survival
  )
}

cox_survival <- function(link, times, model) {
  baseline <- model[["baseline"]]
  if (is.null(baseline)) {
    abort_input(
      "`type` cannot be \"survival\" for a fold's model, a callback's on several ranks, or one ",
      "from XGBoost: they have no baseline hazard."
    )
  }
  if (!is_sound_baseline(baseline)) {
    ell_abort("model", "The model is damaged: its `baseline` does not fit.")
  }
  if (baseline$round != model$settings$rounds) {
    abort_input(
      "With `type = \"survival\"`, `rounds` must be ", baseline$round, ": a Cox model keeps its ",
      "baseline hazard only for its best round."
    )
  }
  log_hazard <- c(-Inf, baseline$log_hazard)[findInterval(times, baseline$time) + 1L]
  exp(-exp(outer(link, log_hazard, `+`)))
}

is_sound_baseline <- function(baseline) {
  is.list(baseline) && is_number(baseline$round) &&
    has_fields(baseline, c(time = "double", log_hazard = "double"), length(baseline$time)) &&
    identical(is.unsorted(baseline$time), FALSE)
}
