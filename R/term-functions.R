# The functions that a term may call, and how a compiled term is evaluated. A row's value must
# depend on that row alone, or it would change with the batch or with the rows being predicted.

# Every argument is one value for each row, or one for all.
elementwise_functions <- c(
  "+", "-", "*", "/", "^", "%%", "%/%", "==", "!=", "<", ">", "<=", ">=", "!", "&", "|", "xor",
  "abs", "sign", "sqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "gamma", "lgamma",
  "floor", "ceiling", "trunc", "round", "signif",
  "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "sinpi", "cospi",
  "plogis", "qlogis", "pnorm", "qnorm",
  "is.na", "is.nan", "is.finite", "is.infinite", "ifelse", "pmin", "pmax",
  "as.numeric", "as.double", "as.integer", "as.logical", "as.character", "as.factor",
  "substr", "substring", "tolower", "toupper", "startsWith", "endsWith", "paste", "paste0",
  "difftime"
)

# These learn their parameters from the training data.
fitted_functions <- c("scale", "poly", "ns", "bs")

# The argument `x` is one value for each row. The others are constants, of any length.
parameterised_functions <- c(
  "factor", "ordered", "cut", "findInterval", "%in%", "grepl", "sub", "gsub", "nchar", "trimws",
  "weekdays", "months", "quarters", fitted_functions
)

summary_functions <- c(
  "mean", "weighted.mean", "median", "quantile", "min", "max", "range", "sum", "sd", "var", "mad",
  "IQR", "length"
)

# Given a factor, these would go by its codes, which depend on the levels that happen to be there.
code_reading_functions <- c(
  "as.numeric", "as.double", "as.integer", "<", ">", "<=", ">=", "pmin", "pmax"
)

factor_functions <- c("factor", "ordered", "as.factor")

# These turn their arguments into text.
text_functions <- c(
  "as.character", "paste", "paste0", "substr", "substring", "tolower", "toupper", "grepl", "sub",
  "gsub", "nchar", "trimws", factor_functions
)

exact_integer64_functions <- c(
  "+", "-", "%%", "%/%", "==", "!=", "<", ">", "<=", ">=", "is.na", "as.character", "paste",
  "paste0", "substr", "substring", "nchar"
)

# These give whole numbers, labels or groups, so a rounded integer64 would give a wrong answer.
discrete_functions <- c(
  "*", "abs", "floor", "ceiling", "trunc", "round", "ifelse", "pmin", "pmax", "%in%", "cut",
  "findInterval", "tolower", "toupper", "grepl", "sub", "gsub", "trimws"
)

home_package <- function(name) {
  switch(name,
    plogis = ,
    qlogis = ,
    pnorm = ,
    qnorm = ,
    poly = "stats",
    ns = ,
    bs = "splines",
    "base"
  )
}

standard_function <- function(name) getExportedValue(home_package(name), name)

# `columns` is an environment. Only listed functions run, whatever a model file may ask for.
evaluate_term <- function(expr, columns, rows, is_exact = TRUE) {
  if (is.symbol(expr)) {
    return(get(as.character(expr), columns))
  }
  if (!is.call(expr)) {
    return(expr)
  }
  name <- function_name(expr)
  if (!name %in% elementwise_functions && !name %in% parameterised_functions) {
    abort_input(ticked(name), " is not a function that terms may call.")
  }
  arguments <- lapply(as.list(expr)[-1L], evaluate_term, columns, rows, is_exact)
  if (is_exact) arguments <- settle_integer64(arguments, name)
  arguments <- lapply(arguments, prepare_argument, name)
  value <- with_plain_numbers(do.call(term_function(name), arguments))
  if (NROW(value) != rows) abort_input(ticked(name), " does not give one value for each row here.")
  value
}

# As text, 100000 is "100000", whether it is an integer or a double and whatever the session's
# options are. Otherwise the labels that a term makes would change with them.
with_plain_numbers <- function(code) {
  before <- options(scipen = 15L, OutDec = ".")
  on.exit(options(before))
  code
}

# Turns integer64 into doubles where bit64 would not give what R gives for the same numbers: it
# truncates the other operand, and may round a negative quotient up.
settle_integer64 <- function(arguments, name) {
  is_wide <- vapply(arguments, is_integer64, NA)
  if (!any(is_wide)) {
    return(arguments)
  }
  load_bit64()
  is_awkward <- function(x) {
    if (!is.numeric(x)) {
      return(FALSE)
    }
    is_truncated <- !is_integer64(x) && any(x != trunc(x) | abs(x) >= 2^63, na.rm = TRUE)
    is_truncated || name %in% c("%%", "%/%") && any(x < 0L, na.rm = TRUE)
  }
  is_operator <- name %in% setdiff(exact_integer64_functions, text_functions)
  if (name %in% discrete_functions || is_operator && any(vapply(arguments, is_awkward, NA))) {
    arguments[is_wide] <- lapply(arguments[is_wide], as_exact_double, name)
  }
  arguments
}

as_exact_double <- function(x, name) {
  if (any(abs(x) > 2^53, na.rm = TRUE)) {
    abort_input(
      ticked(name), " would round integer64 values beyond 2^53 here. Compute the column first, ",
      "or wrap it in `as.double()` if they may be rounded."
    )
  }
  as_plain_double(x)
}

# Evens out the differences between types that a schema takes to be the same.
prepare_argument <- function(x, name) {
  if (is.factor(x)) {
    return(prepare_factor(x, name))
  }
  if (is_integer64(x) && !name %in% exact_integer64_functions) {
    return(if (name %in% factor_functions) as.character(x) else as_plain_double(x))
  }
  # Left to itself, R leaves out the time of day if every row is at midnight.
  if (inherits(x, "POSIXt") && name %in% text_functions) {
    return(format(x, "%Y-%m-%d %H:%M:%S"))
  }
  if (is.integer(x)) storage.mode(x) <- "double"
  x
}

prepare_factor <- function(x, name) {
  if (name %in% code_reading_functions) {
    abort_input(
      ticked(name), " would go by a factor's codes, which change with its levels. ",
      "Use the factor as it is, `%in%`, or `as.numeric(as.character(x))`."
    )
  }
  if (name %in% factor_functions) x else as.character(x)
}

term_function <- function(name) {
  switch(name,
    `-` = subtract,
    difftime = time_between,
    ifelse = choose_between,
    factor = make_factor,
    as.factor = function(x) if (is.factor(x)) x else make_factor(x),
    ns = ,
    bs = function(x, ...) spline_basis(standard_function(name), x, ...),
    standard_function(name)
  )
}

# The type of `ifelse()`'s own result depends on which branches the rows happen to take.
choose_between <- function(test, yes, no) {
  type <- typeof(c(unclass(yes)[0L], unclass(no)[0L]))
  value <- ifelse(test, as.vector(yes, type), as.vector(no, type))
  if (typeof(value) != type) storage.mode(value) <- type
  value
}

# One batch shows only some of the levels, so it cannot settle their order. A factor keeps all that
# it declares, and `made_from` lets an outcome finish the work of `factor()` after the last batch.
make_factor <- function(x, ...) {
  if ("levels" %in% ...names()) {
    return(factor(x, ...))
  }
  value <- if (is.factor(x)) factor(x, levels = levels(x), ...) else factor(x, ...)
  attr(value, "made_from") <- class(x)[1L]
  value
}

# Left to itself, R picks the units of a difference of times from the smallest one in the data.
time_between <- function(time1, time2, units = "auto", ...) {
  difftime(time1, time2, units = if (identical(units, "auto")) "secs" else units, ...)
}

subtract <- function(e1, e2) {
  if (missing(e2)) {
    return(-e1)
  }
  if (inherits(e1, "POSIXt") && inherits(e2, "POSIXt")) time_between(e1, e2) else e1 - e2
}

# The spline functions fail when every value is missing, so they get one that is not.
spline_basis <- function(basis, x, ...) {
  basis(c(list(...)[["Boundary.knots"]][1L], x), ...)[-1L, , drop = FALSE]
}
