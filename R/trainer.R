# A trainer grows one model, a round at a time:
#   grow(rates, more)      a round for each rate. Gives the metrics, as [metric, set, round]
#   margins(set, link)     those of a validation set, by number, through an inverse link
#   baseline(round)        for a Cox model, its baseline hazard after so many rounds; else NULL
#   result()               the engine's `intercept`, `forest`, `usage` and `too_light`
#   close()                frees its memory
# Margins are those of this rank's rows, but `validation` marks its rows among all ranks'.
# `start` is NULL, or a model to go on from. Outputs are in the model's order throughout.

new_trainer <- function(binned, family, settings, seed, run, validation = no_validation(),
                        start = NULL) {
  codes <- if (family$name == "multinomial") binned$outcome$codes + 1L
  # A GPU takes no empty table, and the CPU gives the other ranks the same answers.
  if (binned$rows == 0) run$device <- cpu_device
  loss <- written_loss(family, binned, validation$held_out, run$threads)
  if (!is.null(start) && !is.null(codes)) start <- order_outputs(start, order(codes))
  is_written <- vapply(validation$metrics, function(metric) is.null(metric$engine), NA)
  plan <- list(
    settings = settings_for_engine(family, settings, seed, binned$schema),
    held_out = own_rows(binned, validation$held_out),
    groups = binned[["group"]],
    watched = unname(lapply(validation$sets, function(set) {
      groups <- (set$binned %||% binned)[["group"]]
      rows <- own_rows(binned, set$rows)
      list(data = set$binned$pointer, rows = rows, groups = groups, where = set$where)
    })),
    metrics = lapply(validation$metrics[!is_written], `[[`, "engine"),
    intercept = as.double(start$intercept %||% if (!is.null(loss)) loss$intercept()),
    forest = start$forest
  )
  check_ranked_groups(binned, family, validation)
  pointer <- engine_trainer_new(binned$pointer, plan, storage_for_engine(binned$storage), run)

  margins <- function(set, link = "identity") {
    values <- engine_trainer_margins(pointer, set, link)
    if (is.unsorted(codes)) values[, codes, drop = FALSE] else values
  }
  grow_in_engine <- function(rates, more) {
    if (is.null(loss)) {
      return(engine_trainer_grow(pointer, rates, more))
    }
    unlist(lapply(rates, function(rate) {
      engine_trainer_begin(pointer)
      found <- loss$derivatives(margins(0L))
      engine_trainer_end(pointer, rate, found$gradient, found$hessian, loss$weights)
    }))
  }
  written <- written_metrics(validation$metrics[is_written], validation$sets, binned, family)
  grow <- function(rates, more) {
    figures <- array(NA_real_, c(length(is_written), length(validation$sets), length(rates)))
    if (!any(is_written)) {
      figures[] <- grow_in_engine(rates, more)
    }
    for (i in seq_len(length(rates) * any(is_written))) {
      figures[!is_written, , i] <- grow_in_engine(rates[i], more || i < length(rates))
      figures[is_written, , i] <- written(function(set) margins(set, family$link))
    }
    figures
  }
  baseline <- function(round) if (family$name == "cox") engine_trainer_baseline(pointer, round)
  list(
    grow = grow, margins = margins, baseline = baseline, close = function() engine_free(pointer),
    result = function() order_outputs(engine_trainer_result(pointer), codes)
  )
}

check_ranked_groups <- function(binned, family, validation) {
  if (isTRUE(family[["uses_groups"]])) check_groups_on_one_rank(binned)
  kinds <- unlist(lapply(validation$metrics, function(metric) metric$engine$kind))
  if (!any(kinds %in% group_metrics)) {
    return()
  }
  for (set in validation$sets) check_groups_on_one_rank(set$binned %||% binned, set$where)
}

settings_for_engine <- function(family, settings, seed, schema) {
  rates <- settings$learning_rate
  settings$learning_rate <- rates[1L]
  settings$column_weights <- weights_of_features(settings$column_weights, schema$name)
  settings$max_step <- settings$max_step %||% family$max_step
  settings$constraints <- constraints_for_engine(settings, schema, family)
  c(settings, list(
    family = family_for_engine(family), seed = seed, rate_varies = any(rates != rates[1L]),
    caller_finds_gradients = !is.null(family$derivatives)
  ))
}

# The engine's outputs follow the codes of the classes; a model's follow the classes themselves.
order_outputs <- function(trained, output_of_class) {
  if (!is.unsorted(output_of_class)) {
    return(trained)
  }
  trained$intercept <- trained$intercept[output_of_class]
  forest <- trained$forest
  if (has_vector_leaves(forest)) {
    trained$forest$value <- forest$value[output_of_class, , drop = FALSE]
    return(trained)
  }
  outputs <- length(output_of_class)
  round_starts <- (seq_len(count_trees(forest) %/% outputs) - 1L) * outputs
  trained$forest <- pick_trees(forest, rep(round_starts, each = outputs) + output_of_class)
  trained
}
