test_that("files are dealt in runs that differ by at most one", {
  dealt <- function(count, size) {
    lapply(seq_len(size) - 1L, function(rank) {
      comm <- structure(list(rank = rank, size = size), class = "ell_mpi")
      ell_deal(letters[seq_len(count)], comm)
    })
  }
  for (count in c(0, 1, 3, 4, 11)) {
    for (size in c(1L, 3L, 4L)) {
      runs <- dealt(count, size)
      expect_identical(unlist(runs), letters[seq_len(count)])
      expect_lte(diff(range(lengths(runs))), 1)
    }
  }
  expect_identical(dealt(1, 2L), list("a", character()))
  expect_refusal(ell_deal(letters, 2), "`comm` must be the result of `ell_mpi()`")
  expect_refusal(ellboost(y ~ ., two_groups(), comm = 2), "`comm` must be the result of")
})

test_that("a host's ranks take its GPUs in turn", {
  gpu_of <- function(host_rank, gpus) own_gpu(list(host_rank = host_rank), gpus)
  expect_identical(vapply(0:4, gpu_of, 0L, gpus = 2L), c(0L, 1L, 0L, 1L, 0L))
  expect_identical(gpu_of(3L, 0L), 0L)
})

test_that("a build without MPI says so", {
  skip_if(nzchar(engine_mpi_library()), "MPI is built")
  expect_refusal(ell_mpi(), "built without MPI")
})

test_that("an error outside the package ends the job", {
  job <- launch_ranks(2, seconds = 30, quote({
    if (comm$rank == 1L) stop("A slip in the script.")
    Sys.sleep(60)
  }))
  expect_true(!job$status %in% c(0, 124))
  expect_match(job$output, "A slip in the script.", fixed = TRUE)
})

test_that("a failure ends the job even if another rank is stuck", {
  job <- launch_ranks(2, seconds = 30, quote({
    options(ellboost.mpi_patience = 0.2)
    read <- function() if (comm$rank == 1L) stop("No such table.") else Sys.sleep(60)
    error_of(ell_data(y ~ ., ell_batches(read), comm = comm))
  }))
  expect_true(!job$status %in% c(0, 124))
  expect_match(job$output, "On rank 1: .* No such table.\nAnother rank did not answer")
})

test_that("a rank that has ended fails the others' calls, and a fork leaves MPI alone", {
  found <- on_ranks(2, seconds = 30, {
    if (comm$rank == 0L) {
      bin <- function() error_of(ell_data(y ~ ., two_groups(), comm = comm))
      forked <- parallel::mccollect(parallel::mcparallel(error_of(ell_mpi())))[[1L]]
      list(forked = forked, first = bin(), second = bin())
    }
  })
  expect_all_refused(found[1L], "forked", "A forked process cannot use MPI")
  expect_all_refused(found[1L], "first", "^Rank 1 has ended")
  expect_all_refused(found[1L], "second", "^Rank 1 has ended")
})

test_that("loading starts no MPI, and one that Rmpi started is shared and left to it", {
  skip_if(!nzchar(system.file(package = "Rmpi")), "Rmpi is not installed")
  skip_if(!startsWith(engine_mpi_library(), "Open MPI"), "Debian's Rmpi is built for Open MPI")
  first <- quote({
    ellboost::ell_info()
    ellboost::ellboost(mpg ~ ., mtcars, rounds = 1)
    stopifnot(!any(grepl("mca_pml|pmix", readLines("/proc/self/maps"))))
    loadNamespace("Rmpi")
  })
  found <- on_ranks(2, first = first, seconds = 30, {
    rows <- ell_data(y ~ ., two_groups(), comm = comm)$rank_rows
    total <- Rmpi::mpi.allreduce(comm$rank + 1L, type = 1, comm = 0)
    rank <- Rmpi::mpi.comm.rank(0)
    Rmpi::mpi.finalize()
    list(rows = rows, total = total, rank = rank, after = error_of(ell_mpi()))
  })
  for (rank in 0:1) {
    expect_identical(found[[rank + 1L]][1:3], list(rows = c(100, 100), total = 3L, rank = rank))
  }
  expect_all_refused(found, "after", "MPI has been finalised")
})
