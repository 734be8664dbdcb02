test_that("files give the model and the predictions of the whole table, at any batch size", {
  table <- file_table()
  expected <- fit_small(table)
  files <- c(
    local_csv(table[1:50, ]), local_csv(table[0, ]), local_text_file(raw()),
    local_csv(rev(table[51:120, ]), ending = ".csv.gz")
  )
  for (size in list(1, 7, 50, NULL)) {
    expect_same_fit(fit_small(ell_csv(files, size)), expected)
    expect_identical(predict(expected, ell_csv(files, size)), predict(expected, table))
  }
  expect_identical(predict(expected, ell_csv(files[2:3])), double())
  expect_refusal(fit_small(ell_csv(files[2:3])), "no rows")
})

test_that("the ways in which a table is saved give one model", {
  table <- file_table()
  expected <- fit_small(table)
  lines <- readLines(local_csv(table))
  all_quoted <- paste0("\"", gsub(",", "\",\"", lines), "\"")
  with_row_names <- withr::local_tempfile()
  utils::write.csv(table, with_row_names)
  sources <- list(
    ell_csv(with_row_names, 50),
    ell_csv(local_csv(table, sep = ";", dec = ","), 50, dec = ","),
    ell_csv(local_csv(table, sep = "\t"), 50),
    ell_csv(local_csv(table, sep = ":"), 50, sep = ":"),
    ell_csv(local_csv(table, eol = "\r\n", bom = TRUE), 50),
    ell_csv(local_csv(table, eol = "\r"), 50),
    ell_csv(local_csv(table, na = "n/a"), 50, na = "n/a"),
    ell_csv(local_text_file(all_quoted), 50),
    ell_csv(local_text_file(chartr(".", ",", all_quoted)), 50, dec = ","),
    ell_csv(local_text_file(gsub(",", " , ", lines)), 50),
    ell_csv(local_text_file(paste0(lines, ",")), 50),
    ell_csv(local_text_file(c("", rbind(lines, "", "  "), ",,,,,,")), 50),
    ell_csv(local_text_file(c("A \"title", "", lines)), 50, skip = 1),
    ell_csv(local_text_file(charToRaw(paste(lines, collapse = "\n"))), 50)
  )
  for (source in sources) expect_same_fit(fit_small(source), expected)
})

test_that("quoted text comes through exactly, wherever blocks and batches end", {
  labels <- c("a,b", "one\n2,two", "a \"b\"", "\"", " pad ", " ", "back\\", "\002J\003", "\u00e9")
  table <- withr::with_seed(1, data.frame(x = sample(labels, 60000, replace = TRUE)))
  table$y <- match(table$x, labels)
  for (eol in c("\n", "\r\n")) {
    file <- local_csv(table, eol = eol, quote = TRUE)
    fit <- fit_small(ell_csv(file, 7001))
    expect_same_fit(fit, fit_small(table))
    expect_identical(predict(fit, ell_csv(file), keep = "x")$x, table$x)
  }
  fit <- fit_small(ell_csv(local_text_file(c("x,y", "5\" nail,1", "\"a\r\nb\",2"))))
  expect_identical(fit$schema$levels[[1L]], c("5\" nail", "a\nb"))
})

test_that("only the needed columns are parsed, and only once", {
  skip_without_disk()
  table <- cbind(file_table(), id = 1:120, w = 1:2, hours = 1:3)
  file <- local_csv(table)
  watched <- watch_source(ell_csv(file, 60))
  formula <- y ~ . - id - day - flag - grade - count - hours + sqrt(count) + offset(log(hours))
  fit <- ellboost(formula, watched$source, weights = w, rounds = 3)
  expect_same_fit(fit, ellboost(formula, table, weights = w, rounds = 3))
  expect_identical(watched$seen(), rep(list(c("number", "count", "text", "y", "w", "hours")), 2))

  watched <- watch_source(ell_csv(file))
  expect_identical(predict(fit, watched$source), predict(fit, table))
  expect_identical(watched$seen(), list(c("number", "count", "text", "hours")))
  expect_refusal(fit_small(ell_csv(file), y ~ . - idd), "Cannot remove `idd`")
})

test_that("without a place for the copy, files are parsed twice", {
  table <- file_table()
  storage <- ell_storage("host", dir = withr::local_tempdir())
  unlink(storage$dir, recursive = TRUE)
  watched <- watch_source(ell_csv(local_csv(table), 60))
  expect_same_fit(fit_small(watched$source, storage = storage), fit_small(table))
  expect_length(watched$seen(), 4)
})

test_that("a copy that runs out of room halfway is given up", {
  skip_if_not(file.exists("/proc/self/limits"))
  table <- data.frame(x = 1:40000, y = 1:2)
  file <- local_csv(table)
  script <- local_text_file(deparse(bquote({
    fit <- function(data) ellboost::ellboost(y ~ x, data, rounds = 2, device = "cpu")$forest
    cat(identical(fit(ellboost::ell_csv(.(file), 1000)), fit(read.csv(.(file)))), "")
    cat(tryCatch(fit(ellboost::ell_csv(.(file))), error = class)[1], "\n")
  })))
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = ":"), R_TESTS = NA)
  command <- paste("ulimit -f 100;", shQuote(file.path(R.home("bin"), "Rscript")), shQuote(script))
  expect_identical(system(command, intern = TRUE), "TRUE ellboost_error_storage ")
})

test_that("a faulty record is an error that names the file and the record", {
  lines <- c("x,y", paste0(1:400, ",", 1:400))
  fit <- fit_small(ell_csv(local_text_file(lines)))
  faults <- c(
    "1,2,3" = "has 3 fields, but the header has 2", "1" = "has 1 field, but the header has 2",
    "\"1,2" = "has a quote that is never closed", "\"1\"1,2" = "has text after a closing quote"
  )
  for (record in names(faults)) {
    file <- normalizePath(local_text_file(replace(lines, 202, record)))
    message <- paste0("Record 201 of \"", file, "\" (line 202) ", faults[[record]])
    expect_refusal(fit_small(ell_csv(file, 150)), message)
    expect_refusal(predict(fit, ell_csv(file)), message)
    expect_refusal(fit_small(two_groups(), valid = ell_csv(file)), message)
  }
  file <- normalizePath(local_text_file(replace(lines, 202, "1,")))
  expect_refusal(fit_small(ell_csv(file, 150)), paste0("(row 51 of batch 2, from \"", file, "\")"))
})

test_that("a header that does not fit names the cause", {
  lines <- c("x,y", "1,2", "3,4")
  expect_refusal(fit_small(ell_csv(local_text_file(c("Sales", lines)))), "give `skip`")
  expect_refusal(fit_small(ell_csv(local_text_file(c("Sales,", lines)))), "give `skip`")
  expect_refusal(fit_small(ell_csv(local_text_file(c("x,x,y", "1,2,3")))), "repeats `x`")
  files <- c(local_text_file(lines), local_text_file(c("z,y", "1,2")))
  expect_refusal(fit_small(ell_csv(files)), paste0(basename(files[2]), "\" has no column `x`"))
})

test_that("a truncated or damaged gzip file is an error, and joined ones are read whole", {
  table <- file_table()
  bytes <- function(...) readBin(local_csv(..., ending = ".csv.gz"), "raw", 1e6)
  whole <- bytes(table)
  for (size in length(whole) - c(1, 8, 500)) {
    expect_refusal(fit_small(ell_csv(local_text_file(whole[seq_len(size)]))), "is truncated")
  }
  whole[length(whole) - 5L] <- !whole[length(whole) - 5L]
  expect_refusal(fit_small(ell_csv(local_text_file(whole))), "Cannot read")
  joined <- c(bytes(table[1:50, ]), bytes(table[51:120, ], col.names = FALSE))
  expect_same_fit(fit_small(ell_csv(local_text_file(joined))), fit_small(table))
})

test_that("another encoding is read when named, and refused when not", {
  encoded <- function(text, to) iconv(text, "UTF-8", to, toRaw = TRUE)[[1L]]
  text <- "x,y\ntea,1\ncaf\u00e9,2\n"
  latin <- local_text_file(encoded(text, "latin1"))
  expect_same_fit(
    fit_small(ell_csv(latin, encoding = "latin1")),
    fit_small(data.frame(x = c("tea", "caf\u00e9"), y = 1:2))
  )
  expect_refusal(fit_small(ell_csv(latin)), "Column `x` in record 2 of")
  expect_refusal(fit_small(ell_csv(local_text_file(encoded("\u00e9,y\n", "latin1")))), "`encoding`")
  expect_refusal(fit_small(ell_csv(local_text_file(encoded(text, "UTF-16")))), "UTF-16")
})

test_that("every record gets a prediction, the empty ones included", {
  fit <- fit_small(two_groups())
  expected <- predict(fit, data.frame(x = c(2, NA, 1, NA)))
  expect_identical(predict(fit, ell_csv(local_text_file(c("x", 2, "", 1, "")))), expected)
  file <- local_text_file(c("x,z", "2,", ",", "", "1,", ","))
  expect_identical(predict(fit, ell_csv(file, 1)), expected)
})

test_that("no file stays open, however a call ends", {
  skip_if_not(dir.exists("/proc/self/fd"))
  source <- ell_csv(local_text_file(c("x,y", "1,2", "3,", "4,5")), 1)
  fit <- fit_small(two_groups(), device = "cpu")
  gc()
  before <- dir("/proc/self/fd")
  expect_refusal(fit_small(source, device = "cpu"), "must be finite")
  expect_error(predict(fit, source, each = function(values) stop("enough")), "enough")
  expect_identical(dir("/proc/self/fd"), before)
  expect_length(predict(fit, source), 3)
})

test_that("arguments are checked", {
  file <- local_text_file("x,y")
  expect_refusal(fit_small(ell_csv(character())), "`files` must be")
  expect_refusal(ell_csv(paste0(file, "x")), "no such file")
  expect_refusal(ell_csv(tempdir()), "is a folder")
  wrong <- list(
    batch_rows = 0, sep = "ab", sep = "\"", dec = ";", na = NA, skip = -1, types = "text",
    types = c(x = "character"), encoding = "UTF-16LE", encoding = "none"
  )
  for (i in seq_along(wrong)) {
    expect_refusal(do.call(ell_csv, c(file, wrong[i])), paste0("`", names(wrong)[i], "` must be"))
  }
  expect_refusal(ell_csv(file, header = TRUE), "`header`")
  expect_refusal(ellboost(ell_csv(local_csv(two_groups()))), "needs a formula")
})

test_that("records of any length keep their fields", {
  labels <- strrep("a", c(1:40, 2020:2050, 2e5))
  table <- data.frame(x = labels, y = seq_along(labels), z = rev(labels))
  fit <- fit_small(table)
  kept <- predict(fit, ell_csv(local_csv(table)), keep = c("x", "z"))
  expect_identical(list(kept$x, kept$z), list(table$x, table$z))
  file <- local_text_file(c("x,y", paste0("1", strrep(",", 5000))))
  expect_refusal(fit_small(ell_csv(file)), "has 5001 fields")
})

test_that("batches that are large enough to be collected one by one give the same model", {
  table <- as.data.frame(matrix(seq_len(2 * cells_worth_collecting) %% 1009L, ncol = 16))
  source <- ell_csv(local_csv(table), nrow(table) / 2)
  expect_same_fit(fit_small(source, V1 ~ .), fit_small(table, V1 ~ .))
})

test_that("a file of many blocks reads alike on any number of threads, faults included", {
  table <- file_table(30000)
  table$text[29000] <- "a\nb"
  expected <- fit_small(table)
  file <- local_csv(table)
  for (threads in 1:2) expect_same_fit(fit_small(ell_csv(file), threads = threads), expected)
  cat("1,2\n", file = file, append = TRUE)
  for (threads in 1:2) {
    expect_refusal(fit_small(ell_csv(file), threads = threads), "Record 30001 of")
  }
})
