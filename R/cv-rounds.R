# The rounds of a cross-validation. Every fold trains on the same pages, with its own rows held out.
# The folds take turns, a stretch of rounds at a time, and the rounds are judged in order once every
# fold has them: so the length of a stretch changes no result.

# `fold` is from `draw_folds()`, `family` is settled, and `metrics` are from `check_metrics()`.
# `patience` may be NULL. `after_round(round, figures, models)` may be too, and stops with TRUE.
# Gives `figures` as [metric, fold, round], `best_round`, `usage`, `too_light` and, if asked for,
# the out-of-fold `predictions` at the best round.
run_folds <- function(binned, family, settings, seed, run, fold, metrics, patience = NULL,
                      after_round = NULL, predicts = FALSE, fold_names = seq_len(max(fold))) {
  team <- new_fold_team(binned, family, settings, seed, run, fold, metrics, fold_names)
  on.exit(team$close())
  early_stop <- if (!is.null(patience)) list(patience = patience, set = 1L)
  judge <- new_judge(early_stop, list(metrics = metrics), NULL, 0L)
  is_stepwise <- !is.null(after_round)
  stretches <- list()
  done <- 0L
  is_over <- FALSE
  while (!is_over) {
    end <- end_of_stretch(done, settings, judge$best(), patience, is_stepwise, team$takes_turns())
    latest <- stretches[[length(stretches) + 1L]] <- team$grow_to(end)
    means <- first_metric_means(latest)
    for (i in seq_along(means)) {
      done <- done + 1L
      judge$note(done, array(means[i], c(1L, 1L, 1L)))
      is_stopped <- is_stepwise && after_round(done, latest[, , i, drop = FALSE], team$models)
      is_over <- any(is_stopped, done == settings$rounds, judge$is_over(done))
      if (is_over) break
    }
  }
  figures <- array(unlist(stretches), c(length(metrics), length(fold_names), done))
  best <- if (settings$dropout > 0) done else best_mean_round(figures, metrics[[1L]])
  predictions <- if (predicts) team$predict(best)
  c(list(figures = figures, best_round = best, predictions = predictions), team$report())
}

# As far as is sure to be needed. A fold that had to close walks all its trees to start again, so
# then the stretches grow. Dropout changes earlier trees, and cannot run ahead of a callback.
end_of_stretch <- function(done, settings, best, patience, is_stepwise, takes_turns) {
  end <- if (is_stepwise) done + 1 else (best %||% 1) + as.double(patience %||% Inf)
  if (takes_turns && settings$dropout == 0) end <- max(end, done + max(done %/% 2, 10))
  as.integer(min(end, settings$rounds))
}

first_metric_means <- function(figures) colMeans(matrix(figures[1L, , ], ncol(figures)))

best_mean_round <- function(figures, metric) {
  means <- first_metric_means(figures)
  c(if (metric$maximize) which.max(means) else which.min(means), length(means))[1L]
}

# The folds together. The first fold's first stretch shows whether all can stay open at once.
new_fold_team <- function(binned, family, settings, seed, run, fold, metrics, fold_names) {
  count <- length(fold_names)
  progress <- new_progress("Cross-validating", as.double(settings$rounds) * count)
  grown <- double(count)
  members <- lapply(seq_len(count), function(k) {
    own <- list(report = if (!is.null(progress$report)) {
      function(done) progress$report(sum(grown <<- replace(grown, k, max(done, grown[k]))))
    })
    where <- function() paste0("In fold ", fold_names[k], ": ")
    set <- function() list(rows = engine_in_fold(fold, k), where = where())
    new_fold(binned, family, settings, seed, metrics, set, function(before) {
      reporting(run, own, before)
    })
  })
  takes_turns <- NA
  grow_to <- function(end) {
    figures <- lapply(members, function(member) {
      figures <- member$grow_to(end)
      if (is.na(takes_turns)) {
        is_tight <- binned$rows > 0 && !have_room(count, member$usage(), binned, run)
        takes_turns <<- is_true_on_any_rank(binned[["comm"]], is_tight)
      }
      if (takes_turns || end == settings$rounds) member$close()
      figures
    })
    aperm(array(unlist(figures), c(dim(figures[[1L]])[-2L], count)), c(1L, 3L, 2L))
  }
  predict <- function(round) {
    parts <- lapply(members, function(member) member$last_predictions(round))
    values <- engine_join_folds(parts, own_rows(binned, fold))
    with_outputs_named(values, output_names(members[[1L]]$model(round)))
  }
  report <- function() {
    peak <- function(name) max(vapply(members, function(member) member$usage()[[name]], 0))
    usage <- sapply(c("peak_host_bytes", "peak_device_bytes"), peak, simplify = FALSE)
    list(
      usage = c(usage, list(side_by_side = !takes_turns)),
      too_light = all(vapply(members, function(member) member$is_too_light(), NA))
    )
  }
  list(
    grow_to = grow_to, predict = predict, report = report,
    takes_turns = function() isTRUE(takes_turns),
    models = function(round) lapply(members, function(member) member$model(round)),
    close = function() {
      for (member in members) member$close(keeps = FALSE)
      progress$close()
    }
  )
}

# Without a limit it is not known how much is free, and the other folds take no more than this.
most_host_bytes_beside <- 2^30
most_of_card_beside <- 1 / 8

# Whether `count` trainers fit at once, going by the `usage` of one. Half of the room stays free,
# for what a deep tree takes later. A trainer whose pages or state are not resident takes it all.
have_room <- function(count, usage, binned, run) {
  side <- if (run$device == cpu_device) "host" else "device"
  if (usage$row_state != side || usage$pages[[side]] < sum(usage$pages)) {
    return(FALSE)
  }
  fits <- function(side, most) {
    peak <- usage[[paste0("peak_", side, "_bytes")]]
    limit <- binned$storage[[paste0(side, "_bytes")]] %||% Inf
    (count - 1) * (peak - binned$page_bytes[[side]]) <= min((limit - peak) / 2, most)
  }
  fits("host", most_host_bytes_beside) &&
    (side == "host" || fits(side, most_of_card_beside * engine_gpus()$bytes[run$device + 1L]))
}

# One fold, which opens its trainer when it needs one and keeps its trees when it closes.
new_fold <- function(binned, family, settings, seed, metrics, own_set, run_after) {
  trainer <- trained <- predictions <- NULL
  done <- 0L
  is_too_light <- TRUE
  peaks <- c(peak_host_bytes = 0, peak_device_bytes = 0)
  classes <- family_classes(family, binned)

  open <- function(start, before) {
    set <- own_set()
    validation <- list(sets = list(set), held_out = set$rows, metrics = metrics)
    trainer <<- new_trainer(binned, family, settings, seed, run_after(before), validation, start)
  }
  result <- function() {
    if (!is.null(trainer)) {
      trained <<- trainer$result()
      peaks <<- pmax(peaks, unlist(trained$usage[names(peaks)]))
      is_too_light <<- is_too_light && trained$too_light
    }
    trained
  }
  close <- function(keeps = TRUE) {
    if (is.null(trainer)) {
      return(invisible())
    }
    if (keeps) {
      result()
      predictions <<- trainer$margins(1L, family$link)
    }
    trainer$close()
    trainer <<- NULL
  }
  grow_to <- function(end) {
    if (is.null(trainer)) open(trained, done)
    rounds <- seq.int(done + 1L, end)
    done <<- end
    trainer$grow(rates_of(settings, rounds), more = end < settings$rounds)
  }
  model <- function(round) {
    grown <- first_settings(settings, done)
    first_rounds(new_model(binned, result(), family, classes, grown, seed, done, NULL), round)
  }
  # Ends the fold's training: its later rounds are dropped.
  last_predictions <- function(round) {
    close()
    if (round < done) {
      open(model(round), round)
      done <<- round
      close()
    }
    predictions
  }
  list(
    grow_to = grow_to, model = model, last_predictions = last_predictions, close = close,
    usage = function() utils::modifyList(result()$usage, as.list(peaks)),
    is_too_light = function() is_too_light
  )
}
