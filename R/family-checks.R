# The checks from which families say what outcomes they take. Each calls `refuse()` with the rest of
# a sentence about the outcome.

# As the engine's NumberKind. A "fraction" lies between 0 and 1; the last two lie above 1.
number_kinds <- c("negative", "zero", "fraction", "one", "whole", "other")

# The first row that has one of these kinds of number in one of these columns, or NA.
first_row_of <- function(binned, kinds, columns = TRUE) {
  rows <- engine_first_rows(binned$pointer)[match(kinds, number_kinds), columns]
  rows[which.min(rows)][1L]
}

refuse_kinds <- function(binned, refuse, kinds, wanted, columns = TRUE) {
  row <- first_row_of(binned, kinds, columns)
  if (!is.na(row)) refuse("must be ", wanted, ", but is not", in_global_row(row, binned), ".")
}

require_uncensored <- function(binned, refuse) {
  if (binned$outcome$type == "survival") {
    refuse("cannot come from `Surv()`. That needs a survival family, such as `ell_aft()`.")
  }
}

require_one_column <- function(binned, refuse) {
  require_uncensored(binned, refuse)
  if (!is.null(binned$outcome$columns)) {
    refuse("must be one column. Only a gaussian model or a multilabel one can have several.")
  }
}

require_numbers <- function(binned, refuse) {
  require_uncensored(binned, refuse)
  if (is_label_type(binned$outcome$type)) refuse("must be numeric, not a factor or text.")
}

require_one_number <- function(binned, refuse) {
  require_one_column(binned, refuse)
  require_numbers(binned, refuse)
}

require_survival <- function(binned, refuse, right_only = FALSE) {
  if (binned$outcome$type != "survival") refuse("must come from `survival::Surv()`.")
  if (right_only && "upper" %in% binned$outcome$columns) {
    refuse("must be right-censored. `ell_aft()` takes left- and interval-censored times.")
  }
}

in_global_row <- function(row, binned) {
  batches <- binned$batches
  if (length(batches$number) == 0L) {
    return(in_row(row, new_place()))
  }
  at <- findInterval(row - 1, batches$rows_before)
  in_row(row - batches$rows_before[at], new_place(batches$number[at], batches$rows_before[at]))
}
