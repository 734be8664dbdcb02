files_open_in <- function(folder) {
  files <- dir("/proc/self/fd", full.names = TRUE)
  files[dirname(Sys.readlink(files)) %in% normalizePath(folder)]
}

test_that("every route and batch size gives the same model", {
  table <- cbind(mixed_table(), w = c(0, 0.5, 2))
  expected <- ellboost(y ~ ., table, weights = w, rounds = 5)
  for (route in training_routes) expect_same_fit(route(table, rounds = 5), expected)
  for (size in c(1, 119, 120)) {
    source <- source_of(cut_rows(table, size))
    expect_same_fit(ellboost(y ~ ., source, weights = w, rounds = 5), expected)
    expect_identical(predict(expected, source), predict(expected, table))
  }
})

test_that("batches without rows change nothing", {
  table <- mixed_table()
  batches <- list(data.frame(), table[1:50, ], table[0, ], table[51:120, ], table[0, 1:2])
  expected <- ellboost(y ~ ., table, rounds = 3)
  for (rewinds in c(TRUE, FALSE)) {
    expect_same_fit(ellboost(y ~ ., source_of(batches, rewinds), rounds = 3), expected)
  }
  expect_identical(predict(expected, source_of(batches)), predict(expected, table))
  log_on <- function(valid) ellboost(y ~ ., table, rounds = 3, valid = valid)$log
  expect_identical(log_on(source_of(batches)), log_on(table))
  numbers <- file_table()[c("count", "y")]
  for (source in local_sources(list(numbers[1:50, ], numbers[0, ], numbers[51:120, ]))) {
    expect_same_fit(fit_small(source), fit_small(numbers))
  }
  expect_identical(predict(expected, source_of(list())), double())
  expect_refusal(ellboost(y ~ ., source_of(list())), "no rows")
})

test_that("a source is reset before each pass, and read once with `ref`", {
  calls <- character()
  done <- TRUE
  source <- ell_batches(
    read = function() {
      calls <<- c(calls, "read")
      on.exit(done <<- TRUE)
      if (!done) two_groups()
    },
    reset = function() {
      calls <<- c(calls, "reset")
      done <<- FALSE
    }
  )
  binned <- ell_data(y ~ x, source)
  expect_identical(calls, rep(c("reset", "read", "read"), 2))
  calls <- character()
  ell_data(y ~ x, source, ref = binned)
  expect_identical(calls, c("reset", "read", "read"))
})

test_that("a reader's error comes back with its batch number", {
  done <- 0
  failing <- function() {
    done <<- done + 1
    if (done == 3) stop(errorCondition("lost {connection}", class = "database_error"))
    two_groups()
  }
  error <- expect_refusal(ellboost(y ~ x, ell_batches(failing)), "in batch 3: lost {connection}")
  expect_s3_class(error$parent, "database_error")
  fit <- ellboost(y ~ x, two_groups(), rounds = 1)
  done <- 0
  expect_refusal(predict(fit, ell_batches(failing)), "in batch 3: lost")
  done <- 0
  expect_refusal(ellboost(y ~ x, two_groups(), valid = ell_batches(failing)), "in batch 3: lost")
  stuck <- ell_batches(failing, reset = function() stop("cannot seek"))
  expect_refusal(ellboost(y ~ x, stuck), "`reset()` failed: cannot seek")
})

test_that("another number of rows on the second pass is an error", {
  changing <- function(batches) {
    pass <- left <- 0
    ell_batches(
      read = function() if ((left <<- left - 1) >= 0) two_groups(),
      reset = function() left <<- batches[pass <<- pass + 1]
    )
  }
  expect_refusal(ellboost(y ~ x, changing(2:1)), "200 rows on the first pass, but 100 on")
  expect_refusal(ellboost(y ~ x, changing(c(2, 0))), "200 rows on the first pass, but 0 on")
  expect_refusal(ellboost(y ~ x, changing(c(2, Inf))), "but reached 300 in batch 3")
})

test_that("a source that cannot rewind serves once", {
  source <- source_of(list(two_groups()), rewinds = FALSE)
  fit <- ellboost(y ~ x, source, rounds = 100)
  expect_refusal(ellboost(y ~ x, source), "read already")
  expect_refusal(predict(fit, source), "read already")
})

test_that("the copy of a source has no name and is closed however the call ends", {
  skip_if_not(dir.exists("/proc/self/fd"))
  storage <- ell_storage(dir = withr::local_tempdir())
  endings <- list(
    function() NULL,
    function() stop("broken"),
    function() signalCondition(structure(list(), class = c("interrupt", "condition")))
  )
  for (ending in endings) {
    during <- NULL
    done <- 0
    source <- ell_batches(function() {
      if ((done <<- done + 1) == 1) {
        return(two_groups())
      }
      named <- dir(storage$dir, all.files = TRUE, no.. = TRUE)
      during <<- list(open = files_open_in(storage$dir), named = named)
      ending()
    })
    tryCatch(
      ellboost(y ~ x, source, storage = storage, rounds = 100),
      error = identity, interrupt = identity
    )
    expect_length(during$open, 1)
    expect_identical(during$named, character())
    expect_length(files_open_in(storage$dir), 0)
  }
})

test_that("only the columns that are needed are copied", {
  skip_if_not(dir.exists("/proc/self/fd"))
  wide <- cbind(as.matrix(two_groups()), matrix(0, 100, 1000, dimnames = list(NULL, 1:1000)))
  storage <- ell_storage(dir = withr::local_tempdir())
  for (batch in list(wide, as.data.frame(wide))) {
    done <- bytes <- 0
    source <- ell_batches(function() {
      if ((done <<- done + 1) <= 10) {
        return(batch)
      }
      bytes <<- max(file.size(files_open_in(storage$dir)))
      NULL
    })
    fit <- fit_means(ellboost, y ~ x, source, storage = storage)
    expect_close(predict(fit, batch), two_groups()$y)
    expect_gt(bytes, 0)
    expect_lt(bytes, 8 * length(wide))
  }
})

test_that("a copy that cannot be written is an error", {
  folder <- withr::local_tempdir()
  storage <- ell_storage(dir = folder)
  unlink(folder, recursive = TRUE)
  source <- source_of(list(two_groups()), rewinds = FALSE)
  expect_refusal(ellboost(y ~ x, source, storage = storage), "Cannot keep a copy", "storage")
})

test_that("a limit on file size is an error, not a signal", {
  skip_if_not(file.exists("/proc/self/limits"))
  script <- withr::local_tempfile()
  writeLines(con = script, deparse(quote({
    batch <- data.frame(x = sin(1:1e5), y = 1)
    attempt <- function(...) {
      cat(tryCatch(ellboost::ell_data(y ~ x, ..., device = "cpu"), error = class)[1], "\n")
    }
    attempt(ellboost::ell_batches(function() batch))
    attempt(batch, storage = ellboost::ell_storage("mmap"))
  })))
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = ":"), R_TESTS = NA)
  command <- paste("ulimit -f 100;", shQuote(file.path(R.home("bin"), "Rscript")), shQuote(script))
  expect_identical(system(command, intern = TRUE), rep("ellboost_error_storage ", 2))
})

test_that("batches of the wrong form are refused", {
  table <- two_groups()
  parts <- as_parts(table)
  expect_refusal(ellboost(source_of(list(table))), "A source of data frames needs a formula")
  expect_refusal(ellboost(y ~ x, source_of(list(table, parts))), "`data` in batch 2 must be")
  expect_refusal(ellboost(source_of(list(c(parts, weight = 1)))), "in batch 1: `weight`")
  expect_refusal(ellboost(source_of(list(parts, parts["x"]))), "`y` is absent in batch 2")
  expect_refusal(
    ellboost(source_of(list(parts, as_parts(cbind(table, w = 1))))), "changes in batch 2"
  )
  expect_refusal(ellboost(source_of(list(parts)), weights = 1), "Unused argument: `weights`")
  expect_refusal(ell_batches(table), "`read` must be a function")
  expect_refusal(ell_batches(identity, TRUE), "`reset` must be a function")
})

test_that("long columns of every type come back from the copy as they were", {
  skip_if_not_installed("bit64")
  table <- mixed_table(3 * least_spooled_length + 10)
  table$big <- bit64::as.integer64(2)^60 + table$count
  table$time <- .POSIXct(1e9 + table$y, "UTC")
  table$pair <- cbind(a = table$count, b = rev(table$count))
  table$w <- c(0, 1)
  batches <- cut_rows(table, least_spooled_length + 1) # integers then need padding
  expect_same_fit(
    ellboost(y ~ ., source_of(batches, rewinds = FALSE), weights = w, rounds = 5),
    ellboost(y ~ ., table, weights = w, rounds = 5)
  )
})

test_that("a replayed batch cannot change the copy, or be read after its visit", {
  values <- sin(seq_len(least_spooled_length))
  spool <- new_spool(tempdir())
  withr::defer(spool$close())
  spool$add(list(features = list(vector = 1L, vectors = list(values))))
  kept <- NULL
  for (pass in 1:2) {
    spool$replay(function(batch) {
      expect_true(identical(batch$features$vectors[[1L]], values))
      batch$features$vectors[[1L]][1L] <- 0
    })
  }
  spool$replay(function(batch) kept <<- batch$features$vectors[[1L]])
  expect_error(sum(kept), "no longer in memory")
})

test_that("text is copied as its positions among any number of labels", {
  keys <- paste0("label", 1:5000)
  strings <- withr::with_seed(1, sample(c(keys, NA), 30000, replace = TRUE))
  expect_identical(engine_spool_positions(strings, keys), match(strings, keys))
})
