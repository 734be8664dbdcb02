# What the package chooses when `rounds` is not given. Every rule goes by the data and the seed
# alone, never by time or hardware.

usual_sampling <- list(subsample = 0.75, colsample_node = 0.3)
most_rounds <- 10000L
least_rate <- 0.01
many_rows <- 10000

# The names of the settings that are left to the package, or NULL if `rounds` is given. `is_missing`
# has an entry for each argument that bears on the choice.
open_settings <- function(control, is_missing) {
  if (!is_missing[["rounds"]] || !is.null(attr(control, "folding"))) {
    return(NULL)
  }
  # Shares of the columns multiply, so one that is given stands alone.
  shares <- c("colsample_level", "colsample_node")
  has_share <- !is_missing[["colsample"]] || any(shares %in% attr(control, "given")) ||
    any(unlist(control[shares]) < 1)
  # The trial of vector leaves has a depth of its own.
  has_leaves <- !is_missing[["max_depth"]] || "vector_leaves" %in% attr(control, "given") ||
    control$vector_leaves
  c(
    setdiff(names(which(is_missing)), "colsample"),
    if (!has_share) "colsample_node", if (!has_leaves) "vector_leaves"
  )
}

# The most rounds that can be chosen. A schedule ends with its last rate above zero.
rounds_allowed_by <- function(rates) {
  if (is.function(rates)) {
    found <- blaming("`learning_rate`", vapply(seq_len(most_rounds), rates, 0))
    return(max(which(c(is.na(found) | found <= 0, TRUE))[1L] - 1L, 1L))
  }
  if (length(rates) > 1L) length(rates) else most_rounds
}

fill_open <- function(settings, values, open) {
  values <- values[names(values) %in% open]
  replace(settings, names(values), values)
}

# `settings` hold what was given, and as their `rounds` the most that are allowed.
choose_and_fit <- function(binned, family, settings, open, hardware, watch) {
  watch <- shared_watch(watch, binned[["comm"]])
  run <- run_for_training(hardware, binned)
  family <- family_to_train(family, settings, watch, binned, run)
  family["settle"] <- list(NULL) # so that the final fit does not do it again
  seed <- watch$seed <- seed_for(watch$checkpoint, binned[["comm"]])

  validation <- open_validation(
    watch$valid, watch$metric, binned, family, seed, hardware, watch$env
  )
  on.exit(validation$close())
  # A source may not be readable twice.
  watch$valid <- Map(function(given, set) set$binned %||% given, watch$valid, validation$sets)

  facts <- facts_of(binned, family)
  if (!suits_vector_leaves(binned, family)) open <- setdiff(open, "vector_leaves")
  if ("min_child_weight" %in% open && !family$loss %in% losses_of_unit_hessian) {
    facts$hessian <- first_hessian(binned, family, settings, facts, seed, run)
  }
  settings <- fill_open(settings, usual_penalties(facts, family), open)
  referee <- if (is.null(watch$early_stop)) {
    fold_referee(binned, family, facts, seed, run, validation$held_out)
  } else {
    set_referee(binned, family, seed, run, validation, watch$early_stop)
  }
  choice <- choose_trees(referee, settings, open, facts, !is.null(watch$early_stop))
  fit <- fit_binned(binned, family, choice$settings, hardware, watch)
  fit$chosen <- list(settings = open, by = choice$by, trials = choice$trials)
  fit
}

# With a checkpoint's seed, the same choice is made again.
seed_for <- function(checkpoint, comm) {
  seed <- draw_seed(comm)
  if (is.null(checkpoint)) {
    return(seed)
  }
  kept <- from_rank(comm, {
    check_can_write(checkpoint)
    tryCatch(load_model(checkpoint)$seed, ellboost_error = function(e) NULL)
  })
  if (is_number(kept)) kept else seed
}

# Beyond this, the labels and draws for holding rows out would take gigabytes of R's memory.
most_rows_to_split <- 2e7

# The `rows` that count, their typical `weight`, how many are in the `rarest` class (or how many
# events there are), the `pace` of learning rates, and a row's `hessian`. Unless there are too many
# rows, also each one's `weights` and `class`, where there are any.
facts_of <- function(binned, family) {
  rows <- count_all_rows(binned)
  facts <- list(rows = rows, weight = 1, rarest = rows, pace = 1, hessian = 1)
  # The softmax's Hessian is doubled, which halves its steps.
  if (family$name == "multinomial") facts$pace <- 2
  if (rows > most_rows_to_split) {
    return(facts)
  }
  labels <- all_labels(binned)
  weights <- facts$weights <- labels[["weights"]]
  counts <- if (is.null(weights)) TRUE else weights > 0
  if (!is.null(weights)) {
    facts$rows <- facts$rarest <- sum(counts)
    facts$weight <- signif(stats::median(weights[counts]), 2L)
  }
  if (family$name == "poisson") facts$rarest <- min(facts$rows, sum(labels$outcome[counts]))
  if (family$name %in% c("binomial", "multinomial")) {
    facts$class <- strata_of(binned, family)
    sizes <- tabulate(facts$class[counts])
    facts$rarest <- min(sizes[sizes > 0L])
  }
  facts
}

# Penalties are on the scale of the Hessians, which for these losses is about a row's weight.
losses_of_unit_hessian <- c("gaussian", "huber", "expectile", "absolute", "quantile")

most_rows_a_leaf <- 10

usual_penalties <- function(facts, family) {
  rows <- if (family$loss %in% losses_of_unit_hessian) 4 else 1
  least <- min(rows / 2, facts$rarest / 20, most_rows_a_leaf * facts$hessian)
  list(lambda = 2 * rows * facts$weight, min_child_weight = signif(least * facts$weight, 2L))
}

# A row's mean Hessian at the intercept, for a weight of one. With rare events it is about their
# rate. Of several outputs it is the least, but for those that lack even two events.
first_hessian <- function(binned, family, settings, facts, seed, run) {
  stump <- list(
    rounds = 1L, learning_rate = 0.1, max_depth = 1L, max_leaves = Inf, subsample = 1,
    dropout = 0, parallel_trees = 1L, vector_leaves = FALSE
  )
  trainer <- new_trainer(binned, family, replace(settings, names(stump), stump), seed, run)
  on.exit(trainer$close())
  trainer$grow(stump$learning_rate, more = FALSE)
  forest <- trainer$result()$forest
  weight <- if (is.null(facts[["weights"]])) facts$rows else sum(facts$weights)
  hessians <- forest$cover[utils::head(forest$tree_start, -1L) + 1L] / weight
  min(hessians[hessians * facts$rows > 1.5], max(hessians))
}

# The `settings` with their depth, rate and rounds, what they were chosen `by`, and the `trials`.
choose_trees <- function(referee, settings, open, facts, stops_early) {
  first <- if ("max_depth" %in% open) first_depth(facts$rows) else settings$max_depth
  try_all <- function() run_trials(referee, settings, open, facts, first)
  trials <- if (stops_early) {
    try_all()
  } else if (!is.null(referee)) {
    # A fold can be unfit to train on or to judge by. Any other fault comes back in the final fit.
    unless_refused(try_all())
  }
  if (is.null(trials)) {
    settings <- trial_settings(settings, open, facts, first)
    rounds <- min(settings$rounds, if (facts$rows > most_rows_to_split) Inf else 20L)
    return(list(settings = first_settings(settings, rounds), by = "the table's size alone"))
  }
  settings <- final_settings(best_of(trials), settings, open, facts, stops_early)
  list(settings = settings, by = referee$by, trials = table_of_trials(trials, referee$sign))
}

table_of_trials <- function(trials, sign) {
  column <- function(read) unlist(lapply(trials, read))
  setting <- function(name) column(function(trial) trial$settings[[name]][1L])
  plain_data_table(c(
    sapply(c(tried_settings, "learning_rate"), setting, simplify = FALSE),
    list(
      rounds = column(function(trial) trial$round),
      value = column(function(trial) trial$loss) * sign
    )
  ))
}

# The final fit goes as far as the best trial did, in shorter steps. It goes a little further for
# the rows that the trial lacked, and further still if the trial was improving when it ended.
final_settings <- function(trial, allowed, open, facts, stops_early) {
  rate <- trial$settings$learning_rate
  rounds <- trial$round
  settings <- fill_open(allowed, trial$settings[tried_settings], open)
  if ("learning_rate" %in% open) settings$learning_rate <- rate
  if ("learning_rate" %in% open && settings$dropout == 0) {
    distance <- rate * rounds * if (rounds > 0.9 * trial$settings$rounds) 1.6 else 1.2
    wanted <- if (facts$rows < many_rows) 1000 else 600
    wanted <- min(wanted, most_rounds / settings$parallel_trees)
    # The caller's patience is in rounds, and steps too short would use it up on noise.
    least <- max(rate / 5, if (stops_early) 0.05)
    settings$learning_rate <- signif(min(max(distance / wanted, least), rate), 2L)
    rounds <- as.integer(ceiling(distance / settings$learning_rate))
  }
  if (stops_early) {
    return(settings)
  }
  if (trial$has_learnt) {
    return(first_settings(settings, rounds))
  }
  first_settings(fill_open(settings, list(learning_rate = least_rate), open), 1L)
}

# For `print()`: the chosen settings as they would be given.
format_chosen <- function(model) {
  chosen <- model[["chosen"]]
  if (is.null(chosen)) {
    return(NULL)
  }
  values <- vapply(model$settings[chosen$settings], format, "")
  c(chosen = toString(paste(names(values), "=", values)), "chosen by" = chosen$by)
}
