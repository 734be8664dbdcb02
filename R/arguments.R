# Checks on single arguments. Each returns the value in the type that the engine takes.

# Takes `...length()` and `...names()`: the dots themselves may hold expressions that cannot be
# evaluated here.
check_no_dots <- function(count, names) {
  if (count == 0L) {
    return(invisible())
  }
  names <- names[nzchar(names)]
  if (length(names) > 0L) abort_input("Unknown or unused argument: ", listed(ticked(names)), ".")
  abort_input("Found ", counted(count, "unnamed argument"), " too many. Give settings by name.")
}

refuse_arguments <- function(names, given, why) {
  unused <- given[given %in% names]
  if (length(unused) > 0L) abort_input("Unused argument: ", listed(ticked(unused)), ". ", why)
}

abort_argument <- function(name, wanted, x) {
  abort_input(ticked(name), " must be ", wanted, ", not ", described(x), ".")
}

is_number <- function(x) is.numeric(x) && length(x) == 1L && is.finite(x)

is_string <- function(x) is.character(x) && length(x) == 1L && !is.na(x)

are_names <- function(x) is.character(x) && length(x) > 0L && !anyNA(x) && all(nzchar(x))

has_own_names <- function(x) are_names(names(x)) && anyDuplicated(names(x)) == 0L

is_count <- function(x, least, most) is_number(x) && x == round(x) && x >= least && x <= most

check_count <- function(x, name, least = 1L, most = .Machine$integer.max) {
  if (!is_count(x, least, most)) {
    abort_argument(name, paste("a whole number from", least, "to", most), x)
  }
  as.integer(x)
}

check_count_or_inf <- function(x, name, least, most) {
  if (is.numeric(x) && identical(as.vector(x), Inf)) {
    return(Inf)
  }
  if (!is_count(x, least, most)) {
    abort_argument(name, paste("`Inf` or a whole number from", least, "to", most), x)
  }
  as.integer(x)
}

check_share <- function(x, name) {
  if (!is_number(x) || x <= 0 || x > 1) abort_argument(name, "a number above 0, up to 1", x)
  as.double(x)
}

check_flag <- function(x, name) {
  if (!isTRUE(x) && !isFALSE(x)) abort_argument(name, "TRUE or FALSE", x)
  isTRUE(x)
}

check_positive <- function(x, name) {
  if (!is_number(x) || x <= 0) abort_argument(name, "a finite number above 0", x)
  as.double(x)
}

check_not_negative <- function(x, name) {
  if (!is_number(x) || x < 0) abort_argument(name, "a finite number, 0 or more", x)
  as.double(x)
}

check_choice <- function(x, name, choices) {
  if (!is_string(x) || !x %in% choices) {
    abort_argument(name, paste("one of", listed(quoted(choices))), x)
  }
  as.vector(x)
}

check_optional_function <- function(x, name) {
  if (!is.null(x) && !is.function(x)) abort_argument(name, "a function or NULL", x)
  x
}

require_package <- function(package, needed_by) {
  if (!requireNamespace(package, quietly = TRUE)) {
    abort_input(needed_by, " needs the package ", package, ". Please install it.")
  }
}

# The classes of this package are named after the functions that make them.
check_made_by <- function(x, name, maker) {
  if (!inherits(x, maker)) abort_argument(name, paste0("the result of `", maker, "()`"), x)
  x
}

check_model_or_binned <- function(x, name) {
  if (inherits(x, "ellboost")) {
    return(validate_model(x))
  }
  if (!inherits(x, "ell_data")) abort_argument(name, "a model or the result of `ell_data()`", x)
  x$schema <- upgrade_schema(x$schema) # `readRDS()` can give binned data of any age
  x
}
