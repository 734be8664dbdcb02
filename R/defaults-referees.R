# A referee measures settings on rows that they were not trained on:
#   judge(settings, patience)  the best `round`, its `loss`, and whether the model `has_learnt`
#   sign                       -1 if the metric is the negative of that loss
#   by                         those rows, in words

fold_count <- 5L
least_units_to_split <- 10L
enough_rows_held_out <- 2500

# NULL if rows cannot be held out. `unseen` rows are the caller's own share, and judge nothing.
fold_referee <- function(binned, family, facts, seed, run, unseen) {
  is_too_large <- count_all_rows(binned) > most_rows_to_split
  if (is_too_large || min(count_units(binned), facts$rows) < least_units_to_split) {
    return(NULL)
  }
  # Fold 0 is always trained on. The more rows there are, the fewer folds are needed.
  fold <- draw_folds(binned, family, fold_count, seed)
  count <- min(ceiling(enough_rows_held_out * fold_count / facts$rows), fold_count)
  fold[fold > count] <- 0L
  fold[unseen] <- 0L
  if (!is.null(facts[["class"]])) fold[tabulate(facts$class)[facts$class] == 1L] <- 0L
  if (any(tabulate(fold[(facts[["weights"]] %||% 1) > 0], count) == 0L)) {
    return(NULL)
  }
  metrics <- if (is.null(family$derivatives)) check_metrics(NULL, family)
  sign <- if (isTRUE(metrics[[1L]]$maximize)) -1 else 1
  judge <- function(settings, patience) {
    if (is.null(metrics)) {
      return(verdict(written_loss_by_fold(binned, family, settings, seed, run, fold, patience)))
    }
    found <- run_folds(binned, family, settings, seed, run, fold, metrics, patience)
    verdict(sign * matrix(found$figures, count))
  }
  by <- if (count == fold_count) {
    paste0(fold_count, "-fold cross-validation")
  } else {
    paste0(counted(sum(fold > 0L), "held-out row"), if (count > 1L) paste(" in", count, "folds"))
  }
  list(judge = judge, sign = sign, by = by)
}

# The set that the caller named for early stopping, and its first metric.
set_referee <- function(binned, family, seed, run, validation, early_stop) {
  validation$sets <- validation$sets[early_stop$set]
  validation$metrics <- validation$metrics[1L]
  sign <- if (validation$metrics[[1L]]$maximize) -1 else 1
  judge <- function(settings, patience) {
    losses <- follow_trial(
      binned, family, settings, seed, run, validation, patience,
      function(trainer, figures) sign * figures[1L]
    )
    list(round = c(which.min(losses), 1L)[1L], loss = min(losses, Inf, na.rm = TRUE))
  }
  by <- paste("the validation set", ticked(names(validation$sets)))
  list(judge = judge, sign = sign, by = by)
}

# From losses as [fold, round]. The first round is nearly a constant, and the best of many rounds
# beats it a little by luck: so the gain must exceed its standard error over the folds.
verdict <- function(losses) {
  means <- colMeans(losses)
  if (!any(is.finite(means))) abort_input("The held-out rows have no finite loss.")
  round <- unname(which.min(means))
  gains <- losses[, 1L] - losses[, round]
  noise <- if (length(gains) > 1L) stats::sd(gains) / sqrt(length(gains)) else 0
  list(round = round, loss = means[[round]], has_learnt = isTRUE(mean(gains) > noise))
}

# The value of `loss(trainer, figures)` after each round, until it has stopped falling.
follow_trial <- function(binned, family, settings, seed, run, validation, patience, loss) {
  trainer <- new_trainer(binned, family, settings, seed, run, validation)
  on.exit(trainer$close())
  losses <- double()
  for (round in seq_len(settings$rounds)) {
    figures <- trainer$grow(rates_of(settings, round), more = round < settings$rounds)
    losses[round] <- loss(trainer, figures)
    if (round - max(which.min(losses), 0L) >= patience) break
  }
  losses
}

# A loss written in R comes only as derivatives, so its change since the first round is found by
# the trapezoid rule. Gives [fold, round], for as many rounds as the first fold takes.
written_loss_by_fold <- function(binned, family, settings, seed, run, fold, patience) {
  labels <- labels_of(engine_data_labels(binned$pointer), binned, family)
  derivatives <- written_derivatives(family, labels, binned[["comm"]], run$threads)
  weights <- join_ranks(binned, labels$weights)
  follow <- function(k, settings, patience) {
    validation <- no_validation()
    rows <- validation$held_out <- fold == k
    shares <- own_rows(binned, rows * weights / sum(weights[rows]))
    before <- NULL
    change <- 0
    follow_trial(binned, family, settings, seed, run, validation, patience, function(trainer, ...) {
      now <- list(link = trainer$margins(0L))
      now$gradient <- as.vector(derivatives(now$link)$gradient)
      if (!is.null(before)) {
        slope <- (before$gradient + now$gradient) / 2
        change <<- change + sum(join_ranks(binned, shares * slope * (now$link - before$link)))
      }
      before <<- now
      change
    })
  }
  first <- follow(1L, settings, patience)
  settings <- first_settings(settings, length(first))
  do.call(rbind, c(list(first), lapply(seq_len(max(fold))[-1L], follow, settings, Inf)))
}
