# Training takes any number of rows, but some work numbers them with R's integers or the sorter's.
# A source is refused at the batch that goes past the limit, not once it has been binned.

most_numbered_rows <- .Machine$integer.max

# `work` is NULL if there is no limit.
check_numbered_rows <- function(rows, work, ...) {
  if (!is.null(work) && rows > most_numbered_rows) {
    abort_input(work, " takes at most ", counted(most_numbered_rows, "row"), ".", ...)
  }
}

# The part of a fit that numbers its rows, if any. A `group` is checked as it is read.
numbering_work <- function(family, watch) {
  if (holds_rows_out(watch)) {
    "Holding rows out"
  } else if (isTRUE(family$name %in% c("cox", "custom"))) {
    paste("The", family$name, "family")
  }
}

holds_rows_out <- function(watch) !is.null(watch$folding) || any(vapply(watch$valid, is_number, NA))

refusing_many_rows <- function(input, work) {
  table_of <- input$table
  input$table <- function(batch, place) {
    table <- table_of(batch, place)
    check_numbered_rows(place$rows_before + nrow(table), work)
    table
  }
  input
}
