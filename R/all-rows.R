# Training on rows that several ranks share. Whatever R decides from the rows, such as the folds,
# each rank decides alike from a copy of all ranks' labels. A single process copies nothing.

count_all_rows <- function(binned) sum(binned[["rank_rows"]] %||% binned$rows)

# `values` is a vector or a matrix for this rank's rows. Gives those of all ranks, in order.
join_ranks <- function(binned, values) {
  parts <- gather_from_ranks(binned[["comm"]], values)
  if (length(parts) == 1L) values else do.call(if (is.matrix(values)) rbind else c, parts)
}

# This rank's part of a vector for all the rows, or NULL for NULL.
own_rows <- function(binned, values) {
  if (count_ranks(binned[["comm"]]) == 1L) {
    return(values)
  }
  values[sum(binned$rank_rows[seq_len(binned$comm$rank)]) + seq_len(binned$rows)]
}

all_labels <- function(binned) {
  lapply(engine_data_labels(binned$pointer), join_ranks, binned = binned)
}

all_groups <- function(binned) join_ranks(binned, binned[["group"]])

is_true_on_any_rank <- function(comm, flag) any(unlist(gather_from_ranks(comm, flag)))

# Every rank draws, so that ranks whose random numbers were alike stay so. Rank 0's draw holds.
draw_seed <- function(comm) {
  seed <- sample.int(.Machine$integer.max, 1L)
  from_rank(comm, seed)
}

# An error in `code`, which makes no collective call, is raised on all ranks, so all can catch it.
failing_alike <- function(comm, code) {
  if (count_ranks(comm) == 1L) {
    return(code)
  }
  failure <- value <- NULL
  tryCatch(value <- code, error = function(e) failure <<- e)
  failures <- gather_from_ranks(comm, if (!is.null(failure)) {
    parent <- if (!is.null(failure[["parent"]])) simpleError(conditionMessage(failure$parent))
    list(message = conditionMessage(failure), parent = parent)
  })
  for (rank in which(lengths(failures) > 0L)) {
    message <- paste0("On rank ", rank - 1L, ": ", failures[[rank]]$message)
    alike_on_ranks(ell_abort("input", message, parent = failures[[rank]]$parent))
  }
  value
}

# `watch`, such that all ranks pause after the same rounds. Callbacks may differ.
shared_watch <- function(watch, comm) {
  if (count_ranks(comm) == 1L) {
    return(watch)
  }
  check_same_on_ranks(comm, list(
    checkpoint = if (!is.null(watch[["checkpoint"]])) "given",
    checkpoint_every = watch$checkpoint_every
  ))
  if (is_true_on_any_rank(comm, length(watch$callbacks) > 0L)) {
    watch$callbacks <- c(watch$callbacks, function(state) NULL)
  }
  watch
}

# Groups are numbered in the order of their first rows, so each rank's must follow the last one's.
check_groups_on_one_rank <- function(binned, where = NULL) {
  group <- binned[["group"]]
  if (count_ranks(binned[["comm"]]) == 1L || is.null(group)) {
    return()
  }
  ends <- simplify2array(gather_from_ranks(binned$comm, c(min(group, Inf), max(group, -1))))
  rank <- match(TRUE, ends[1L, -1L] <= cummax(ends[2L, -ncol(ends)]))
  if (!is.na(rank)) {
    abort_input(
      where, "Ranking, NDCG and MAP need all the rows of a `group` on one rank, but rank ", rank,
      " has a group that an earlier rank has too."
    )
  }
}
