# Runs lintr, with the settings in .lintr, on every R file and vignette.

files <- list.files(
  c("R", "tests", "inst", "tools", "vignettes"), "[.](R|Rmd)$",
  recursive = TRUE, full.names = TRUE
)
files <- setdiff(files, "R/RcppExports.R")

# `code` with only what bears on its cyclomatic complexity: a part that cannot branch becomes `x`.
branches_of <- function(code) {
  if (!is.call(code) && !is.pairlist(code)) {
    return(quote(x))
  }
  parts <- unname(lapply(code, branches_of))
  word <- if (is.call(code) && is.name(code[[1]])) as.character(code[[1]]) else ""
  if (word %in% c("if", "for", "while", "repeat", "break", "next", "return", "&&", "||")) {
    return(as.call(c(code[[1]], parts[-1])))
  }
  is_plain <- vapply(parts, is.name, TRUE)
  if (all(is_plain)) {
    return(quote(x))
  }
  if (word == "function") {
    return(call("function", as.pairlist(list(x = parts[[2]])), parts[[3]]))
  }
  # The last part stays, because what follows is reached from each of its ends.
  as.call(c(quote(x), parts[!is_plain | seq_along(parts) == length(parts)]))
}

# cyclocomp's time grows with the square of an expression's size, and was half of lintr's. So its
# linter gets only the expressions whose branches alone exceed the limit.
linters <- eval(str2lang(read.dcf(".lintr")[, "linters"]), asNamespace("lintr"))
complexity_linter <- linters$cyclocomp_linter
limit <- environment(complexity_linter)$complexity_limit
complexity <- utils::hashtab()
linters$cyclocomp_linter <- lintr::Linter(function(source_expression) {
  if (!lintr::is_lint_level(source_expression, "expression")) {
    return(list())
  }
  code <- parse(text = source_expression$content, keep.source = FALSE)
  branches <- branches_of(as.call(c(quote(x), as.list(code))))
  if (is.null(complexity[[branches]])) complexity[[branches]] <- cyclocomp::cyclocomp(branches)
  if (complexity[[branches]] > limit) complexity_linter(source_expression) else list()
})

# Test files see testthat and their helpers, so the search for undefined names must too.
lint_file <- function(file) {
  if (startsWith(file, "tests/")) {
    withr::local_package("testthat")
    withr::local_environment(helpers, name = "helpers")
  }
  lintr::lint(file, linters)
}
helpers <- new.env(parent = asNamespace("ellboost"))
invisible(testthat::source_test_helpers("tests/testthat", helpers))

findings_in <- function(file) {
  vapply(lint_file(file), function(lint) {
    sprintf("%s:%d: [%s] %s", file, lint$line_number, lint$linter, lint$message)
  }, "")
}
# An error in a worker becomes a finding, and one that dies leaves NULL.
findings <- parallel::mclapply(files, findings_in)
stopifnot(vapply(findings, is.character, TRUE))
findings <- unlist(findings)
writeLines(findings)

# R would silently keep the last of two definitions.
defined <- unlist(lapply(files[startsWith(files, "R/")], function(file) {
  assignments <- Filter(function(x) is.call(x) && identical(x[[1]], quote(`<-`)), parse(file))
  vapply(assignments, function(x) deparse(x[[2]]), "")
}))
cat(sprintf("R/ defines `%s` twice\n", defined[duplicated(defined)]), sep = "")
quit(status = as.integer(length(findings) > 0 || anyDuplicated(defined)))
