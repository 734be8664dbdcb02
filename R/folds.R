# The rows to hold out: folds, or a single share. A draw keeps groups whole and spreads every
# stratum evenly, and depends only on the seed and the rows' labels and groups. Rows are
# those of all ranks.

# The fold of each row, from 1 to `count`.
draw_folds <- function(binned, family, count, seed, stratify = NULL) {
  units <- count_units(binned)
  if (count > units) {
    abort_input("Cannot make ", counted(count, "fold"), " from ", described_units(binned), ".")
  }
  cards <- rep_len(seq_len(count), units)
  deal_units(cards, binned, strata_of(binned, family, stratify), seed, count)
}

# Whether each row is held out.
hold_out_rows <- function(binned, family, share, seed) {
  units <- count_units(binned)
  count <- round(share * units)
  if (count < 1 || count >= units) {
    abort_input("`valid` = ", share, " cannot split ", described_units(binned), " in two.")
  }
  evenly_spaced <- diff((0:units * count + units %/% 2) %/% units) > 0
  period <- ceiling(units / min(count, units - count))
  deal_units(evenly_spaced, binned, strata_of(binned, family), seed, period)
}

# What is drawn is a group, or without groups a row.
count_units <- function(binned) {
  group <- binned[["group"]]
  if (is.null(group)) count_all_rows(binned) else max(join_ranks(binned, max(group, -1L))) + 1
}

described_units <- function(binned) {
  counted(count_units(binned), if (is.null(binned[["group"]])) "row" else "group")
}

# Shuffles the units within their strata, and hands out the `cards`, which repeat after about
# `period`. Gives each row's card.
deal_units <- function(cards, binned, strata, seed, period) {
  draws <- engine_draws(seed, length(cards))
  group <- all_groups(binned)
  if (is.null(group)) {
    return(replace(cards, if (is.null(strata)) order(draws) else order(strata, draws), cards))
  }
  group <- group + 1L
  strata <- strata %||% rep(1L, length(group))
  replace(cards, shuffle_groups(group, strata, draws, period), cards)[group]
}

# A group belongs to the rarest stratum that it has a row of. Groups change places only with the
# `period` that are most like them in size, so that the folds come out alike in size too.
shuffle_groups <- function(group, strata, draws, period) {
  groups <- length(draws)
  commonness <- rank(tabulate(strata), ties.method = "first")[strata]
  rarest_last <- order(commonness, decreasing = TRUE)
  stratum <- replace(integer(groups), group[rarest_last], commonness[rarest_last])
  rows_of_stratum <- tabulate(group[commonness == stratum[group]], groups)
  by_size <- order(stratum, -rows_of_stratum, -tabulate(group, groups), rev(draws))
  block <- (sequence(tabulate(stratum)) - 1L) %/% period
  by_size[order(stratum[by_size], block, draws[by_size])]
}

# NULL, or a number from 1 for each row. `stratify` is TRUE, FALSE, or NULL to go by the family.
strata_of <- function(binned, family, stratify = NULL) {
  outcome <- binned$outcome
  is_classifier <- family$loss %in% c("binomial", "multinomial") || !is.null(outcome$classes)
  if (!(stratify %||% (is_classifier || outcome$type == "survival"))) {
    return(NULL)
  }
  columns <- all_labels(binned)
  columns <- columns[names(columns) == "outcome"]
  if (outcome$type == "survival") {
    return(as.integer(columns[[2L]]) + 1L)
  }
  if (is_classifier && length(columns) > 1L) {
    return(data.table::frankv(lapply(unname(columns), `>`, 0.5), ties.method = "dense"))
  }
  if (is.null(outcome$classes)) quantile_strata(columns[[1L]]) else as.integer(columns[[1L]]) + 1L
}

# Tenths. A value that fills a tenth or more, as zero often does, is a stratum of its own.
quantile_strata <- function(y) {
  cuts <- stats::quantile(y, 0:10 / 10, names = FALSE, type = 1L)
  findInterval(y, cuts[2:10], left.open = TRUE) + findInterval(y, cuts[duplicated(cuts)]) + 1L
}

# The folds that the callers on all ranks gave.
join_given_folds <- function(given, binned) {
  check_row_count(given, "`folds`", binned$rows, new_place())
  if (anyNA(given)) {
    abort_input("`folds` is missing", in_row(which.max(is.na(given)), new_place()), ".")
  }
  join_ranks(binned, given)
}

# Those, numbered from 1 in their sorted order.
number_folds <- function(given, binned) {
  fold <- if (counts_from_one(given)) given else data.table::frankv(given, ties.method = "dense")
  group <- all_groups(binned)
  if (!is.null(group)) {
    first <- match(group, group)
    row <- match(TRUE, fold != fold[first])
    if (!is.na(row)) {
      abort_input(
        "`folds` must keep each `group` whole, but parts rows ", first[row], " and ", row, "."
      )
    }
  }
  fold
}

counts_from_one <- function(x) {
  most <- if (is.integer(x) && is.null(attributes(x))) max(x) else 0L
  most >= 1L && most <= length(x) && {
    counts <- tabulate(x, most)
    all(counts > 0L) && sum(counts) == length(x)
  }
}

# Each fold needs rows to be measured on, and other rows to learn from. `names` are the folds'.
check_folds_can_train <- function(fold, names, binned) {
  is_survival <- binned$outcome$type == "survival"
  columns <- if (binned$weighted || is_survival) all_labels(binned)
  has_weight <- (columns[["weights"]] %||% 1) > 0
  count_in_folds <- function(rows) tabulate(if (all(rows)) fold else fold[rows], length(names))
  refuse <- function(is_bad, ...) {
    if (any(is_bad)) abort_input("Fold ", as.character(names[which.max(is_bad)]), " ", ...)
  }
  rows <- count_in_folds(has_weight)
  what <- if (all(has_weight)) "rows" else "rows with a weight above zero"
  refuse(rows == sum(rows), "leaves no ", what, " to train on.")
  refuse(rows == 0L, "has no ", what, ".")
  if (is_survival) {
    events <- count_in_folds(has_weight & columns[[2L]] != 0)
    refuse(events == sum(events), "leaves no event to train on.")
  }
}
