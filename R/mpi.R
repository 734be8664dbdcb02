#' Train on several GPUs or machines
#'
#' `mpiexec -n 8 Rscript train.R` runs a script in eight processes, called ranks. Each gives its own
#' shard of the rows and `comm = ell_mpi()` to [ellboost()], [ell_data()], [ell_cv()] or
#' [update()][update.ellboost], and all get the same model. `vignette("mpi")` has whole scripts.
#'
#' The first call of `ell_mpi()` starts MPI, or joins the one that Rmpi or pbdMPI has started. All
#' ranks must make it. An MPI that ellboost started is finalised when R ends. Without `mpiexec`
#' there is one rank.
#'
#' @section Shards:
#' The table is the shards one after another, from rank 0 on. A shard is anything that `ellboost()`
#' takes, and may have no rows. Ranks must have the same columns and settings, but each may have its
#' own `device`, `threads`, `storage` and callbacks. Rank 0's seed holds.
#'
#' Types, levels and classes are those of the whole table. The cuts come from all ranks' sketches,
#' so they can differ a little from one process's, and with how the rows are shared. For the same
#' cuts, which `ell_data(ref = )` gives, any number of ranks trains the `identical()` trees.
#'
#' Each rank gives its own part of the data in `valid`, and metrics are of all the rows. In
#' `ell_cv()`, given `folds` are for the rank's own rows, as are its `fold` and `predictions`.
#' `predict()` needs no other rank. [ell_save()] keeps a rank's binned shard, and what [ell_load()]
#' reads can be given to `ellboost()` with `comm`, unless it has a `group`.
#'
#' @section What differs from one process:
#' * `poly()`, `scale()`, `mean()` and the like are refused in a formula, and in `weights` that name
#'   columns. Compute the column first, with the same numbers on all ranks.
#' * Ranking, NDCG and MAP need each `group` to lie on one rank.
#' * For AUC, concordance and Cox's model, every rank holds all ranks' labels and margins.
#' * For a share in `valid`, for `ell_cv()` and without `rounds`, every rank holds about 50 bytes
#'   for each row of all ranks.
#' * An [ell_loss()] gets the rank's own rows. An [ell_metric()] runs on rank 0, with all the rows.
#' * A callback that answers `"stop"` on any rank stops all.
#' * Rank 0 reads and writes the `checkpoint`. Resuming needs the same shards.
#'
#' @section Hardware:
#' With `device = "auto"` or `"cuda"`, the ranks on a host take its GPUs in turn, and share them if
#' there are too few. Each takes an equal part of the host's free memory, and of its GPU's.
#' `host_bytes` and `device_bytes` are limits for one rank.
#'
#' The default `threads` is the rank's share of the cores that it may run on. Open MPI may bind a
#' rank to one core: `mpiexec --bind-to none` or `--map-by slot:PE=4` gives it more.
#'
#' @section Errors:
#' An error or an interrupt on one rank ends the call on all, with a message that names the rank.
#' Its row numbers are those of that rank's shard. The error can be caught, and later calls work.
#' If another rank does not notice within `options(ellboost.mpi_patience = 20)` seconds, as when it
#' is stuck in a reader, the message is printed and the job is aborted.
#'
#' @param x A vector, such as of files or row numbers, that is the same on all ranks.
#' @param comm The result of `ell_mpi()`.
#' @return `ell_mpi()` gives a list of class `ell_mpi`:
#'   * `rank`, `size`: this process's number from 0, and the number of processes.
#'   * `host_rank`, `host_size`: the same among those on this host.
#'   * `cores`: this rank's share of the host's cores.
#'
#'   `ell_deal()` gives this rank's run of `x`. The runs follow the order of the ranks, and their
#'   lengths differ by at most one.
#' @examplesIf ell_info()$mpi_built
#' # There is one rank here. For two, put this in a script and run: mpiexec -n 2 Rscript script.R
#' comm <- ell_mpi()
#' mine <- quakes[ell_deal(seq_len(nrow(quakes)), comm), ]
#' fit <- ellboost(mag ~ ., data = mine, rounds = 50, threads = 2, comm = comm)
#' if (comm$rank == 0) print(fit)
#' @export
ell_mpi <- function() structure(engine_mpi_join(), class = "ell_mpi")

#' @export
print.ell_mpi <- function(x, ...) {
  cat(
    "Rank ", x$rank, " of ", x$size, " on ", engine_mpi_library(), ", with ",
    counted(x$cores, "core"), "\n",
    sep = ""
  )
  invisible(x)
}

#' @rdname ell_mpi
#' @export
ell_deal <- function(x, comm) {
  check_made_by(comm, "comm", "ell_mpi")
  if (!is.null(dim(x)) || !(is.atomic(x) || is.list(x))) {
    abort_argument("x", "a vector, such as of files or row numbers", x)
  }
  ends <- ceiling(as.double(length(x)) * (comm$rank + 0:1) / comm$size)
  x[ends[1L] + seq_len(ends[2L] - ends[1L])]
}
