skip_if_not_installed("bit64")
skip_if_not_installed("Matrix")

# One process would find `code` to be text, `when` to be times and `size` to be 64-bit integers.
files <- vapply(list(
  c("y,code,when,size", "1,007,2024-01-01,1", "2,08,2024-01-02,2", "3,9,2024-01-03,3"),
  c("y,code,size,when", "4,10,4,2024-01-04", "5,11,9007199254740993,2024-01-05"),
  c("y,code,when,size", "6,12,2024-01-06,6", "7,13,2024-01-07,7", "8,x1,2024-01-08 09:30:00,8")
), local_text_file, "", env = environment())

# The terms fail on a logical NA, which is all that the first two files show of a column each.
blanks <- vapply(list(
  c("y,size,when", "1,,2024-01-01", "2,,2024-01-02"), c("y,size,when", "3,4,", "4,7,"),
  c("y,size,when", "5,1,2024-01-03 09:30:00")
), local_text_file, "", env = environment())

shares_of_jobs <- list(1, c(1, 6), c(5, 1, 3), c(0, 7, 1, 2))
jobs <- lapply(shares_of_jobs, function(shares) {
  on_ranks(length(shares), with = list(shares = shares, files = files, blanks = blanks), {
    cases <- c(table_cases(comm, shares), list(
      csv = csv_case(files, comm),
      blank_csv = csv_case(blanks, comm, y ~ cut(size, c(0, 5, 9)) + weekdays(when))
    ))
    shard <- ell_data(y ~ ., sorted_table()[shard_rows(600, comm, shares), ], comm = comm)
    room <- function(comm) {
      together(comm, {
        check_hardware("cpu", NULL, comm)
        engine_host_room()
      })
    }
    list(
      refusals = if (comm$size == 3L) c(mismatch_cases(comm), failure_cases(comm)),
      cases = c(cases, if (comm$size == 3L) type_cases(comm)),
      cuts = merged_cuts(comm, shares), rank_rows = shard$rank_rows,
      printed = utils::capture.output(shard), share_of_room = room(comm) / room(NULL)
    )
  })
})

test_that("shards are binned as their rows would be in one process", {
  for (job in jobs) {
    for (rank in seq_along(job)) {
      cases <- job[[rank]]$cases
      for (name in names(cases)) {
        info <- paste(name, "on rank", rank - 1, "of", length(job))
        expect_identical(cases[[name]]$found, cases[[name]]$expected, info = info)
      }
    }
  }
  cases <- jobs[[3L]][[1L]]$cases
  expect_identical(cases$sparse$found$layout, "sparse")
  expect_identical(cases$csv$found$schema$type, c("factor", "datetime", "number"))
  expect_identical(cases$types$found$schema$anchor[2L], 5e18)
  expect_identical(jobs[[4L]][[1L]]$rank_rows, c(0, 420, 60, 120))
  expect_match(jobs[[4L]][[3L]]$printed, "rank 2 of 4, with 600 rows in all", all = FALSE)
})

test_that("merged cuts are the same on all ranks, and within the sketch's bound", {
  stream <- long_streams()
  # The bound for eleven blocks and the prune before sending is a whole bin. Cuts do better.
  allowed <- (sum(1 / (1024 + 256 * 0:4)) + 1 / 2048) / 2
  for (job in jobs) {
    cuts <- job[[1L]]$cuts
    for (other in job[-1L]) expect_identical(other$cuts, cuts)
    expect_identical(cuts$batched, cuts$plain)
    expect_identical(cuts$sparse, cuts$plain)
    for (kind in c("plain", "weighted")) {
      weights <- if (kind == "plain") rep(1, nrow(stream$x)) else stream$weights
      for (j in 1:4) {
        exact <- exact_ranks(stream$x[, j], weights, cuts[[kind]][[j]])
        expect_length(cuts[[kind]][[j]], 254)
        expect_lt(max(abs(exact$below / exact$total - 1:254 / 255)), allowed)
      }
    }
    bins <- findInterval(stream$x[, 5L], cuts$plain[[5L]])
    expect_identical(unique(stream$x[bins == findInterval(0, cuts$plain[[5L]]), 5L]), 0)
  }
  expect_identical(jobs[[1L]][[1L]]$cuts$plain, ell_data(stream$x, stream$weights)$cuts)
})

test_that("ranks on one host split its free memory", {
  for (job in jobs) expect_equal(job[[1L]]$share_of_room, 1 / length(job), tolerance = 0.1)
})

test_that("a fault on one rank, or between ranks, ends the call on all", {
  found <- lapply(jobs[[3L]], `[[`, "refusals")
  patterns <- c(
    lacking = "^All ranks must have the same columns, but `day` is on rank 0 and not on rank 1",
    extra = "`more` is on rank 1 and not on rank 0",
    type = "^Column `count` is a factor or text on rank 1, but was numeric",
    outcome = "^The outcome `y` is a factor or text on rank 1",
    order = "order of the levels of column `grade`",
    far = "has 6000000000000000002 on rank 2, which cannot be told from its 6000000000000000001",
    units = "^Column `wait` is in \"days\" on rank 1, but in \"hours\"",
    constant = "^`log.count . comm.rank.` is not the same on rank 1 as on rank 0",
    outcome_constant = "^The outcome is not the same on rank 1 as on rank 0",
    outcomes_constant = "^The outcome is not the same on rank 1 as on rank 0",
    weights_constant = "^`weights` is not the same on rank 1 as on rank 0",
    weights = "`weights`, but it is given on rank 1 and not on rank 0",
    no_weight = "^`weights` are all zero",
    no_rows = "^The data has no rows",
    group = "^`group` is text on rank 1",
    poly = "`poly.count, 2.` depends on all the rows, and a rank has only its own",
    centred = "`mean.y.` depends on all the rows",
    outside = "`scale.table.y.` depends on all the rows",
    ranked = "`rank` is not known to work row by row",
    max_bin = "^On rank 1: `max_bin` must be the same on all ranks, but is 11 here and 10",
    ref = "^On rank 1: `ref` must be the same",
    binned = "^On rank 1: The binned data is not like that on rank 0",
    setting = "^On rank 1: `rounds` must be the same",
    folds = "^On rank 1: `folds` must be a whole number",
    valid = "^On rank 1: `valid` must be the same",
    valid_rows = "^On rank 1: In `valid`: The outcome `y` must be finite",
    argument = "^On rank 1: There is no such file",
    batch = "^On rank 1: The outcome `y` must be finite, but is Inf in row 61 .row 1 of batch 2",
    second_pass = "^On rank 1: The source's `read..` failed in batch 2: Disk on fire"
  )
  for (name in names(patterns)) expect_all_refused(found, name, patterns[[name]])
  expect_all_refused(found, "first_argument", "^On rank 1: No x", "error")
  expect_all_refused(found, "device", "^On rank 1: `device", "ellboost_error_device")
  expect_all_refused(found, "memory", "^On rank 1: `host_bytes` is 1000", "ellboost_error_memory")
  expect_all_refused(found[-2L], "interrupt", "^On rank 1: The call was interrupted")
  expect_identical(found[[2L]]$interrupt, "interrupted")
})

test_that("sketches from a GPU merge with those from a CPU", {
  skip_without_gpu()
  found <- on_ranks(3, merged_cuts(comm, c(5, 1, 3), if (comm$rank == 1L) "cpu" else "cuda"))
  for (cuts in found) expect_identical(cuts, jobs[[3L]][[1L]]$cuts)
})
