# A shard is one rank's rows. The table is the shards one after another, and the ranks agree on
# whatever a single process would have learnt from reading them in that order.

# The ranks' exchanges while they bin one table:
#   gather(step, value)  a list of each rank's value
#   once(step, value)    the same, but only the first time. A rank may start its pass again alone
#   poll()               fails if another rank has
new_shards <- function(comm) {
  are_several <- count_ranks(comm) > 1L
  known <- list()
  gather <- function(step, value) {
    first <- from_rank(comm, list(step = step, value = value))
    if (!identical(first[["step"]], step)) {
      abort_input("The ranks are out of step. The data must stay the same while it is read.")
    }
    # Most ranks have what the first has, which for a million columns is too much to repeat.
    all <- gather_from_ranks(comm, if (!identical(value, first$value)) list(value))
    lapply(all, function(own) if (is.null(own)) first$value else own[[1L]])
  }
  once <- function(step, value) {
    if (!are_several || is.null(known[[step]])) known[[step]] <<- gather(step, value)
    known[[step]]
  }
  poll <- function() if (are_several) engine_mpi_progress()
  list(comm = comm, are_several = are_several, gather = gather, once = once, poll = poll)
}

# Reduces the ranks' values that are not NULL with `merge(so_far, value, place)`.
merge_ranks <- function(values, merge = function(so_far, value, place) so_far) {
  ranks <- which(!vapply(values, is.null, NA))
  so_far <- if (length(ranks) > 0L) values[[ranks[1L]]]
  for (i in ranks[-1L]) {
    place <- list(rank = i - 1L, first_rank = ranks[1L] - 1L)
    so_far <- alike_on_ranks(merge(so_far, values[[i]], place))
  }
  so_far
}

on_first_rank <- function(place) paste(" on rank", place$first_rank)

# A start holds the `terms` of a rank's first batch, what its plan `computes`, and whether it `has`
# weights, an offset and a group. Columns are found by name, so the first rank's order serves all.
merge_starts <- function(first, start, place) {
  if (identical(first, start)) {
    return(first)
  }
  for (part in names(which(start$has != first$has))) {
    where <- c(on_first_rank(place), in_batch(place))
    if (start$has[[part]]) where <- rev(where)
    abort_input(
      "Every rank or none must have ", ticked(part), ", but it is given", where[1L], " and not",
      where[2L], "."
    )
  }
  check_same_features(first$terms$labels, start$terms$labels, place)
  calls <- start$terms$calls[match(first$terms$labels, start$terms$labels)]
  rest_of <- function(start) {
    list(
      "The outcome" = c(start$terms[c("outcome", "trials")], start$computes$outcome),
      "The offset" = start$terms$offsets, "`weights`" = start$computes$weights
    )
  }
  differs <- c(
    sprintf("`%s`", first$terms$labels[!mapply(identical, first$terms$calls, calls)]),
    names(which(!mapply(identical, rest_of(first), rest_of(start))))
  )
  if (length(differs) > 0L) {
    abort_input(
      differs[1L], " is not the same", in_batch(place), " as", on_first_rank(place), ". All ranks ",
      "need the same formula, with the same constants."
    )
  }
  first
}

check_same_features <- function(first, names, place) {
  if (identical(first, names)) {
    return(invisible())
  }
  lone <- list(setdiff(first, names), setdiff(names, first))
  where <- c(on_first_rank(place), in_batch(place))
  for (i in which(lengths(lone) > 0L)) {
    abort_input(
      "All ranks must have the same columns, but ", listed(ticked(lone[[i]])),
      if (length(lone[[i]]) == 1L) " is" else " are", where[i], " and not", where[3L - i], "."
    )
  }
}

# Expressions have been computed by now, each rank's in its own units.
merge_inputs <- function(known, inputs, place) {
  inputs <- lapply(inputs, `[`, match(known$name, inputs$name))
  merged <- merge_types(known, inputs, place, any_labels = TRUE)
  for (j in which(merged$units != inputs$units)) {
    abort_input(
      "Column ", ticked(known$name[j]), " is in ", quoted(inputs$units[j]), in_batch(place),
      ", but in ", quoted(merged$units[j]), " before. A term is computed from it, so give it the ",
      "same units or time zone on all ranks."
    )
  }
  merged
}

# Binned data as this rank's shard, or as a table of its own if there is no `comm`.
as_shard <- function(binned, comm) {
  rank_rows <- unlist(gather_from_ranks(comm, binned$rows))
  if (sum(rank_rows) == 0) alike_on_ranks(abort_input("The data has no rows."))
  if (is.null(comm)) {
    binned[c("comm", "rank_rows")] <- NULL
    return(binned)
  }
  if (comm$size > 1L && is.null(binned[["comm"]]) && !is.null(binned[["group"]])) {
    abort_input("Data with a `group` must be binned by all ranks together: `ell_data(comm = )`.")
  }
  omits_zero <- if (binned$layout == "sparse") binned$blanks$zero >= binned$blanks$missing
  parts <- c("cuts", "schema", "outcome", "terms", "max_bin", "layout", "symbol_bits", "weighted")
  mine <- list(binned[parts], omits_zero, binned[["rank_rows"]])
  if (!identical(mine, from_rank(comm, mine))) {
    abort_input(
      "The binned data is not like that on rank 0. Bin it on all ranks together, with ",
      "`ell_data(comm = )`."
    )
  }
  binned$comm <- comm
  binned$rank_rows <- rank_rows
  binned
}

# The `comm` of a call: its argument, or else that of its binned data.
comm_of <- function(data, comm) comm %||% if (inherits(data, "ell_data")) data[["comm"]]

comm_among <- function(...) {
  at <- match("comm", ...names())
  if (!is.na(at)) ...elt(at)
}

# What decides the course of a fit. Devices, threads and storage may differ.
check_same_plan <- function(comm, settings, family, watch, open = NULL) {
  if (count_ranks(comm) == 1L) {
    return(invisible())
  }
  metrics <- if (inherits(watch$metric, "ell_metric")) list(watch$metric) else watch$metric
  check_same_on_ranks(comm, c(
    list(`settings left to choose` = open),
    settings,
    list(
      family = family$name, `family's parameters` = family$parameters,
      valid = lapply(watch$valid, function(set) if (is_number(set)) set),
      metric = lapply(metrics, function(metric) if (is.list(metric)) metric[["name"]] else metric),
      early_stop = watch$early_stop,
      folds = watch$folding[["count"]], stratify = watch$folding[["stratify"]]
    )
  ))
}
