skip_without_mpi()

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
      length(shares), lapply(shard_cases(some), fit_shard, comm, shares),
      with = list(some = some, shares = shares)
    )
    expect_fits_of_one_process(ranks, expected)
  }
})

# The limit holds few histograms. It holds neither the long table's pages nor a copy of a round's
# columns, so that rank keeps histograms of all the features and the other only of those sampled.
test_that("ranks that differ in threads and storage follow one schedule", {
  make_long <- function() {
    withr::local_seed(1)
    x <- matrix(floor(runif(8e4 * 64) * 20), ncol = 64)
    y <- factor((x[, 1] + x[, 30] + x[, 64]) %/% 20)
    list(x = x, y = y, rounds = 2, max_depth = 4, colsample = 0.9)
  }
  environment(make_long) <- globalenv()
  ranks <- on_ranks(2, {
    tight <- list(storage = ell_storage("mmap", host_bytes = 4e6, page_rows = 4096))
    cases <- c(shard_cases(some), list(long = make_long()))
    own <- list(list(threads = 3), tight)[[comm$rank + 1L]]
    lapply(cases, fit_shard, comm, c(1, 19), own)
  }, with = list(some = c(some, "deep", "by_node", "best_first_classes"), make_long = make_long))
  expect_fits_of_one_process(ranks, c(expected, list(long = fit_shard(make_long()))))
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
