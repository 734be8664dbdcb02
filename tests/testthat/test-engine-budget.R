shifting_batches <- function(count, rows = 20000, width = 16) {
  withr::local_seed(1)
  first <- matrix(runif(rows * width), rows)
  noise <- rnorm(rows)
  lapply(seq_len(count), function(i) {
    x <- first + i / pi
    x <- x - floor(x)
    list(x = x, y = sin(6 * x[, 1]) * x[, 2] + x[, width] + noise, weights = 1 + x[, 3])
  })
}

batches <- shifting_batches(50)
streamed <- source_of(batches)
joined <- function(name, join) do.call(join, lapply(batches, `[[`, name))
whole <- list(x = joined("x", rbind), y = joined("y", c), weights = joined("weights", c))
expected <- do.call(ellboost, c(whole, rounds = 2, device = "cpu"))

test_that("pages and state several times `host_bytes` give the model that memory gives", {
  limit <- 12e6
  storage <- ell_storage(host_bytes = limit)
  settings <- list(rounds = 2, device = "cpu", threads = 16, storage = storage)
  for (input in list(list(streamed), whole)) {
    fit <- do.call(ellboost, c(input, settings))
    expect_same_fit(fit, expected)
    expect_gt(fit$usage$pages[["mmap"]], 3 * limit)
    expect_gt(fit$usage$pages[["host"]], 0)
    expect_identical(fit$usage$row_state, "mmap")
    expect_lte(fit$usage$peak_host_bytes, limit)
  }
  expect_output(print(fit), "MB \\(host\\), .* MB \\(mmap\\); state of the rows \\(mmap\\)")
})

test_that("the process's own memory grows by no more than `host_bytes` in training", {
  skip_if_not(file.exists("/proc/self/status"))
  anonymous <- function() {
    line <- grep("^RssAnon", readLines("/proc/self/status"), value = TRUE)
    1024 * as.double(gsub("[^0-9]", "", line))
  }
  growth <- function(storage) {
    gc()
    before <- anonymous()
    binned <- do.call(ell_data, c(whole, list(device = "cpu", storage = storage)))
    on.exit(ell_free(binned))
    peak <- 0
    run <- run_on("cpu")
    run$progress <- function(done) {
      peak <<- anonymous()
      stop("seen")
    }
    trainer <- new_trainer(binned, family_of(expected), expected$settings, 1L, run)
    on.exit(trainer$close(), add = TRUE, after = FALSE)
    expect_error(trainer$grow(rep(0.1, 1e4), more = FALSE), "seen")
    peak - before
  }
  expect_lt(growth(ell_storage(host_bytes = 12e6)), 12e6)
  expect_gt(growth(ell_storage()), 60e6)
})

test_that("a limit that is too low is an error that says what is needed", {
  fit_within <- function(...) {
    ellboost(streamed, rounds = 2, device = "cpu", storage = ell_storage(...))
  }
  for (where in c("auto", "host")) {
    error <- expect_refusal(fit_within(where, host_bytes = 2e4), "`host_bytes` is 20000", "memory")
    if (where == "host") {
      error <- expect_refusal(fit_within(where, host_bytes = 3e7), "is 30000000", "memory")
    }
    needed <- as.double(sub(".*needs about ([0-9]+).*", "\\1", conditionMessage(error)))
    expect_lt(needed, 1e8)
    expect_same_fit(fit_within(where, host_bytes = needed), expected)
  }
  binned <- ell_data(streamed, ref = expected, device = "cpu", storage = ell_storage("mmap"))
  tight <- ell_storage(host_bytes = 1e5)
  expect_refusal(ellboost(binned, device = "cpu", storage = tight), "`host_bytes`", "memory")
  expect_same_fit(ellboost(binned, rounds = 2, device = "cpu"), expected)
})

# A source that cannot rewind is copied, which takes longer.
test_that("10,000 batches of one row give the pages and the model of one batch, within a limit", {
  storage <- ell_storage(host_bytes = 4e6)
  bin <- function(...) ell_data(..., device = "cpu", threads = 1, storage = storage)
  for (rewinds in c(TRUE, FALSE)) {
    rows <- if (rewinds) 10000 else 300
    x <- matrix(sin(seq_len(3 * rows)), rows)
    y <- cos(seq_len(rows))
    weights <- 2 + x[, 1]
    batch <- function(i) list(x = x[i, , drop = FALSE], y = y[i], weights = weights[i])
    binned <- bin(source_of(lapply(seq_len(rows), batch), rewinds))
    expect_identical(binned$page_rows, bin(x, y, weights = weights)$page_rows)
    fit <- ellboost(binned, rounds = 2, device = "cpu", threads = 1)
    expect_same_fit(fit, ellboost(x, y, weights = weights, rounds = 2))
    expect_lte(fit$usage$peak_host_bytes, 4e6)
  }
})

test_that("a source that is binned with `ref` takes no more room than its rows need", {
  few <- source_of(shifting_batches(2, rows = 50))
  binned <- ell_data(few, ref = expected, device = "cpu", storage = ell_storage("mmap"))
  expect_lt(sum(binned$page_bytes), 1e6)
})

test_that("free memory is the least that the machine and every enclosing group allow", {
  root <- withr::local_tempdir()
  put <- function(path, ...) {
    dir.create(dirname(file.path(root, path)), recursive = TRUE, showWarnings = FALSE)
    writeLines(c(...), file.path(root, path))
  }
  put("proc/meminfo", "MemTotal: 9000 kB", "MemFree: 10 kB", "MemAvailable: 8000 kB")
  expect_identical(engine_free_host_bytes(root), 8000 * 1024)

  put("proc/self/cgroup", "0::/jobs/mine")
  put("sys/fs/cgroup/jobs/mine/memory.max", "max")
  put("sys/fs/cgroup/jobs/memory.max", "5000")
  put("sys/fs/cgroup/jobs/memory.current", "3000")
  put("sys/fs/cgroup/jobs/memory.stat", "anon 1000", "inactive_file 700", "active_file 200")
  expect_identical(engine_free_host_bytes(root), 5000 - 3000 + 700 + 200)

  put("proc/self/cgroup", "5:cpu:/elsewhere", "4:memory:/docker/unseen")
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "4000")
  put("sys/fs/cgroup/memory/memory.usage_in_bytes", "1000")
  put("sys/fs/cgroup/memory/memory.stat", "inactive_file 1", "total_inactive_file 500")
  expect_identical(engine_free_host_bytes(root), 4000 - 1000 + 500)
})

test_that("a GPU gives the same model within any limits, wherever they send the pages", {
  skip_without_gpu()
  cases <- list(
    list(limits = c(12e6, 400e6), state = "host", places = "host"),
    list(limits = c(12e6, 14e6), state = "mmap", places = c("host", "mmap")),
    list(limits = c(64e6, 400e6), state = "device", places = "host"),
    list(limits = c(90e6, 30e6), state = "device", places = c("device", "host", "mmap")),
    list(limits = c(1e9, 400e6), state = "device", places = "device")
  )
  for (case in cases) {
    storage <- ell_storage("auto", case$limits[1], case$limits[2])
    fit <- ellboost(streamed, rounds = 2, device = "cuda", storage = storage)
    expect_same_fit(fit, expected)
    expect_identical(fit$usage$row_state, case$state)
    expect_true(all(fit$usage$pages[case$places] > 0), label = toString(case$limits))
    expect_lte(fit$usage$peak_device_bytes, case$limits[1])
    expect_lte(fit$usage$peak_host_bytes, case$limits[2])
  }
})

test_that("weights, offsets and classes give the same model with its state off the GPU", {
  skip_without_gpu()
  problems <- make_problems(200000)
  for (problem in problems[c("binomial", "multinomial")]) {
    fit <- function(...) do.call(ellboost, c(problem, list(rounds = 2, ...)))
    on_gpu <- fit(device = "cuda", storage = ell_storage(device_bytes = 9e6))
    expect_identical(on_gpu$usage$row_state, "host")
    expect_same_fit(on_gpu, fit(device = "cpu"))
  }
})

test_that("a level of a tree fetches only the smaller children's rows", {
  skip_without_gpu()
  for (where in c("host", "mmap")) {
    storage <- ell_storage(where, device_bytes = 12e6)
    fit <- ellboost(streamed, rounds = 2, device = "cuda", storage = storage)
    expect_same_fit(fit, expected)
    expect_identical(fit$usage$hold_rows, 0)
    # Of each row, for a tree: 16 bytes of labels and 16 of symbols, at most half the rows at five
    # more levels, and at most 1, 2, 4, 8, 16 and 16 columns. Its state takes 26 bytes between
    # trees, 8 for the root, 10 + 4 * 12 for those levels and 4 for the last; and 8 at the start.
    symbols <- fit$usage$moved_bytes / fit$rows - 8 - 2 * (26 + 8 + 58 + 4)
    expect_lt(symbols, 2 * (16 + 16 + 5 * 8 + 47))
    expect_gt(symbols, 2 * (16 + 16 + 8))
  }
})

test_that("a card with room for half the rows fetches each about once a tree", {
  skip_without_gpu()
  withr::local_seed(3)
  x <- matrix(runif(20000 * 128), ncol = 128)
  y <- x[, 1] + x[, 2] + x[, 3] + runif(20000) > 2.2
  for (where in c("host", "mmap")) {
    fit <- ellboost(x, y, rounds = 5, device = "cuda", storage = ell_storage(where))
    expect_same_fit(fit, ellboost(x, y, rounds = 5, device = "cpu"))
    # The first root takes a pass of its own. Level by level, each tree would take three.
    expect_lt(fit$usage$moved_bytes / length(x), 7)
    expect_gt(fit$usage$moved_bytes / length(x), 6)
  }
})

test_that("the hold gives the same model for lopsided trees and shifting scales", {
  skip_without_gpu()
  withr::local_seed(4)
  x <- cbind(sort(runif(20000)), matrix(runif(20000 * 6), ncol = 6))
  y <- exp(12 * x[, 1]) * (x[, 2] > 0.5) + rnorm(20000)
  cases <- list(
    list(max_depth = 2), list(max_depth = 7, learning_rate = 0.6), list(min_gain = 1e10),
    list(min_gain = 1e30), list(weights = rexp(20000), offset = rnorm(20000))
  )
  for (case in cases) {
    fit <- function(...) do.call(ellboost, c(list(x, y, rounds = 4, ...), case))
    paged <- fit(device = "cuda", storage = ell_storage("host", page_rows = 3000))
    expect_gt(paged$usage$hold_rows, 0)
    expect_same_fit(paged, fit(device = "cpu"))
  }
})

test_that("a tree whose nodes outgrow `device_bytes` is still grown within it", {
  skip_without_gpu()
  withr::local_seed(5)
  x <- matrix(runif(1e5), ncol = 2)
  fit <- function(...) ellboost(x, sin(1e5 * x[, 1]), rounds = 1, max_depth = 60, lambda = 0, ...)
  within <- fit(device = "cuda", storage = ell_storage(device_bytes = 14e6))
  expect_gt(length(within$forest$value) * 96, 5e6)
  expect_lte(within$usage$peak_device_bytes, 14e6)
  expect_same_fit(within, fit(device = "cpu"))
})

test_that("rows binned with `ref` share its cuts, and go to the GPU while it has room", {
  skip_without_gpu()
  bin <- function(...) ell_data(streamed, ref = expected, device = "cuda", ...)
  roomy <- bin()
  expect_identical(roomy$cuts, expected$cuts)
  expect_identical(unique(roomy$page_where), "device")
  crowded <- bin(storage = ell_storage(device_bytes = 6e7))
  expect_identical(unique(crowded$page_where), c("device", "host"))
})
