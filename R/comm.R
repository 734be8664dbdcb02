# Calls that the ranks of an MPI job make together. `comm` is NULL for a single process, which
# every function here treats as one rank.

calling <- new.env()
calling$is_open <- FALSE

# Runs `code` so that it ends well on all ranks or on none. Collectives belong within it, and it
# may be nested. A rank that fails raises its own condition, and the others that rank's message.
together <- function(comm, code) {
  if (is.null(comm) || calling$is_open) {
    return(code)
  }
  check_made_by(comm, "comm", "ell_mpi")
  if (!identical(comm, ell_mpi())) abort_input("`comm` comes from another process.")
  options <- list(piece_bytes = piece_bytes(), patience = mpi_patience())
  calling$is_open <- TRUE
  end_with <- function(e) {
    calling$is_open <- FALSE
    if (comm$size > 1L && !isTRUE(e[["is_of_all_ranks"]])) {
      e$message <- paste0("On rank ", comm$rank, ": ", e$message)
    }
    engine_mpi_fail(kind_of_error(e), enc2utf8(conditionMessage(e)))
    e
  }
  on.exit({
    engine_share_memory(1L, 1L)
    if (calling$is_open) end_with(simpleError("The call was interrupted."))
  })
  tryCatch(
    {
      engine_mpi_begin(options$piece_bytes, options$patience)
      value <- code
      engine_mpi_end()
    },
    error = function(e) stop(end_with(e))
  )
  calling$is_open <- FALSE
  value
}

# For `code` that has the same values on all ranks, so that an error is no one rank's fault.
alike_on_ranks <- function(code) {
  withCallingHandlers(code, ellboost_error = function(e) {
    e$is_of_all_ranks <- TRUE
    stop(e)
  })
}

kind_of_error <- function(e) {
  kinds <- c("memory", "device", "storage", "model", "internal")
  c(kinds[paste0("ellboost_error_", kinds) %in% class(e)], "input")[1L]
}

# The option is for tests, which show that arrays too long for MPI to count are cut up rightly.
piece_bytes <- function() {
  most <- 1073741824L
  check_count(getOption("ellboost.mpi_piece", most), "options(ellboost.mpi_piece)", most = most)
}

mpi_patience <- function() {
  check_not_negative(getOption("ellboost.mpi_patience", 20), "options(ellboost.mpi_patience)")
}

rank_of <- function(comm) comm$rank %||% 0L

count_ranks <- function(comm) comm$size %||% 1L

# A list of each rank's `value`.
gather_from_ranks <- function(comm, value) {
  if (count_ranks(comm) == 1L) {
    return(list(value))
  }
  lapply(engine_mpi_gather(serialize(value, NULL, xdr = FALSE)), unserialize)
}

# One rank's `value`, which the others do not evaluate.
from_rank <- function(comm, value, rank = 0L) {
  if (count_ranks(comm) == 1L) {
    return(value)
  }
  bytes <- if (comm$rank == rank) serialize(value, NULL, xdr = FALSE) else raw()
  unserialize(engine_mpi_broadcast(bytes, rank))
}

# `values` is a named list, such as of settings. A rank whose values are not rank 0's fails.
check_same_on_ranks <- function(comm, values) {
  first <- from_rank(comm, values)
  for (name in union(names(first), names(values))) {
    if (identical(values[[name]], first[[name]])) next
    shown <- c(described(values[[name]]), described(first[[name]]))
    how <- if (shown[1L] == shown[2L]) "differs from that" else paste("is", shown[1L], "here and")
    abort_input(
      ticked(name), " must be the same on all ranks, but ", how,
      if (shown[1L] != shown[2L]) paste0(" ", shown[2L]), " on rank 0."
    )
  }
}
