# testthat takes longer to compare two values than the package takes to train a small model, so
# these two stand in for its own, and ask it only about values that differ.

sparing_identical <- function(name) {
  function(object, expected, ..., label = deparse1(substitute(object))) {
    if (identical(object, expected)) {
      testthat::succeed()
    } else {
      getExportedValue("testthat", name)(object, expected, ..., label = label)
    }
    invisible(object)
  }
}

expect_identical <- sparing_identical("expect_identical")

expect_equal <- sparing_identical("expect_equal")

# Gradients are rounded to about 16 bits.
expect_close <- function(object, expected, ...) {
  expect_equal(object, expected, tolerance = 1e-4, ...)
}

expect_same_fit <- function(object, expected) {
  parts <- c("family", "schema", "cuts", "classes", "intercept", "forest")
  expect_identical(object[parts], expected[parts])
}

# Gives the error.
expect_refusal <- function(code, text, kind = "input") {
  class <- paste0("ellboost_error_", kind)
  error <- error_in(code)
  found <- if (is.null(error)) "no error" else toString(error)
  testthat::expect(
    inherits(error, class) && grepl(text, conditionMessage(error), fixed = TRUE),
    paste0("Expected an ", class, " that says ", quoted(text), ", but got ", found)
  )
  invisible(error)
}

# The error that `code` raises, or NULL.
error_in <- function(code) {
  tryCatch(
    {
      code
      NULL
    },
    error = identity
  )
}

# The value of `code`, and the messages of all the package's warnings that it gave.
with_warnings <- function(code) {
  messages <- character()
  value <- withCallingHandlers(code, ellboost_warning = function(w) {
    messages <<- c(messages, conditionMessage(w))
    invokeRestart("muffleWarning")
  })
  list(value = value, warnings = messages)
}
