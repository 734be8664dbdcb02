# From binned data to a model: the rounds, and what happens between them.

# `watch` holds the checked `valid`, `metric`, `early_stop`, `callbacks`, `checkpoint` and
# `checkpoint_every`, and the formula's `env`. `settings` count the rounds of `start` too.
fit_binned <- function(binned, family, settings, hardware, watch, start = NULL) {
  comm <- binned[["comm"]]
  watch <- shared_watch(watch, comm)
  run <- run_for_training(hardware, binned)
  family <- family_to_train(family, settings, watch, binned, run)
  classes <- family_classes(family, binned)
  seed <- start$seed %||% watch[["seed"]] %||% draw_seed(comm)
  checkpoint <- open_checkpoint(watch, binned, family, settings)
  judged_after <- if (is.null(start)) 0L else start$settings$rounds
  start <- checkpoint$model %||% start
  seed <- start$seed %||% seed
  validation <- open_validation(
    watch$valid, watch$metric, binned, family, seed, hardware, watch$env
  )
  on.exit(validation$close())
  if (!is.null(checkpoint)) checkpoint$note_sets(validation$sets)

  before <- start$settings$rounds %||% 0L
  progress <- new_progress("Training", settings$rounds - before)
  on.exit(progress$close(), add = TRUE)
  trainer <- new_trainer(
    binned, family, settings, seed, reporting(run, progress), validation, start
  )
  on.exit(trainer$close(), add = TRUE, after = FALSE)

  judge <- new_judge(watch$early_stop, validation, start$log, judged_after)
  model <- function(done, figures, trained = trainer$result(), has_baseline = TRUE) {
    log <- new_log(unlist(figures), validation, seq_len(done - before) + before)
    best <- judge$best() %||% done
    fit <- new_model(
      binned, trained, family, classes, first_settings(settings, done), seed, best,
      join_logs(start$log, log)
    )
    if (has_baseline) fit$baseline <- trainer$baseline(best)
    fit
  }
  is_last <- function(done, figures) {
    latest <- figures[[length(figures)]]
    judge$note(done, latest)
    if (isTRUE(done %% checkpoint$every == 0L)) checkpoint$write(model(done, figures))
    # A baseline takes all the ranks, and a callback may ask on only one.
    so_far <- function() model(done, figures, has_baseline = count_ranks(comm) == 1L)
    asked_to_stop(
      watch$callbacks, done, settings, new_log(latest, validation, done), so_far, comm
    ) || judge$is_over(done)
  }
  is_stepwise <- !is.null(watch$early_stop) || length(watch$callbacks) > 0L
  stride <- if (is_stepwise) 1L else checkpoint$every %||% settings$rounds
  last <- if (judge$is_over(before)) before else settings$rounds
  grown <- grow_in_strides(trainer, settings, before, last, stride, is_last)

  trained <- trainer$result()
  if (trained$too_light && grown$done > before) warn_too_light(settings)
  fit <- model(grown$done, grown$figures, trained)
  if (!is.null(checkpoint)) checkpoint$write(fit)
  fit
}

# Stops after each multiple of `stride` to ask whether that round `is_last()`.
grow_in_strides <- function(trainer, settings, done, last, stride, is_last) {
  figures <- list()
  while (done < last) {
    rounds <- seq.int(done + 1L, done + min(stride - done %% stride, last - done))
    done <- rounds[length(rounds)]
    figures[[length(figures) + 1L]] <- trainer$grow(rates_of(settings, rounds), more = done < last)
    if (is_last(done, figures)) break
  }
  list(done = done, figures = figures)
}

rates_of <- function(settings, rounds) {
  rates <- settings$learning_rate
  if (length(rates) == 1L) rep(rates, length(rounds)) else rates[rounds]
}

# The settings as they would have been for so many rounds.
first_settings <- function(settings, rounds) {
  if (length(settings$learning_rate) > 1L && rounds > 0L) {
    settings$learning_rate <- one_if_equal(rates_of(settings, seq_len(rounds)))
  }
  settings$rounds <- rounds
  settings
}

one_if_equal <- function(x) if (all(x == x[1L])) x[1L] else x

# Follows the first metric of one set, for early stopping. A resumed fit has a `log` of the rounds
# that were judged before.
new_judge <- function(early_stop, validation, log, judged_after) {
  best <- NULL
  if (is.null(early_stop)) {
    return(list(note = function(...) NULL, best = function() NULL, is_over = function(...) FALSE))
  }
  metric <- validation$metrics[[1L]]
  least <- Inf
  consider <- function(round, value) {
    if (is.na(value)) {
      abort_input("Cannot stop early: ", ticked(metric$name), " is missing in round ", round, ".")
    }
    if (metric$maximize) value <- -value
    if (is.null(best) || value < least) {
      least <<- value
      best <<- round
    }
  }
  set <- names(validation$sets)[early_stop$set]
  for (i in which(log$round > judged_after & log$set == set & log$metric == metric$name)) {
    consider(log$round[i], log$value[i])
  }
  list(
    note = function(round, figures) consider(round, figures[1L, early_stop$set, 1L]),
    best = function() best,
    is_over = function(round) !is.null(best) && round - best >= early_stop$patience
  )
}

asked_to_stop <- function(callbacks, round, settings, log, model, comm) {
  is_asked <- FALSE
  for (callback in callbacks) {
    answer <- callback(list(round = round, rounds = settings$rounds, log = log, model = model))
    is_asked <- is_asked || identical(answer, "stop")
  }
  length(callbacks) > 0L && is_true_on_any_rank(comm, is_asked)
}

warn_too_light <- function(settings) {
  is_sampled <- settings$subsample < 1
  ell_warn(
    "No tree could split, so the model is a constant: the ", if (is_sampled) "sampled ",
    "rows weigh too little for each side to reach `min_child_weight` (", settings$min_child_weight,
    "). Lower it, ", if (is_sampled) "raise `subsample`, ", "or scale up the weights."
  )
}
