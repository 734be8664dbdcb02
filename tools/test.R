# Runs the tests on the installed ellboost, and ends with a count of test_that() blocks.

Sys.setenv(NOT_CRAN = "true")
pattern <- commandArgs(trailingOnly = TRUE)
results <- testthat::test_dir(
  "tests/testthat",
  package = "ellboost", load_package = "installed", filter = if (length(pattern)) pattern[1],
  perl = TRUE,
  reporter = testthat::SummaryReporter$new(show_praise = FALSE, max_reports = Inf),
  stop_on_failure = FALSE
)

outcome <- function(test) {
  has <- function(classes) any(vapply(test$results, inherits, TRUE, classes))
  if (has(c("expectation_failure", "expectation_error"))) {
    "failed"
  } else if (has("expectation_skip") || !has("expectation_success")) {
    "skipped"
  } else {
    "passed"
  }
}

counts <- table(factor(vapply(results, outcome, ""), c("passed", "failed", "skipped")))
cat("\n", paste(counts, names(counts), collapse = ", "), "\n", sep = "")
quit(status = as.integer(counts[["failed"]] > 0 || counts[["passed"]] == 0))
