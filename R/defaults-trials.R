# The search for settings. A trial is a referee's verdict, along with the `settings` that it judged.

tried_settings <- c("max_depth", "colsample_node", "vector_leaves", "lambda", "min_child_weight")
depth_ladder <- c(1L, 2L, 4L, 6L, 8L, 10L)
most_rows_to_climb <- 1e6

# Where a few columns act together, a node needs to see more of them. That is tried if it is quick.
wide_share <- 0.7
most_rounds_to_retry <- 150L

run_trials <- function(referee, settings, open, facts, first) {
  try_with <- function(changes, from = settings) {
    trial <- fill_open(replace(settings, tried_settings, from[tried_settings]), changes, open)
    trial <- trial_settings(trial, open, facts, trial$max_depth)
    c(referee$judge(trial, patience_for(trial, facts)), list(settings = trial))
  }
  try_depth <- function(depth) try_with(list(max_depth = depth))
  if (!"max_depth" %in% open || settings$dropout > 0 || facts$rows > most_rows_to_climb) {
    return(list(try_depth(first)))
  }
  trials <- climb_depths(try_depth, first)
  if ("vector_leaves" %in% open) {
    trials <- c(trials, list(naming_vector_leaves(try_with(shared_trees(settings, first)))))
  }
  best <- best_of(trials)
  if (!"colsample_node" %in% open || best$round > most_rounds_to_retry) {
    return(trials)
  }
  c(trials, list(try_with(list(colsample_node = wide_share), best$settings)))
}

# Classes that lie apart in the same columns gain from sharing their splits. Such a tree needs
# leaves for them all, and light penalties, since most classes have little Hessian in any one leaf.
shared_trees <- function(settings, first) {
  list(
    vector_leaves = TRUE, max_depth = max(first, 4L),
    lambda = settings$lambda / 10, min_child_weight = settings$min_child_weight / 50
  )
}

best_of <- function(trials) trials[[which.min(vapply(trials, `[[`, 0, "loss"))]]

first_depth <- function(rows) {
  c(2L, 4L, 6L, 8L)[1L + sum(rows >= 2000, rows >= many_rows, rows > most_rows_to_climb)]
}

# Goes deeper while that helps, and shallower if the first step did not.
climb_depths <- function(try_depth, first) {
  trials <- list(try_depth(first))
  least <- trials[[1L]]$loss
  deeper <- depth_ladder[depth_ladder > first]
  shallower <- rev(depth_ladder[depth_ladder < first])
  for (depths in list(deeper, shallower)) {
    for (depth in depths) {
      trial <- trials[[length(trials) + 1L]] <- try_depth(depth)
      gain <- least - trial$loss
      least <- min(least, trial$loss)
      if (!isTRUE(gain > 0.005 * abs(least))) break
    }
    if (least < trials[[1L]]$loss) break
  }
  trials
}

# Trials take long steps, to be quick: the longer for shallow trees, which learn less in a round.
trial_settings <- function(settings, open, facts, depth) {
  rate <- facts$pace * if (facts$rows < many_rows) 0.12 else 0.18
  rate <- min(signif(rate * max(4 / depth, 1), 2L), 0.5)
  settings <- fill_open(settings, list(max_depth = depth, learning_rate = rate), open)
  rounds <- if ("learning_rate" %in% open) 300 else 100 / mean(settings$learning_rate)
  # The time for dropout grows with the square of the rounds.
  if (settings$dropout > 0) rounds <- min(rounds, 200)
  rounds <- min(rounds, most_rounds / settings$parallel_trees, settings$rounds)
  first_settings(settings, as.integer(ceiling(rounds)))
}

patience_for <- function(settings, facts) {
  if (settings$dropout > 0) {
    return(settings$rounds)
  }
  as.integer(min(max(ceiling(2 * facts$pace / mean(settings$learning_rate)), 10), settings$rounds))
}
