skip_without_mpi()
skip_if_not_installed("survival")

expected <- lapply(shard_cases(), fit_shard)
some <- c("gaussian", "sampled", "sparse", "best_first", "multinomial")

test_that("every family and control gives one process's model, beside a rank with no rows", {
  ranks <- on_ranks(3, lapply(shard_cases(), fit_shard, comm, c(5, 0, 2)))
  expect_named(ranks[[1L]], names(expected))
  expect_fits_of_one_process(ranks, expected)
})

test_that("one rank and four give that model too", {
  for (shares in list(1, c(0, 9, 1, 4))) {
    ranks <- on_ranks(
      length(shares), lapply(shard_cases()[some], fit_shard, comm, shares),
      with = list(some = some, shares = shares)
    )
    expect_fits_of_one_process(ranks, expected)
  }
})

# What is left of a small limit holds few histograms, and no copy of a round's columns.
test_that("ranks that differ in threads and storage follow one schedule", {
  ranks <- on_ranks(2, {
    tight <- ell_storage("mmap", host_bytes = 4e6, page_rows = 256)
    own <- list(list(threads = 3), list(storage = tight))[[comm$rank + 1L]]
    lapply(shard_cases()[some], fit_shard, comm, c(1, 2), own)
  }, with = list(some = c(some, "deep", "by_node", "best_first_classes")))
  expect_fits_of_one_process(ranks, expected)
})

test_that("two ranks on one GPU, and GPU ranks beside CPU ranks, give that model", {
  skip_without_gpu()
  fit_on <- function(devices, shares, storage = ell_storage()) {
    on_ranks(length(devices), {
      own <- list(device = devices[comm$rank + 1L], storage = storage)
      lapply(shard_cases(), function(case) {
        tryCatch(fit_shard(case, comm, shares, own), error = conditionMessage)
      })
    }, with = list(devices = devices, shares = shares, storage = storage))
  }
  expect_fits_of_one_process(fit_on(c("cuda:0", "cuda:0"), c(1, 2)), expected)
  expect_fits_of_one_process(fit_on(c("cuda:0", "cpu", "cuda:0"), c(3, 2, 0)), expected)
  paged <- ell_storage("mmap", page_rows = 256)
  expect_fits_of_one_process(fit_on(c("cpu", "cuda:0"), c(1, 2), paged), expected)
})
