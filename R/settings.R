# Checks on settings that depend on one another, or on the data.

most_vector_outputs <- 256L

check_growth <- function(settings) {
  if (settings$max_depth == Inf && settings$max_leaves == Inf) {
    abort_input("`max_depth` must be finite unless `max_leaves` is.")
  }
}

check_sampling <- function(settings) {
  if (settings$sampling == "gradient" && settings$subsample == 1) {
    abort_input("`sampling = \"gradient\"` has no effect unless `subsample` is below 1.")
  }
  if (settings$parallel_trees > 1L && all(c(settings$subsample, column_shares(settings)) == 1)) {
    abort_input("`parallel_trees` would all be alike: make `subsample` or `colsample` less than 1.")
  }
  weights <- settings$column_weights
  if (!is.null(weights) && all(weights > 0) && all(column_shares(settings) == 1)) {
    abort_input(
      "`column_weights` has no effect unless one is 0, or `colsample`, `colsample_level` or ",
      "`colsample_node` is below 1."
    )
  }
}

column_shares <- function(settings) {
  c(tree = settings$colsample, level = settings$colsample_level, node = settings$colsample_node)
}

check_column_weights <- function(weights) {
  if (is.null(weights)) {
    return(NULL)
  }
  if (!is.numeric(weights) || length(weights) == 0L || !all(is.finite(weights) & weights >= 0)) {
    abort_argument("column_weights", "finite numbers, 0 or more", weights)
  }
  if (!is.null(names(weights)) && !has_own_names(weights)) {
    abort_input("`column_weights` must be without names, or have a different name for each weight.")
  }
  structure(as_plain_double(weights), names = names(weights))
}

# A weight for each of the `features`, the largest being 1. Empty if none was given.
weights_of_features <- function(weights, features) {
  if (is.null(weights)) {
    return(double())
  }
  if (!is.null(names(weights))) {
    at <- match_features(names(weights), features, "column_weights")
    weights <- replace(rep(1, length(features)), at, weights)
  } else if (length(weights) != length(features)) {
    abort_input(
      "`column_weights` has ", counted(length(weights), "value"), " and no names, but the data ",
      "has ", counted(length(features), "feature"), "."
    )
  }
  if (max(weights) == 0) abort_input("`column_weights` leaves no feature with a weight above 0.")
  weights / max(weights)
}

# The family as it will be trained on this data, if the settings and the rows suit it.
family_to_train <- function(family, settings, watch, binned, run) {
  family <- settle_family(family, binned, run)
  check_numbered_rows(count_all_rows(binned), numbering_work(family, watch))
  check_vector_leaves(settings, family, binned)
  family
}

check_vector_leaves <- function(settings, family, binned) {
  if (!settings$vector_leaves) {
    return()
  }
  outputs <- count_outputs(family, family_classes(family, binned), binned$outcome$columns)
  if (outputs < 2L || outputs > most_vector_outputs) {
    abort_input(
      "`vector_leaves` needs from 2 to ", most_vector_outputs, " outputs (several outcomes, or ",
      "the classes of a multinomial model), but this model has ", outputs, "."
    )
  }
}

# One rate, or one for each of the `rounds` that follow so many `before`.
check_rates <- function(rates, rounds, before = 0L) {
  if (is.function(rates)) {
    rates <- blaming("`learning_rate`", vapply(before + seq_len(rounds), rates, 0))
  }
  is_sound <- is.numeric(rates) && all(is.finite(rates) & rates > 0)
  if (!is_sound || !length(rates) %in% c(1L, rounds)) {
    abort_argument("learning_rate", "a finite number above 0, or one for each round", rates)
  }
  one_if_equal(as_plain_double(rates))
}

# These parts of `ell_control()` do not shape a model, and it does not keep them.
hook_names <- c("callbacks", "checkpoint", "checkpoint_every")

settings_in <- function(control) unclass(control)[!names(control) %in% hook_names]

check_watch <- function(valid, metric, early_stop, control, settings, env, has_formula) {
  valid <- check_valid(valid, has_formula)
  folding <- attr(control, "folding") # from `ell_cv()`, whose folds stand for one set
  sets <- if (is.null(folding)) valid else list(folds = folding)
  if (length(sets) == 0L && !is.null(metric)) {
    abort_input("`metric` needs `valid`: data, or a share of the rows.")
  }
  early_stop <- check_early_stop(early_stop, sets, settings)
  watch <- list(valid = valid, metric = metric, early_stop = early_stop, folding = folding)
  c(watch, list(env = env), control[hook_names])
}

check_callbacks <- function(callbacks) {
  if (is.function(callbacks)) callbacks <- list(callbacks)
  if (!is.null(callbacks) && !(is.list(callbacks) && all(vapply(callbacks, is.function, NA)))) {
    abort_argument("callbacks", "a function, or a list of functions", callbacks)
  }
  callbacks
}

# Made and checked once, when the package is built.
usual_control <- ell_control()
