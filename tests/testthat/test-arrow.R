skip_if_not_installed("arrow")
skip_if_not(arrow::arrow_with_dataset() && arrow::arrow_with_parquet())

test_that("Parquet files, datasets and tables give the model of the data frame", {
  table <- mixed_table()
  table$time <- as.POSIXct("2024-01-01", tz = "UTC") + 30 * table$count
  expected <- fit_small(table)
  files <- c(local_parquet(table[1:50, ], chunk_size = 16), local_parquet(rev(table[51:120, ])))
  inputs <- list(
    files, arrow::open_dataset(files), arrow::arrow_table(table), arrow::record_batch(table)
  )
  for (input in inputs) {
    for (size in c(7, 1000)) {
      expect_same_fit(fit_small(ell_arrow(input, size)), expected)
      expect_identical(predict(expected, ell_arrow(input, size)), predict(expected, table))
    }
  }
})

test_that("the subfolders of a dataset become a column", {
  table <- cbind(file_table(), year = rep(2021:2023, each = 40))
  folder <- withr::local_tempdir()
  for (part in split(table, table$year)) {
    dir.create(subfolder <- file.path(folder, paste0("year=", part$year[1L])))
    arrow::write_parquet(part[names(part) != "year"], file.path(subfolder, "part.parquet"))
  }
  expect_same_fit(fit_small(ell_arrow(folder), year ~ .), fit_small(table, year ~ .))

  table <- data.frame(y = 1:6, place = rep(c("a b/c", "\u00e9", NA), each = 2))
  folder <- withr::local_tempdir()
  subfolders <- paste0("place=", c("a%20b%2Fc", "%C3%A9", "__HIVE_DEFAULT_PARTITION__"))
  for (i in 1:3) {
    dir.create(subfolder <- file.path(folder, subfolders[i]))
    arrow::write_parquet(table[2 * i - 1:0, "y", drop = FALSE], file.path(subfolder, "0.parquet"))
  }
  kept <- predict(fit_small(table), ell_arrow(folder), keep = c("y", "place"))
  expect_identical(kept$place[order(kept$y)], table$place)
})

test_that("only the needed columns are read, in batches of the size asked for", {
  table <- mixed_table()
  watched <- watch_source(ell_arrow(local_parquet(table, chunk_size = 16), 8))
  fit <- expect_silent(fit_small(watched$source, y ~ text + log1p(count)))
  expect_identical(watched$seen(), rep(list(c("count", "text", "y")), 2 * 15))
  predict(fit, watched$source)
  expect_identical(watched$seen()[[31L]], c("count", "text"))
})

test_that("a stream of record batches serves once", {
  table <- mixed_table()
  source <- ell_arrow(arrow::as_record_batch_reader(arrow::arrow_table(table)), 50)
  expect_same_fit(fit_small(source), fit_small(table))
  expect_refusal(fit_small(source), "read already")
})

test_that("64-bit integers stay apart", {
  table <- two_groups(bit64::as.integer64(c("9007199254740992", "9007199254740993")))
  source <- ell_arrow(local_parquet(table))
  expect_close(predict(fit_means(ellboost, y ~ x, source), source), table$y)
})

test_that("a needed name that Arrow data repeats is an error", {
  source <- ell_arrow(arrow::as_arrow_table(cbind(two_groups(), x = 0)))
  expect_refusal(fit_small(source, y ~ x), "Column `x` is duplicated")
  expect_refusal(predict(fit_small(two_groups()), source), "Column `x` is duplicated")
})

test_that("what is not Arrow data is refused", {
  expect_refusal(ell_arrow(two_groups()), "`x` must be")
  expect_refusal(ell_arrow(local_csv(two_groups())), "Cannot use `x`")
  file <- local_parquet(two_groups())
  source <- ell_arrow(file)
  expect_refusal(fit_small(source, y ~ z), "`z` is absent")
  unlink(file)
  expect_refusal(fit_small(source), "Reading Arrow data failed")
})

test_that("a random case gives one model and one prediction through Parquet", {
  skip_if_not_installed("Matrix")
  expect_one_result(seeds_or(1:6), "cpu", "parquet")
})
