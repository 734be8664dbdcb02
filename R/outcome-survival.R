# A `survival::Surv()` outcome, of type "survival". Its columns are `time` and `status`: 0 if the
# time is right-censored and 1 for an event. Other censoring adds the statuses 2 (left) and 3 (an
# interval), and the column `upper`, where an interval ends.

# As `read_outcome()`.
read_survival <- function(y, what, rows, place) {
  censoring <- attr(y, "type")
  widths <- c(right = 2L, left = 2L, interval = 3L)
  if (!is_string(censoring) || !identical(unname(widths[censoring]), ncol(y))) {
    abort_input(
      what, in_batch(place), " must be a vector of right-, left- or interval-censored times. ",
      "Start and stop times, and several states, are not supported."
    )
  }
  y <- unclass(y)
  column <- function(j, name) check_row_numbers(y[, j], paste0(what, "'s ", name), rows, place)
  status <- column(ncol(y), "status")
  time <- column(1L, "time")
  values <- list(time = time, status = status)
  if (censoring == "left") values <- list(time = time, status = 2 - status, upper = time)
  if (censoring == "interval") {
    y[status != 3, 2L] <- time[status != 3]
    upper <- column(2L, "time")
    status[status == 3 & time == upper] <- 1
    from_birth <- status == 3 & time == 0
    status[from_birth] <- 2
    time[from_birth] <- upper[from_birth]
    values <- list(time = time, status = status, upper = upper)
  }
  list(what = what, type = "survival", values = unname(values), columns = names(values))
}

is_surv_call <- function(expr) is.call(expr) && function_name(expr) == "Surv"

# As `row_getter()`, for a source or a shard: the arguments of `Surv()` are computed row by row.
survival_getter <- function(expr, label, scope) {
  require_package("survival", "`Surv()`")
  arguments <- as.list(blaming(ticked(label), match.call(survival::Surv, expr)))[-1L]
  is_column <- vapply(arguments, uses_data, NA, scope)
  constants <- blaming(ticked(label), lapply(arguments[!is_column], constant, scope))
  getters <- lapply(arguments[is_column], function(x) row_getter(x, term_label(x), scope))
  structure(calls = calls_of(getters), function(table, place) {
    columns <- lapply(getters, function(getter) getter(table, place))
    is_blank <- vapply(columns, function(x) identical(column_type(x), "empty"), NA)
    columns[is_blank] <- lapply(columns[is_blank], as.double)
    what <- paste0(ticked(label), in_batch(place))
    y <- blaming(what, do.call(survival::Surv, c(columns, constants)))
    if (attr(y, "type") %in% c("right", "left")) {
      check_status_coding(columns[["event"]] %||% columns[["time2"]], label, place)
    }
    y
  })
}

# `Surv()` reads 1 as censored if it sees a 2, which another batch may lack.
check_status_coding <- function(status, label, place) {
  if (is.numeric(status) && any(status == 2, na.rm = TRUE)) {
    abort_input(
      if (is.null(place$batch)) "With several ranks" else "With a source", ", the status in ",
      ticked(label), " must be logical, or 0 and 1, but is 2",
      in_row(which.max(status == 2), place), ". Write it as a comparison, such as `status == 2`."
    )
  }
}
