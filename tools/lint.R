# Runs lintr, with the settings in .lintr, on every R file and vignette.

files <- list.files(
  c("R", "tests", "inst", "tools", "vignettes"), "[.](R|Rmd)$",
  recursive = TRUE, full.names = TRUE
)
files <- setdiff(files, "R/RcppExports.R")

# Test files see testthat and their helpers, so the search for undefined names must too.
lint_file <- function(file) {
  if (startsWith(file, "tests/")) {
    withr::local_package("testthat")
    withr::local_environment(helpers, name = "helpers")
  }
  lintr::lint(file)
}
helpers <- new.env(parent = asNamespace("ellboost"))
invisible(testthat::source_test_helpers("tests/testthat", helpers))

found <- 0
for (file in files) {
  for (lint in lint_file(file)) {
    cat(sprintf("%s:%d: [%s] %s\n", file, lint$line_number, lint$linter, lint$message))
    found <- found + 1
  }
}

# R would silently keep the last of two definitions.
defined <- unlist(lapply(files[startsWith(files, "R/")], function(file) {
  assignments <- Filter(function(x) is.call(x) && identical(x[[1]], quote(`<-`)), parse(file))
  vapply(assignments, function(x) deparse(x[[2]]), "")
}))
cat(sprintf("R/ defines `%s` twice\n", defined[duplicated(defined)]), sep = "")
found <- found + sum(duplicated(defined))
quit(status = as.integer(found > 0))
