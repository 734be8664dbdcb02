# Files for the tests of sources. They are removed when the calling test ends.

# `text` is the file's exact bytes, or lines to end with LF.
local_text_file <- function(text, env = parent.frame()) {
  path <- withr::local_tempfile(fileext = ".csv", .local_envir = env)
  writeBin(if (is.raw(text)) text else charToRaw(paste0(text, "\n", collapse = "")), path)
  path
}

local_csv <- function(table, ..., ending = ".csv", env = parent.frame()) {
  path <- withr::local_tempfile(fileext = ending, .local_envir = env)
  data.table::fwrite(table, path, ...)
  path
}

local_parquet <- function(table, env = parent.frame(), ...) {
  path <- withr::local_tempfile(fileext = ".parquet", .local_envir = env)
  arrow::write_parquet(table, path, ...)
  path
}

# Every value survives a trip through text.
file_table <- function(rows = 120) {
  table <- mixed_table(rows)
  table$grade <- as.character(table$grade)
  table[c("number", "y")] <- round(64 * table[c("number", "y")]) / 64
  table
}

fit_small <- function(data, formula = y ~ ., ...) {
  ellboost(formula, data, rounds = 3, min_child_weight = 0.1, ...)
}

# The names of the columns in each batch that `source` gives from now on.
watch_source <- function(source) {
  seen <- list()
  read <- source$read
  source$read <- function() {
    batch <- read()
    if (!is.null(batch)) seen[[length(seen) + 1L]] <<- names(batch)
    batch
  }
  list(source = source, seen = function() seen)
}

skip_without_disk <- function() {
  testthat::skip_if(engine_disk_room(tempdir()) < 1e8, "the temporary folder has no disk room")
}

file_bytes <- function(path) readBin(path, "raw", file.size(path))

# The CRC-32 of some bytes, from the end of a gzip file.
checksum_of <- function(bytes) {
  path <- withr::local_tempfile()
  output <- gzfile(path, "wb")
  writeBin(bytes, output)
  close(output)
  utils::tail(readBin(path, "raw", file.size(path)), 8)[1:4]
}

run_script <- function(code, before = "") {
  script <- withr::local_tempfile(lines = c("library(ellboost)", code))
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = ":"), R_TESTS = "")
  command <- paste(before, shQuote(file.path(R.home("bin"), "Rscript")), shQuote(script), "2>&1")
  suppressWarnings(system(command, intern = TRUE))
}
