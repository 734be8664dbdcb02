#' Add rounds to a model
#'
#' Goes on training from a model's `best_round`, with its features, bins, family, settings and seed.
#' On the same data, 50 rounds and 50 more give the `identical()` trees of 100. On other data, the
#' new trees correct the model's errors there. The model that is given does not change.
#'
#' @inheritParams ellboost
#' @param object A model from [ellboost()].
#' @param data A data frame or a source, if the model came from a formula; `list(x = , y = )`, or a
#'   source of those, if it did not; or the result of [ell_data()] with the model's bins. If
#'   a formula's `weights` or `group` did not come from columns, it must be a list or binned data.
#' @param rounds The number of rounds to add.
#' @param ... Must be empty.
#' @param learning_rate As for [ellboost()], for the new rounds; a function gets their numbers in
#'   the whole model. The default is the model's own, if that is constant.
#' @param family Only for a model of [ell_loss()], which does not keep its function: that again.
#' @return A model of class `ellboost`. Its `log` goes on from the earlier one. With `early_stop`,
#'   `best_round` is the best of the new rounds, even if the given model was better.
#' @examples
#' fit <- ellboost(mag ~ ., data = quakes, rounds = 20, threads = 2)
#' longer <- update(fit, quakes, rounds = 30, threads = 2)
#' at_once <- ellboost(mag ~ ., data = quakes, rounds = 50, threads = 2)
#' identical(ell_trees(longer), ell_trees(at_once))
#' @importFrom stats update
#' @export
update.ellboost <- function(object, data, rounds, ..., learning_rate = NULL, valid = NULL,
                            metric = NULL, early_stop = NULL, family = NULL, device = "auto",
                            threads = NULL, storage = ell_storage(), comm = NULL) {
  if (!missing(data)) comm <- comm_of(data, comm)
  caller <- parent.frame()
  together(comm, {
    check_no_dots(...length(), ...names())
    start <- validate_model(object)
    refuse_imported(start, "be trained further")
    start <- first_rounds(start, start$best_round)
    if (missing(data)) abort_input("`data` is needed: a model does not keep its training data.")
    if (missing(rounds)) abort_input("`rounds` is needed: the number of rounds to add.")
    family <- family_to_resume(start, check_family(family))
    settings <- extend_settings(start$settings, rounds, learning_rate)
    watch <- check_watch(
      valid, metric, early_stop, usual_control, settings, caller, has_formula(start)
    )
    hardware <- check_hardware(device, threads, comm)
    check_same_plan(comm, settings, family, watch)
    check_same_on_ranks(comm, list(object = start[c("intercept", "forest", "seed")]))

    check_nothing_outside(data, start)
    binned <- bin_like(data, start, storage, hardware, watch$env)
    if (!inherits(data, "ell_data")) {
      on.exit(ell_free(binned))
    } else if (!missing(storage)) {
      binned$storage <- check_limits_only(storage)
    }
    fit <- fit_binned(binned, family, settings, hardware, watch, start)
    fit[c("terms", "classes", "outcome_type")] <- start[c("terms", "classes", "outcome_type")]
    fit
  })
}

family_to_resume <- function(model, given) {
  own <- family_of(model)
  if (own$name != "custom") {
    if (!is.null(given)) abort_input("Unused argument: `family`. The model keeps its own.")
    return(own)
  }
  if (!identical(given[c("name", "parameters")], own[c("name", "parameters")])) {
    abort_input("`family` must be the `ell_loss()` that the model was trained with.")
  }
  given
}

extend_settings <- function(settings, rounds, learning_rate) {
  before <- settings$rounds
  rounds <- check_count(rounds, "rounds", most = .Machine$integer.max - before)
  if (is.null(learning_rate) && length(settings$learning_rate) > 1L) {
    abort_input("`learning_rate` is needed, because the model's own has followed a schedule.")
  }
  rates <- check_rates(learning_rate %||% settings$learning_rate, rounds, before)
  if (!identical(rates, settings$learning_rate) || length(rates) > 1L) {
    earlier <- rates_of(settings, seq_len(before))
    settings$learning_rate <- one_if_equal(c(earlier, rep_len(rates, rounds)))
  }
  settings$rounds <- before + rounds
  settings$max_bin <- NULL
  # A model from before a setting existed was trained as its default is.
  usual <- c(list(max_leaves = Inf, subsample = 1, colsample = 1), settings_in(usual_control))
  c(settings, usual[!names(usual) %in% names(settings)])
}
