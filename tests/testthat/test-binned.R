test_that("binned data serves many fits", {
  table <- mixed_table()
  binned <- ell_data(y ~ ., table)
  for (depth in c(1, 4)) {
    expect_same_fit(
      ellboost(binned, max_depth = depth, rounds = 3),
      ellboost(y ~ ., table, max_depth = depth, rounds = 3)
    )
  }
})

test_that("`ref` lends its features, cuts and levels", {
  table <- mixed_table()
  formula <- y ~ . + I(count - mean(count))
  binned <- ell_data(formula, table)
  rows <- which(table$count > 3)
  other <- cbind(extra = 1, rev(table))[rows, ]
  for (ref in list(binned, ellboost(binned, rounds = 1))) {
    again <- list(
      ell_data(formula, other, ref = ref),
      ell_data(formula, source_of(cut_rows(other, 7), rewinds = FALSE), ref = ref),
      ell_data(other, other$y, ref = ref)
    )
    for (data in again) {
      expect_identical(symbols_of(data), symbols_of(binned)[rows, ])
      expect_identical(ellboost(data, rounds = 1)$cuts, binned$cuts)
    }
  }
})

test_that("`ref` lends its classes", {
  binned <- ell_data(y ~ x, two_groups(y = factor(c("yes", "no"), c("yes", "no"))))
  other <- two_groups(y = c("no", "yes"))
  for (ref in list(binned, ellboost(binned, rounds = 1))) {
    fit <- fit_means(ellboost, ell_data(y ~ x, other, ref = ref))
    expect_close(predict(fit, data.frame(x = 1:2)), plogis(c(2, -2)))
    expect_refusal(
      ell_data(y ~ x, two_groups(y = c("no", "maybe")), ref = ref),
      "unknown class \"maybe\" in row 51"
    )
    expect_refusal(ell_data(y ~ x, two_groups(), ref = ref), "`y` is numeric")
  }
})

test_that("`ref` lends its offset", {
  table <- cbind(two_groups(), e = 1:100)
  formula <- y ~ x + offset(e - mean(e))
  binned <- ell_data(formula, table)
  other <- table[1:10, ]
  expect_close(ellboost(ell_data(formula, other, ref = binned), rounds = 100)$intercept, 50.5 - 5.5)
  expect_close(ellboost(ell_data(y ~ x, other, ref = binned), rounds = 100)$intercept, 50.5 - 5.5)
  expect_refusal(ell_data(y ~ x + offset(e), other, ref = binned), "Unused `offset`")

  binned <- ell_data(table["x"], table$y, offset = table$e)
  expect_close(
    ellboost(ell_data(y ~ x + offset(e), other, ref = binned), rounds = 100)$intercept, -5.5
  )
  expect_refusal(ell_data(y ~ x, other, ref = binned), "`offset` is needed")
})

test_that("levels that `ref` has not seen are missing, with one warning", {
  binned <- ell_data(y ~ x, three_levels())
  other <- source_of(cut_rows(three_levels(c("a", "d", "e")), 10))
  result <- with_warnings(ell_data(y ~ x, other, ref = binned))
  expect_length(result$warnings, 1)
  expect_match(result$warnings, "`x` (60 rows)", fixed = TRUE)
  expect_identical(as.integer(symbols_of(result$value)), rep(1:0, c(30, 60)))
})

test_that("what contradicts `ref` is refused", {
  binned <- ell_data(mpg ~ wt + hp, mtcars)
  expect_refusal(ell_data(mpg ~ wt, mtcars, ref = binned), "differs in `hp`")
  expect_refusal(ell_data(mpg ~ . - hp, mtcars, ref = binned), "differs in `hp`")
  expect_refusal(ell_data(mpg ~ wt + hp + am, mtcars, ref = binned), "differs in `am`")
  expect_refusal(ell_data(mpg ~ ., mtcars[-4], ref = binned), "Column `hp` is absent")
  expect_refusal(ell_data(mpg ~ ., mtcars, ref = binned, max_bin = 8), "`max_bin`")
  expect_refusal(ell_data(mpg ~ ., mtcars, ref = mtcars), "`ref` must be a model")
})

test_that("freed or saved binned data says to bin again", {
  binned <- ell_data(y ~ x, two_groups())
  fit <- fit_means(ellboost, binned)
  restored <- unserialize(serialize(binned, NULL))
  expect_refusal(ellboost(restored), "again with `ell_data()`, and keep it with `ell_save()`")
  expect_refusal(ell_cv(restored, rounds = 1), "`ell_save()`")
  expect_refusal(update(fit, restored, rounds = 1), "`ell_save()`")
  expect_refusal(ellboost(binned, rounds = 1, valid = restored), "`ell_save()`")
  expect_invisible(ell_free(binned))
  expect_null(ell_free(binned))
  expect_refusal(ellboost(binned), "Bin the data again")
  expect_close(predict(fit, data.frame(x = 1:2)), c(0, 10))
  expect_refusal(ell_free(fit), "`x` must be the result of `ell_data()`")
})

test_that("storage and page size are obeyed, and leave the model and the folder as they were", {
  table <- mixed_table()
  folder <- withr::local_tempdir()
  for (where in c("host", "mmap")) {
    storage <- ell_storage(where, dir = folder, page_rows = 50)
    binned <- ell_data(y ~ ., table, storage = storage)
    expect_identical(binned$page_where, rep(where, 3))
    expect_identical(binned$page_rows, c(50, 50, 20))
    expect_same_fit(ellboost(binned, rounds = 3), ellboost(y ~ ., table, rounds = 3))
    ell_free(binned)
    expect_identical(dir(folder, all.files = TRUE, no.. = TRUE), character())
  }
})

test_that("processes that keep pages in one folder share nothing", {
  storage <- ell_storage("mmap", dir = withr::local_tempdir(), page_rows = 30)
  bin <- function(top) ell_data(y ~ x, two_groups(c(0, top), c(0, top)), storage = storage)
  means <- function(binned) predict(fit_means(ellboost, binned), data.frame(x = c(0, 9)))
  own <- bin(1)
  children <- parallel::mclapply(2:3, mc.cores = 2, function(top) {
    binned <- bin(top)
    inherited <- means(own)
    ell_free(own)
    c(inherited, means(binned))
  })
  expect_close(children, list(c(0, 1, 0, 2), c(0, 1, 0, 3)))
  expect_close(means(own), c(0, 1))
  expect_identical(dir(storage$dir, all.files = TRUE, no.. = TRUE), character())
})

test_that("an error, an interrupt or a kill while pages are written leaves nothing", {
  skip_if_not(file.exists("/proc/self/maps"))
  storage <- ell_storage("mmap", dir = withr::local_tempdir(), page_rows = 30)
  held <- function() {
    open <- c(readLines("/proc/self/maps"), Sys.readlink(dir("/proc/self/fd", full.names = TRUE)))
    sum(grepl(basename(storage$dir), open, fixed = TRUE))
  }
  during <- 0
  bin_until <- function(ending) {
    reads <- 0
    source <- source_of(cut_rows(two_groups(), 50))
    read <- source$read
    source$read <- function() {
      if ((reads <<- reads + 1) == 5) { # the middle of the second pass
        during <<- held()
        ending()
      }
      read()
    }
    ell_data(y ~ x, source, storage = storage, device = "cpu")
  }
  interrupt <- function() signalCondition(structure(list(), class = c("interrupt", "condition")))
  for (ending in list(function() stop("broken"), interrupt)) {
    expect_s3_class(tryCatch(bin_until(ending), condition = identity), "condition")
    expect_gt(during, 0)
    expect_identical(held(), 0L)
  }
  child <- parallel::mcparallel(bin_until(function() tools::pskill(Sys.getpid(), tools::SIGKILL)))
  expect_null(suppressWarnings(parallel::mccollect(child))[[1]])
  expect_identical(dir(storage$dir, all.files = TRUE, no.. = TRUE), character())
})
