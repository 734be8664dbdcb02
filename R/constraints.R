# What a tree may not do: the checks on these settings, and their form for the engine.

check_max_step <- function(x) {
  if (is.null(x)) {
    return(NULL)
  }
  if (!is.numeric(x) || !isTRUE(x > 0)) {
    abort_argument("max_step", "a number above 0, `Inf` or NULL", x)
  }
  as_plain_double(x)
}

format_constraints <- function(settings) {
  if (isTRUE(settings$max_step < Inf)) paste("steps up to", format(settings$max_step))
}
