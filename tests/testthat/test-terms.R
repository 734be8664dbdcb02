term_table <- function() {
  withr::local_seed(2)
  start <- as.POSIXct("2024-01-01", tz = "UTC") + 86400 * (1:40)
  table <- data.frame(
    a = runif(40, 1, 9), n = sample(5L, 40, replace = TRUE), start = start,
    end = start + 10^runif(40, 1, 6), f = factor(sample(c("10", "20", "5"), 40, replace = TRUE))
  )
  table$y <- table$a + table$n + as.integer(table$f)
  table
}

with_term <- function(term, env = parent.frame()) eval(call("~", quote(y), term), env)

# A term must act like a column that holds its value, for any batch and for a single new row.
expect_like_column <- function(term, value = term, on_source = TRUE) {
  table <- term_table()
  formula <- with_term(term, parent.frame())
  column <- table["y"]
  column$x <- eval(value, table, parent.frame())
  expected <- ellboost(y ~ x, column, rounds = 2)
  fit <- ellboost(formula, table, rounds = 2)
  expect_equal(fit$forest, expected$forest, info = deparse1(term))
  expect_identical(predict(fit, droplevels(table[7, ])), predict(fit, table)[7])
  source <- source_of(lapply(cut_rows(table, 3), droplevels))
  if (on_source) {
    expect_same_fit(ellboost(formula, source, rounds = 2), fit)
  } else {
    expect_refusal(ellboost(formula, source), "depends on all the rows")
  }
}

test_that("row-wise terms work in memory and on a source", {
  shift <- 3
  kept <- c("5", "20")
  settings <- list(a = 2)
  terms <- expression(
    log(a + shift), base::sqrt(a), I(-a * n), I((a > 4) & n != 2), pmin(a, n, 4), I(a^settings$a),
    ifelse(f == "5", a, NA), factor(n), factor(n, 1:5, letters[1:5]), ordered(n, levels = 5:1),
    cut(a, c(0, 3, 6, Inf)), findInterval(a, seq(2, 8, 2)), I(f %in% kept), substr(f, 1, 1),
    grepl("0", f), paste(f, n), as.numeric(as.character(f)), weekdays(start), plogis(a), I(a),
    difftime(end, start, units = "hours"), I(start > as.POSIXct("2024-01-20", tz = "UTC"))
  )
  for (term in terms) expect_like_column(term)
})

test_that("factors are read by label, and differences of times in seconds", {
  expect_like_column(quote(ifelse(n > 2, f, "no")), quote(ifelse(n > 2, as.character(f), "no")))
  seconds <- quote(as.numeric(end) - as.numeric(start))
  expect_like_column(quote(as.numeric(end - start)), seconds)
  expect_like_column(quote(as.numeric(difftime(end, start))), seconds)
})

test_that("terms that depend on the data are frozen in memory and refused on a source", {
  terms <- expression(
    I(a - mean(a)), I((a - median(a)) / sd(a)), pmin(a, quantile(a, 0.8)), I(a / max(a[n > 2])),
    cut(a, c(-Inf, quantile(a, 1:3 / 4), Inf)), scale(a), scale(log(a), TRUE, FALSE),
    I(scale(a)^2), poly(a, 2), splines::ns(a, 3), splines::bs(a, df = 4)
  )
  for (term in terms) expect_like_column(term, on_source = FALSE)
})

test_that("a matrix term gives several features, and takes a lone missing value", {
  fit <- ellboost(y ~ poly(a, 2) + splines::ns(a, 2) + scale(n), term_table(), rounds = 100)
  expect_identical(
    fit$schema$name,
    c("poly(a, 2).1", "poly(a, 2).2", "splines::ns(a, 2).1", "splines::ns(a, 2).2", "scale(n)")
  )
  expect_identical(
    predict(fit, data.frame(a = NA, n = 1)), predict(fit, data.frame(a = c(NA, 2), n = 1))[1]
  )
})

test_that("constants keep the value that they had in training", {
  shift <- 1
  fit <- fit_means(ellboost, y ~ log(x + shift), two_groups())
  shift <- 100
  expect_close(predict(fit, data.frame(x = 1:2, shift = shift)), c(0, 10))
})

test_that("terms whose value would depend on other rows are refused", {
  table <- term_table()
  table$gaps <- replace(table$a, 3, NA)
  refused <- function(term, text) {
    expect_refusal(ellboost(with_term(substitute(term), parent.frame()), table), text)
  }
  refused(rank(a), "Compute the column first")
  refused(log(cumsum(a)), "`cumsum` is not known")
  refused((function(x) x)(a), "is not known")
  refused(as.numeric(f), "a factor's codes")
  refused(as.integer(factor(n)), "a factor's codes")
  refused(I(f > "10"), "a factor's codes")
  refused(I(a * c(1, -1)), "recycled")
  refused(I(a + table$n), "recycled")
  refused(I(a - range(a)), "recycled")
  refused(cut(a, 3), "needs its break points")
  refused(factor(n, labels = letters[1:5]), "needs `levels`")
  refused(ordered(n), "needs `levels`")
  refused(I(a %in% n), "stands where a constant must")
  refused(I(3 %in% n), "must come from a column")
  refused(I(a + ifelse(TRUE, n, 0)), "one value for each row")
  refused(paste(f, collapse = ""), "one value for each row")
  refused(mean(a), "does not come from a column")
  refused(table$a, "does not come from a column")
  refused(I(gaps - mean(gaps)), "na.rm = TRUE")
  refused(I(a + sum), "neither a column of the data nor a constant")
})

test_that("a function that only shares a known name is refused", {
  log <- function(x) x - mean(x)
  expect_refusal(ellboost(y ~ log(x), two_groups()), "`log` is not R's own function")
  expect_close(predict(fit_means(ellboost, y ~ base::log(x), two_groups()), data.frame(x = 2)), 10)
})

test_that("the columns that a term reads keep their types and units", {
  times <- two_groups(as.POSIXct("2024-05-01", tz = "UTC") + c(0, 86400))
  fit <- ellboost(y ~ as.numeric(x), times, rounds = 100)
  expect_refusal(predict(fit, data.frame(x = Sys.Date())), "Column `x` is a date")

  fit <- fit_means(ellboost, y ~ as.numeric(x), two_groups(as.difftime(c(1, 3), units = "hours")))
  expect_close(predict(fit, data.frame(x = as.difftime(c(60, 180), units = "mins"))), c(0, 10))

  fit <- fit_means(ellboost, y ~ factor(x), two_groups(c(100000L, 200000L)))
  expect_close(predict(fit, data.frame(x = c(1e5, 2e5))), c(0, 10))

  fit <- fit_means(ellboost, y ~ startsWith(x, "a"), two_groups(c("ab", "ba"))[1:70, ])
  expect_close(predict(fit, data.frame(x = NA)), 0)
})

test_that("terms read integer64 as numbers", {
  skip_if_not_installed("bit64")
  table <- two_groups(bit64::as.integer64(c(1, 3)))
  expect_equal(ell_cuts(ell_data(y ~ ifelse(x > 0, x, 0), table))$cut, 2)
  table <- two_groups(bit64::as.integer64(c("1700000000000000001", "1700000000000000002")))
  expect_close(predict(fit_means(ellboost, y ~ I(x %% 10), table), table), table$y)
})

test_that("a complaint from a term names it", {
  expect_warning(
    ellboost(y ~ log(x), two_groups(c(-1, 1)), rounds = 100), "In `log\\(x\\)`",
    class = "ellboost_warning"
  )
  text <- source_of(list(two_groups(c("a", "b"))))
  expect_refusal(ellboost(y ~ log(x), text), "Cannot use `log(x)` in batch 1")
})

test_that("a term gives a row the same value when the row is alone", {
  table <- term_table()
  table$time <- table$start[1] + 43200 * table$n
  table$grade <- ordered(c("low", "mid", "high")[table$n %% 3 + 1], c("low", "mid", "high"))
  source <- source_of(cut_rows(table, 1))
  terms <- expression(
    factor(time), paste(time), substr(time, 12, 13), factor(grade), ifelse(n > 2, f, 0),
    ifelse(n > 2, "many", a > 4), paste(ifelse(n > 2, 2, TRUE))
  )
  for (term in terms) {
    fit <- ellboost(with_term(term), table, rounds = 2)
    expect_same_fit(ellboost(with_term(term), source, rounds = 2), fit)
    expect_identical(predict(fit, source), predict(fit, table))
  }
})

test_that("numbers become the same text in any session", {
  table <- two_groups(c(100000L, 250000L))
  expect_identical(
    ellboost(y ~ substr(x, 1, 2), table, rounds = 100)$schema$levels[[1]], c("10", "25")
  )
  declared <- fit_means(ellboost, y ~ factor(x, levels = c("100000", "250000")), table)
  expect_identical(declared$schema$levels[[1]], c("100000", "250000"))

  fit <- fit_means(ellboost, y ~ factor(x), two_groups(c(1e5, 2.5)))
  withr::local_options(scipen = -5, OutDec = ",")
  expect_close(predict(fit, data.frame(x = c(1e5, 2.5))), c(0, 10))
})

test_that("terms read a date-time in the zone that it had in training", {
  table <- two_groups(as.POSIXct("2024-05-01", tz = "UTC") + c(0, 86400))
  fit <- fit_means(ellboost, y ~ weekdays(x), table)
  attr(table$x, "tzone") <- "America/New_York"
  expect_close(predict(fit, table), table$y)
})

test_that("`factor()` orders an outcome's classes as it would in memory, in any batches", {
  outcomes <- list(
    c("apple", "Banana"), c("2", "10"), c(200000L, 3L), c(2e5, 3),
    factor(c("yes", "no"), c("yes", "unused", "no"))
  )
  for (y in outcomes) {
    table <- two_groups(y = y)
    source <- source_of(cut_rows(table, 50))
    for (formula in c(factor(y) ~ x, as.factor(y) ~ x)) {
      expect_same_fit(ellboost(formula, source, rounds = 1), ellboost(formula, table, rounds = 1))
    }
  }
})

test_that("a term of dates has one value on every source, whichever batches are blank", {
  start <- as.Date("2020-01-01")
  table <- data.frame(day = start + c(NA, NA, 1, 40, NA, NA, 70, 9), y = 1:8)
  table$end <- table$day + table$y
  table$time <- .POSIXct(86400 * as.double(table$day) + 30, "UTC")
  batches <- cut_rows(table, 2)
  for (i in c(1, 3)) batches[[i]][c("day", "end", "time")] <- NA
  quick <- transform(table, day = data.table::as.IDate(day))
  sources <- list(ell_csv(local_csv(table), 2), source_of(batches), quick)
  terms <- expression(
    I(day - as.Date("2020-01-01")), I(start - day), I(end - day), I(day + 0.5), months(day),
    I(time - as.POSIXct("2020-01-01", tz = "UTC")), ifelse(is.na(day), -1, as.numeric(day - start)),
    cut(as.numeric(day - start), c(0, 30, 99)), startsWith(months(day), "J")
  )
  for (term in terms) {
    expected <- fit_small(table, with_term(term))
    for (data in sources) {
      expect_same_fit(expect_silent(fit_small(data, with_term(term))), expected)
      expect_identical(predict(expected, data), predict(expected, table))
    }
  }
})
