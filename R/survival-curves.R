# `predict(type = "survival")`. The family's `survival()` gives the curves from the link.

# The `times` of `predict()`, named as the columns of its result. NULL for other types.
check_times <- function(times, type, model) {
  if (type != "survival") {
    if (!is.null(times)) abort_input("`times` has no effect unless `type` is \"survival\".")
    return(NULL)
  }
  if (is.null(family_of(model)$survival)) {
    abort_input("`type` cannot be \"survival\" for a ", model$family, " model.")
  }
  if (!is.numeric(times) || length(times) == 0L || !isTRUE(all(times >= 0))) {
    abort_argument("times", "one or more numbers, 0 or more", times)
  }
  times <- as.double(times)
  structure(times, names = sprintf("%.15g", times))
}

# A row for each link and a column for each time, even if there is only one.
survival_chances <- function(link, times, model) {
  chances <- if (length(link) > 0L) family_of(model)$survival(as.vector(link), unname(times), model)
  matrix(as.double(chances), length(link), length(times), dimnames = list(NULL, names(times)))
}
