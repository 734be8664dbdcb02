test_that("close and extreme values are told apart", {
  expect_means(two_groups(c(20180131, 20180132)))
  expect_means(two_groups(as.POSIXct("2024-05-01 12:00:00", tz = "UTC") + c(0, 30)))
  expect_means(two_groups(c(1, Inf)))
  expect_means(two_groups(c(-Inf, 1)))
  expect_means(two_groups(c(1, 1 + .Machine$double.eps)))
})

test_that("every type of column can be split", {
  expect_means(two_groups(c(FALSE, TRUE)))
  expect_means(two_groups(1:2))
  expect_means(two_groups(c("b", "a")))
  expect_means(two_groups(as.Date("2024-02-28") + 0:1))
  expect_means(two_groups(data.table::as.IDate("2024-02-28") + 0:1))
  expect_means(two_groups(as.difftime(1:2, units = "mins")))
  expect_means(two_groups(ordered(c("low", "high"), c("low", "high"))))
})

test_that("integer64 values stay distinct beyond the precision of a double", {
  skip_if_not_installed("bit64")
  expect_means(two_groups(bit64::as.integer64(c(-3, 4))))
  large <- two_groups(bit64::as.integer64(c("1700000000000000001", "1700000000000000002")))
  expect_means(large)

  large$x[1:10] <- NA
  fit <- fit_means(training_routes$formula, large)
  expect_same_fit(fit_means(training_routes$batches, large), fit)
  expect_close(predict(fit, large), large$y)
  expect_equal(ell_cuts(fit)$cut, 1.7e18)
  expect_equal(ell_trees(fit)$threshold[1], 1.7e18)
  expect_close(predict(fit, data.frame(x = c(1.6e18, 1.8e18))), c(0, 10))
})

test_that("all kinds of numbers are one type", {
  fit <- fit_means(ellboost, y ~ x, two_groups(c(0, 1)))
  expect_close(predict(fit, data.frame(x = 0:1)), c(0, 10))
  expect_close(predict(fit, data.frame(x = c(FALSE, TRUE))), c(0, 10))
  skip_if_not_installed("bit64")
  expect_close(predict(fit, data.frame(x = bit64::as.integer64(0:1))), c(0, 10))
})

test_that("durations are converted to the units of training", {
  table <- two_groups(as.difftime(c(1, 3), units = "hours"))
  expect_means(table, c(0, 10), data.frame(x = as.difftime(c(60, 180), units = "mins")))

  batches <- cut_rows(table, 50)
  units(batches[[2]]$x) <- "mins"
  expect_same_fit(
    ellboost(y ~ x, source_of(batches), rounds = 100), ellboost(y ~ x, table, rounds = 100)
  )
})

test_that("POSIXlt is a date-time, in any time zone", {
  table <- two_groups(as.POSIXct("2024-05-01 12:00:00", tz = "UTC") + c(0, 30))
  broken_down <- table
  broken_down$x <- as.POSIXlt(table$x)
  expect_same_fit(ellboost(y ~ x, broken_down, rounds = 100), ellboost(y ~ x, table, rounds = 100))
  broken_down$x <- as.POSIXlt(table$x, tz = "Asia/Tokyo")
  expect_means(table, newdata = broken_down)
})

test_that("a column of another type is an error that names it", {
  times <- two_groups(as.POSIXct("2024-05-01", tz = "UTC") + c(0, 86400))
  for (route in routes_for(times)) {
    expect_refusal(
      predict(route(times, rounds = 1), data.frame(x = Sys.Date())),
      "Column `x` is a date, but was a date-time"
    )
  }
  for (route in routes_for(two_groups())) {
    expect_refusal(
      predict(route(two_groups(), rounds = 1), data.frame(x = "1")),
      "Column `x` is a factor or text, but was numeric"
    )
  }
  changing <- list(two_groups(), two_groups(c("1", "2")))
  expect_refusal(ellboost(y ~ x, source_of(changing)), "`x` is a factor or text in batch 2")
})

test_that("a column of another type is an error in every form, and for every use", {
  days <- as.Date("2024-05-01") + 0:1
  times <- as.POSIXct("2024-05-01 09:30:00", tz = "UTC") + c(0, 86400)
  changes <- list(
    list(1:2, c("a", "b")), list(days, times), list(times, days), list(times, c(1, 2)),
    list(c(1, 2), days), list(as.difftime(1:2, units = "mins"), 1:2)
  )
  for (change in changes) {
    trained <- two_groups(change[[1]])
    given <- two_groups(change[[2]])
    fit <- ellboost(y ~ x, trained, rounds = 1)
    forms <- local_forms(given)
    # There a plain date is a time too: see test-csv-types.R.
    if (identical(change, list(times, days))) forms$csv <- NULL
    for (form in forms) {
      expect_refusal(predict(fit, form), "Column `x`")
      expect_refusal(ellboost(y ~ x, trained, rounds = 1, valid = form), "Column `x`")
      expect_refusal(update(fit, form, rounds = 1), "Column `x`")
    }
    expect_refusal(ell_data(y ~ x, given, ref = fit), "Column `x`")
    expect_refusal(ellboost(y ~ x, source_of(list(trained, given))), "Column `x`")
  }
})

test_that("a logical column of nothing but NA fits any type", {
  for (x in list(c("a", "b"), as.Date("2024-01-01") + 0:1, as.difftime(1:2, units = "days"))) {
    table <- two_groups(x)
    table$x[1:10] <- NA
    batches <- cut_rows(table, 10)
    batches[[1]]$x <- NA
    fit <- fit_means(ellboost, y ~ x, source_of(batches))
    expect_same_fit(fit, fit_means(ellboost, y ~ x, table))
    expect_close(predict(fit, data.frame(x = NA)), 0)
  }
  table <- cbind(two_groups(), blank = NA)
  expect_means(table, c(0, 10), data.frame(x = 1:2, blank = c("now", "text")))
})

test_that("missing values are learned", {
  expect_means(data.frame(x = rep(c(1L, 2L, NA), 30), y = rep(c(0, 10, 10), 30)))
  expect_means(data.frame(x = rep(c(1, 2, NaN), 30), y = rep(c(0, 10, 0), 30)))
  expect_means(two_groups(c(1, NA)))
  expect_means(two_groups(c("a", NA)))

  x <- matrix(rep(c(1L, 2L, NA), 30))
  expect_close(predict(fit_means(ellboost, x, rep(c(0, 10, 10), 30)), x)[1:3], c(0, 10, 10))
})

test_that("a missing value first met at prediction goes to the heavier child", {
  expect_means(two_groups()[1:70, ], 0, data.frame(x = NA_real_))
  expect_means(two_groups()[31:100, ], 10, data.frame(x = NA_real_))
  expect_means(two_groups(c("a", "b"))[31:100, ], 10, data.frame(x = NA_character_))
})

test_that("missing and constant columns are not used", {
  table <- cbind(a = NA, b = NA_real_, c = 7, d = "same", e = NA_character_, two_groups())
  table$f <- factor(NA)
  table$g <- ordered(NA, c("low", "high"))
  expect_means(table)
  expect_identical(ell_trees(fit_means(ellboost, y ~ ., table))$feature, c("x", NA, NA))
  expect_means(table[c("a", "b", "c", "d", "e", "x", "y")])
  expect_means(cbind(table[c("b", "c", "x", "y")], zero = 0))
})

test_that("one row is enough to train on", {
  for (table in list(data.frame(x = 1, f = "a", y = 3), data.frame(x = 1, y = 3))) {
    for (route in routes_for(table)) {
      fit <- route(table, min_child_weight = 0.5)
      expect_equal(predict(fit, data.frame(x = 1:2, f = "a")), c(3, 3))
    }
  }
})

test_that("no rows and one row keep the shape of the predictions, in every form", {
  table <- data.frame(x = rep(1:3, 10), y = c("a", "b", "c"))
  fit <- ellboost(y ~ x, table, rounds = 1)
  for (rows in 0:1) {
    newdata <- table[seq_len(rows), "x", drop = FALSE]
    for (form in local_forms(newdata)) {
      expect_identical(dim(predict(fit, form)), c(rows, 3L))
      expect_identical(predict(fit, form, "class"), factor(table$y)[seq_len(rows)])
    }
  }
})

test_that("a heavy value takes one bin and leaves the others to the rest", {
  table <- data.frame(x = c(rep(0, 19000), 1:1000), y = 0)
  routes <- routes_for(table)
  for (route in routes[names(routes) != "spooled_parts"]) {
    cuts <- ell_cuts(route(table, rounds = 1))$cut
    sizes <- tabulate(findInterval(table$x, cuts) + 1)
    expect_identical(sizes[1], 19000L)
    expect_gt(length(sizes), 250)
    expect_lte(max(sizes[-1]), 8)
  }
})

test_that("columns are matched by name", {
  table <- mixed_table()
  fit <- ellboost(y ~ ., table, rounds = 5)
  shuffled <- cbind(extra = 1, extra = I(as.list(table$y)), rev(table))
  expect_identical(predict(fit, shuffled), predict(fit, table))

  batches <- list(table[1:60, ], cbind(rev(table), extra = 1)[61:120, ])
  expect_same_fit(ellboost(y ~ ., source_of(batches), rounds = 5), fit)

  expect_refusal(predict(fit, table[-2]), "Column `count` is absent")
  expect_refusal(predict(fit, cbind(table, count = 1)), "Column `count` is duplicated")
  expect_refusal(ellboost(y ~ ., cbind(table, count = 1)), "Column `count` is duplicated")
  expect_refusal(ellboost(y ~ ., cbind(table, y = 1)), "Column `y` is duplicated")
  expect_refusal(ellboost(cbind(a = 1:3, a = 1:3), 1:3), "Column `a` is duplicated")
  expect_refusal(ellboost(cbind(a = 1:3, 1:3), 1:3), "Column 2 has no name")
  expect_refusal(
    ellboost(y ~ ., source_of(list(table, table[-2]))),
    "Column `count` is absent from the data in batch 2"
  )
})

test_that("columns are matched by name in every form", {
  table <- cbind(other = 1:2, two_groups())
  expect_means(table, newdata = cbind(extra = 100:1, rev(table)))
  fit <- ellboost(y ~ ., table, rounds = 1)
  for (form in local_forms(table[-1])) {
    expect_refusal(predict(fit, form), "`other`")
    expect_refusal(ellboost(y ~ ., table, rounds = 1, valid = form), "`other`")
  }
  twice <- cbind(table, x = 0)
  for (form in table_forms[c("matrix", "sparse", "csv")]) {
    if (!form$holds(1)) next
    data <- form$make(twice, environment())
    expect_refusal(predict(fit, data), "`x`")
    expect_refusal(ellboost(y ~ ., data, rounds = 1), "`x`")
    expect_refusal(ellboost(y ~ ., table, rounds = 1, valid = data), "`x`")
  }
  expect_refusal(ellboost(y ~ ., source_of(list(table, twice))), "`x` is duplicated")
})

test_that("columns are matched by name between batches of every form, and between files", {
  table <- cbind(other = 1:2, two_groups(c(0, 1)))
  expected <- ellboost(y ~ ., table, rounds = 2)
  pieces <- list(table[1:60, ], cbind(extra = 1, rev(table))[61:100, ])
  for (source in local_sources(pieces)) {
    fit <- ellboost(y ~ ., source, rounds = 2, valid = list(a = source, b = table))
    expect_same_fit(fit, expected)
    expect_identical(fit$log$value[c(1, 3)], fit$log$value[c(2, 4)])
    expect_identical(predict(fit, source), predict(fit, table))
  }
  for (source in local_sources(list(table, table[-1]))) {
    expect_refusal(ellboost(y ~ ., source, rounds = 1), "`other`")
    expect_refusal(predict(expected, source), "`other`")
  }
})

test_that("awkward names make an exact round trip", {
  names <- c("a b", "a_b", "a,b", "[x]", "\u4ef7\u683c", "{stop()}", "100%s", "log(a_b)", "`")
  table <- as.data.frame(diag(length(names))[rep(seq_along(names), 5), ])
  names(table) <- names
  table$y <- rep(2^seq_along(names), 5)
  for (route in routes_for(table)) {
    fit <- fit_means(route, table, max_depth = 10)
    expect_identical(ell_cuts(fit)$feature, names)
    expect_close(predict(fit, rev(table)), table$y)
  }
  for (form in local_forms(rev(table))) expect_close(predict(fit, form), table$y)
  expect_refusal(predict(fit, table[-(6:7)]), "Columns `{stop()}`, `100%s` are absent")
  expect_identical(ellboost(y ~ `a b` + a_b, table, rounds = 100)$schema$name, c("a b", "a_b"))
})

test_that("a matrix matches by name if it can, and otherwise by position", {
  x <- as.matrix(mtcars[-1])
  named <- ellboost(x, mtcars$mpg, rounds = 5)
  expected <- predict(named, x)
  expect_same_fit(named, ellboost(mpg ~ ., mtcars, rounds = 5))
  expect_same_fit(named, ellboost(mpg ~ ., as.matrix(mtcars), rounds = 5))
  expect_identical(predict(named, as.matrix(rev(mtcars))), expected)
  expect_same_fit(named, ellboost(I(x), mtcars$mpg, rounds = 5))
  expect_identical(predict(named, unname(x)), expected)
  expect_refusal(predict(named, unname(x)[, -1]), "expected 10 columns, but found 9")

  unnamed <- ellboost(unname(x), mtcars$mpg, rounds = 5)
  expect_identical(predict(unnamed, mtcars[-1]), expected)
  expect_refusal(predict(unnamed, mtcars), "expected 10 columns, but found 11")
})

test_that("a matrix within a data frame gives a feature for each column", {
  table <- two_groups()
  table$x <- cbind(noise = 1, signal = table$x)
  expect_means(table)
  fit <- ellboost(y ~ x, table, rounds = 100)
  expect_identical(fit$schema$name, c("x.noise", "x.signal"))
  table$x <- table$x[, 2:1]
  expect_refusal(predict(fit, table), "must keep its columns and their order")
})

test_that("unusable columns and tables are refused", {
  for (x in list(I(list(1, 2)), c(1i, 2i), as.raw(1:2))) {
    table <- two_groups()
    table$x <- rep(x, each = 50)
    expect_refusal_on_routes(table, "Column `x`")
  }
  expect_refusal(ellboost(matrix("a", 2, 2), 1:2), "Pass columns of text in a data frame")
  expect_refusal(ellboost(y ~ ., list(x = 1, y = 1)), "`data` must be a data frame")
  expect_refusal(ellboost(y ~ ., two_groups()[0, ]), "no rows")
  expect_refusal(ellboost(matrix(0, 3, 0), 1:3), "no features")
})

test_that("a data.table or a tibble gives the same model and is left untouched", {
  table <- mixed_table()
  expected <- ellboost(y ~ . + log1p(count), table, rounds = 3)
  given <- data.table::as.data.table(table)
  before <- data.table::copy(given)
  fit <- ellboost(y ~ . + log1p(count), given, rounds = 3)
  expect_same_fit(fit, expected)
  expect_same_fit(ellboost(y ~ . + log1p(count), source_of(list(given), FALSE), rounds = 3), fit)
  expect_identical(predict(fit, given), predict(fit, table))
  expect_identical(given, before)

  data.table::setnames(given, "count", "renamed")
  expect_identical(fit$terms$variables, setdiff(names(table), "y"))

  skip_if_not_installed("tibble")
  expect_same_fit(ellboost(y ~ . + log1p(count), tibble::as_tibble(table), rounds = 3), expected)
})

test_that("no call that takes a data.table changes it", {
  given <- data.table::as.data.table(mixed_table())
  data.table::setkey(given, count)
  before <- data.table::copy(given)
  fit <- ellboost(y ~ ., given, weights = count, rounds = 2, valid = given)
  ell_cv(y ~ ., given, rounds = 2, folds = 2)
  ell_data(given, given$y)
  update(fit, given, rounds = 1)
  ell_importance(fit, given)
  predict(fit, source_of(list(given)), keep = "day")
  withr::local_pdf(NULL)
  plot(fit, "partial", given, features = "number")
  expect_identical(given, before)
})

test_that("a model does not share its names with a data.table", {
  given <- data.table::data.table(a = 1:4, b = 4:1)
  fit <- ellboost(given, 1:4, rounds = 100)
  data.table::setnames(given, "a", "renamed")
  expect_identical(fit$schema$name, c("a", "b"))
  expect_identical(fit$terms$labels, c("a", "b"))
})

test_that("nothing as long as a column is allocated in R", {
  skip_if_not(capabilities("profmem"))
  rows <- 2e5
  table <- data.frame(
    a = as.double(seq_len(rows) %% 7), b = rep(c("u", "v"), rows / 2), c = gl(2, rows / 2),
    d = rep(c(TRUE, NA), rows / 2), e = .POSIXct(rep(1, rows)), w = 2, y = gl(2, 1, rows)
  )
  x <- cbind(a = table$a, w = table$w)
  log <- withr::local_tempfile()
  utils::Rprofmem(log, threshold = 3 * rows)
  ellboost(y ~ ., table, weights = w, rounds = 1)
  ellboost(x, table$a, offset = table$w, rounds = 1)
  utils::Rprofmem(NULL)
  expect_identical(grep("^[0-9]", readLines(log), value = TRUE), character())
})

test_that("columns are never matched by a position that could be wrong", {
  computed <- ellboost(mpg ~ log(wt) + hp, mtcars, rounds = 2)
  expect_refusal(predict(computed, cbind(mtcars$wt, mtcars$hp)), "needs column names")

  x <- unname(as.matrix(mtcars[-1]))
  unnamed <- ellboost(x, mtcars$mpg, rounds = 2)
  expect_identical(predict(unnamed, rev(as.data.frame(x))), predict(unnamed, x))
  expect_refusal(predict(unnamed, x[1, ]), "`drop = FALSE`")
})

test_that("a table of one column serves as an outcome", {
  fit <- ellboost(mpg ~ wt + hp, mtcars, rounds = 2)
  expect_same_fit(ellboost(mtcars[c("wt", "hp")], mtcars["mpg"], rounds = 2), fit)
})
