test_that("collectives give exact results, whole or in pieces, and survive failures", {
  values_of <- function(rank) (seq_len(50) - 20) * 2^40 * (rank - 1) + rank
  bytes_for <- function(from, to) as.raw((seq_len(37 * to) + 50 * from) %% 256)
  found <- on_ranks(3, with = mget(c("values_of", "bytes_for")), {
    rank <- comm$rank
    segments <- lapply(0:2, function(to) split(bytes_for(rank, to), seq_len(37 * to) %/% 10))
    collect <- function() {
      together(comm, list(
        reduced = engine_mpi_reduce(values_of(rank), FALSE),
        swapped = engine_mpi_all_to_all(segments, 37 * rank, FALSE),
        gathered = gather_from_ranks(comm, rep(rank, 100 * rank)),
        told = from_rank(comm, if (rank == 2L) letters else stop("evaluated"), rank = 2L)
      ))
    }
    failing <- function(code) error_of(together(comm, code))
    whole <- collect()
    failures <- list(
      own = failing({
        if (rank == 1L) stop("No luck.")
        collect()
      }),
      late = failing(if (rank == 2L) abort_input("Late.")),
      in_flight = failing({
        if (rank != 2L) Sys.sleep(0.05)
        engine_mpi_reduce(values_of(rank), drops = rank == 2L)
      }),
      dropped = failing({
        if (rank != 1L) Sys.sleep(0.05)
        engine_mpi_all_to_all(segments, 37 * rank, drops = rank == 1L)
      }),
      lengths = failing(engine_mpi_reduce(c(values_of(rank), double(rank)), FALSE)),
      skipped = failing(if (rank != 0L) gather_from_ranks(comm, 1)),
      busy = failing(if (rank == 0L) abort_input("Stop.") else repeat engine_mpi_progress()),
      stale = error_of(together(replace(comm, "size", 5L), 1)),
      setting = failing(check_same_on_ranks(comm, list(a = 1, b = rank %/% 2L)))
    )
    pieces <- lapply(c(1, 24, 100), function(bytes) {
      options(ellboost.mpi_piece = bytes)
      collect()
    })
    c(failures, list(comm = comm, results = c(list(whole), pieces)))
  })

  all <- lapply(0:2, values_of)
  for (rank in 0:2) {
    mine <- found[[rank + 1L]]
    expect_identical(mine$comm[1:4], list(rank = rank, size = 3L, host_rank = rank, host_size = 3L))
    expect_identical(mine$comm$cores, max(as.integer(engine_host()$cores %/% 3), 1L))
    expected <- list(
      reduced = list(sum = Reduce(`+`, all), min = do.call(pmin, all), max = do.call(pmax, all)),
      swapped = unlist(lapply(setdiff(0:2, rank), bytes_for, rank)),
      gathered = lapply(0:2, function(r) rep(r, 100 * r)), told = letters
    )
    expect_identical(mine$results, rep(list(expected), 4L))
  }
  expect_all_refused(found[-2L], "own", "^On rank 1: No luck.$")
  expect_all_refused(found[2L], "own", "^On rank 1: No luck.$", "simpleError")
  expect_all_refused(found, "late", "^On rank 2: Late.$")
  expect_all_refused(found, "in_flight", "^On rank 2: Dropped.$", "ellboost_error_memory")
  expect_all_refused(found, "dropped", "^On rank 1: Dropped.$", "ellboost_error_memory")
  expect_all_refused(found, "lengths", "^The ranks are out of step")
  expect_all_refused(found, "skipped", "^The ranks are out of step")
  expect_all_refused(found, "stale", "^`comm` comes from another process")
  expect_all_refused(found, "busy", "^On rank 0: Stop.$")
  expect_all_refused(found, "setting", "`b` must be the same on all ranks, but is 1 here and 0 on")
})
