local_column <- function(fields, env = parent.frame()) {
  local_text_file(c("x,y", paste0(fields, ",", seq_along(fields))), env)
}

expect_column <- function(fields, values, formula = y ~ x) {
  file <- local_column(fields)
  table <- data.frame(x = values, y = seq_along(fields))
  expected <- fit_small(table, formula)
  for (size in list(1, 2, NULL)) {
    fit <- fit_small(ell_csv(file, size), formula)
    expect_same_fit(fit, expected)
    expect_identical(predict(fit, ell_csv(file, size)), predict(expected, table))
  }
}

test_that("a column has one type for the whole source", {
  withr::local_timezone("America/New_York")
  expect_column(c("", "", "007", "010", "A1", "7"), c(NA, NA, "007", "010", "A1", "7"))
  expect_column(c("A1", "B2", "007", "7", "", ""), c("A1", "B2", "007", "7", NA, NA))
  expect_column(c("", "", "007", "010"), c(NA, NA, 7, 10))
  expect_column(c("1", "2", "2.5", "Inf", "3"), c(1, 2, 2.5, Inf, 3))
  expect_column(c("TRUE", "false", "", "True"), c(TRUE, FALSE, NA, TRUE))
  expect_column(c("TRUE", "true", "01", "00"), c("TRUE", "true", "01", "00"))
  expect_column(
    c("2024-01-01", "2024-01-02", "2024-01-02 00:00:30", "2024-01-02T03:00:00+01:00"),
    as.POSIXct("2024-01-01", tz = "UTC") + c(0, 86400, 86430, 93600)
  )
  days <- c("", "", "2024-01-01", "2024-02-01")
  expect_column(days, as.Date(days, "%Y-%m-%d"), y ~ months(x))
  expect_column(c("", "", "1", "7"), c(NA, NA, 1, 7), y ~ cut(x, c(0, 5, 9)))
})

test_that("long integers stay apart", {
  skip_if_not_installed("bit64")
  long <- c("9007199254740992", "9007199254740993")
  expect_column(c(long, "1"), bit64::as.integer64(c(long, "1")))
  expect_column(c("1", "2", long), bit64::as.integer64(c("1", "2", long)))
  expect_column(c(long, "0.5"), c(2^53, 2^53, 0.5))
})

test_that("an outcome's type is settled like a feature's", {
  table <- data.frame(x = 1:6, y = c("01", "01", "02", "02", "other", "other"))
  fit <- fit_small(ell_csv(local_csv(table), 2))
  expect_same_fit(fit, fit_small(table))
  binned <- ell_data(y ~ x, ell_csv(local_csv(table[1:4, ])), ref = fit)
  expected <- ell_data(y ~ x, table[1:4, ], ref = fit)
  fit_all <- function(data) ellboost(data, min_child_weight = 0, rounds = 100)
  expect_same_fit(fit_all(binned), fit_all(expected))
})

test_that("many late changes of type cost one new start, and `types` saves it", {
  skip_without_disk()
  table <- data.frame(ifelse(lower.tri(diag(6)), "a", "01"), y = 1:6)
  file <- local_csv(table)
  watched <- watch_source(ell_csv(file, 1))
  expect_same_fit(fit_small(watched$source, y ~ . - X6), fit_small(table, y ~ . - X6))
  expect_length(watched$seen(), 1 + 6)
  watched <- watch_source(ell_csv(file, 1, types = vapply(table[1:6], function(x) "text", "")))
  expect_same_fit(fit_small(watched$source), fit_small(table))
  expect_length(watched$seen(), 6)
})

test_that("a model's types decide how new files are read", {
  fit <- fit_means(ellboost, y ~ x, three_levels(c("007", "7", "A1")))
  expect_close(predict(fit, ell_csv(local_column(c("7", "007")))), c(10, 0))
  fit <- fit_means(ellboost, y ~ substr(x, 1, 1), three_levels(c("007", "7", "A1")))
  expect_close(predict(fit, ell_csv(local_column(c("7", "007")))), c(10, 0))

  error <- expect_refusal(
    predict(fit_small(two_groups()), ell_csv(local_column(c("1", "2", "", "n/a")), 2)),
    "Column `x` in record 4 of"
  )
  expect_match(conditionMessage(error), "must be a number, but is \"n/a\"", fixed = TRUE)
})

test_that("a plain date is midnight in a column of times, as write.csv() means it", {
  withr::local_timezone("America/New_York")
  table <- three_levels(as.POSIXct("2024-01-02", tz = "UTC") + c(-30, 0, 30))
  midnights <- table[table$y == 10, ]
  file <- withr::local_tempfile()
  utils::write.csv(midnights, file, row.names = FALSE)
  expect_match(readLines(file)[2], "^2024-01-02,")
  fit <- fit_means(ellboost, y ~ x, table, valid = ell_csv(file), metric = "mae")
  expect_close(predict(fit, ell_csv(file)), midnights$y)
  expect_lt(fit$log$value, 1e-3)
})

test_that("text that an outcome or weights are computed from stays text in more data", {
  table <- data.frame(x = 1:6, y = c("01", "02", "other"), unit = c("007", "7", "A1"))
  some <- table[table$y != "other", ]
  for (formula in c(as.double(y == "01") ~ x, factor(y) ~ x)) {
    log_on <- function(valid) {
      ellboost(
        formula, table,
        weights = 1 + (unit == "007"), rounds = 1, min_child_weight = 0, valid = valid
      )$log
    }
    expect_identical(log_on(ell_csv(local_csv(some))), log_on(some))
  }
})

test_that("`types` must name columns, and hold for their values", {
  file <- local_column(c("2024-01-01", "2024-13-01"))
  expect_refusal(fit_small(ell_csv(file, types = c(x = "date"))), "but is \"2024-13-01\"")
  expect_refusal(fit_small(ell_csv(file, types = c(z = "date"))), "has no column `z`")
})

test_that("numbers and dates do not become text without a word", {
  cases <- list(
    "n/a" = c("1.5", "2.5", "3.5", "n/a"), "$1.50" = c("$1.50", "$2.50"),
    "31/01/2024" = c("31/01/2024", "01/02/2024")
  )
  for (value in names(cases)) {
    for (size in list(3, NULL)) {
      result <- with_warnings(fit_small(ell_csv(local_column(cases[[value]]), size)))
      expect_length(result$warnings, 1)
      expect_match(result$warnings, paste0("\"", value, "\", so the column is read"), fixed = TRUE)
    }
    expect_silent(fit_small(ell_csv(local_column(cases[[value]]), types = c(x = "text"))))
  }
  expect_refusal(fit_small(ell_csv(local_text_file(c("x;y", "1;1", "1,5;2")))), "`dec = \",\"`")
  expect_refusal(fit_small(ell_csv(local_column(c("1", "1.5")), dec = ",")), "`dec = \".\"`")
})
