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

comparisons <- c("==", "!=", "<", ">", "<=", ">=")

exact_operators <- c("+", "-", "%%", "%/%", comparisons)

exact_integer64_functions <- c(
  exact_operators, "is.na", "as.character", "paste", "paste0", "substr", "substring", "nchar"
)

# These give whole numbers, labels or groups, so a rounded integer64 would give a wrong answer.
discrete_functions <- c(
  "abs", "floor", "ceiling", "trunc", "round", "ifelse", "pmin", "pmax", "%in%", "cut",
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

# NULL if there is none of that name.
called_function <- function(call, env) {
  head <- call[[1L]]
  if (is.symbol(head)) get0(as.character(head), env, mode = "function") else eval(head)
}

# bit64 masks several functions, only to extend them to its own type.
is_standard_function <- function(found, name) {
  identical(found, standard_function(name)) ||
    is.function(found) && identical(environmentName(environment(found)), "bit64")
}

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
  value <- with_plain_numbers(apply_function(name, arguments, is_exact))
  if (NROW(value) != rows) abort_input(ticked(name), " does not give one value for each row here.")
  value
}

apply_function <- function(name, arguments, is_exact = TRUE) {
  is_wide <- vapply(arguments, is_integer64, NA)
  if (is_exact && any(is_wide)) {
    load_bit64()
    is_pair <- length(arguments) == 2L && all(vapply(arguments, is.numeric, NA) | is_wide)
    if (is_pair && name %in% exact_operators) {
      return(operate_exactly(name, arguments[[1L]], arguments[[2L]]))
    }
    # A product with a fraction is a quotient, which is rounded like any other.
    matters <- if (is_pair && name == "*") {
      !is_beyond_integer64(arguments[[1L]]) & !is_beyond_integer64(arguments[[2L]])
    } else {
      name %in% c("*", discrete_functions)
    }
    for (x in arguments[is_wide]) check_unrounded(x, matters, name)
  }
  do.call(term_function(name), lapply(arguments, prepare_argument, name))
}

# Evaluates any expression, but does to integer64 what a term would, as happens with a source.
evaluate_in_memory <- function(expr, label, env) {
  blaming(ticked(label), {
    values <- lapply(variables_in(expr), function(x) tryCatch(get(x, env), error = function(e) 0))
    if (length(rapply(values, is_integer64, "integer64")) > 0L) expr <- guard_integer64(expr, env)
    with_plain_numbers(eval(expr, env))
  })
}

guard_integer64 <- function(expr, env) {
  name <- if (is.call(expr)) function_name(expr)
  if (is.null(name) || name %in% c("~", "quote")) {
    return(expr)
  }
  for (i in which(vapply(as.list(expr), is.call, NA))) expr[[i]] <- guard_integer64(expr[[i]], env)
  if (!name %in% c(elementwise_functions, parameterised_functions)) {
    return(expr)
  }
  own <- called_function(expr, env)
  if (is_standard_function(own, name)) expr[[1L]] <- guarded_function(own, name)
  expr
}

# What a term refuses to round is left to bit64, except in functions that would misread its bits.
guarded_function <- function(own, name) {
  function(...) {
    if (!any(vapply(list(...), is_integer64, NA))) {
      return(own(...))
    }
    tryCatch(apply_function(name, list(...)), ellboost_error = function(e) {
      if (name %in% c("ifelse", "cut", "findInterval")) stop(e) else own(...)
    })
  }
}

# As text, 100000 is "100000", whether it is an integer or a double and whatever the session's
# options are. Otherwise the labels that a term makes would change with them.
with_plain_numbers <- function(code) {
  before <- options(scipen = 15L, OutDec = ".")
  on.exit(options(before))
  code
}

# bit64 truncates the other operand, so the rows where that would change it are done in doubles.
operate_exactly <- function(name, e1, e2) {
  operator <- standard_function(name)
  is_beyond <- is_beyond_integer64(e1) | is_beyond_integer64(e2)
  whole <- lapply(list(e1, e2), function(x) replace(x, is_beyond_integer64(x), NA))
  exact <- operator(whole[[1L]], whole[[2L]])
  if (name %in% c("%%", "%/%")) {
    # R rounds a quotient down, and bit64 may round it toward zero.
    rest <- suppressWarnings(whole[[1L]] %% whole[[2L]])
    is_off <- rest != 0L & (rest < 0L) != (whole[[2L]] < 0L)
    exact <- if (name == "%%") exact + bit64::as.integer64(whole[[2L]]) * is_off else exact - is_off
  }
  if (!any(is_beyond)) {
    return(exact)
  }
  # Rounding cannot carry a large number past a fraction, so comparisons stay right.
  if (!name %in% comparisons) {
    check_unrounded(if (is_integer64(e1)) e1 else e2, is_beyond, name)
    check_unrounded(exact, TRUE, name)
    exact <- as_plain_double(exact)
  }
  plain <- lapply(list(e1, e2), function(x) if (is_integer64(x)) as_plain_double(x) else x)
  replace(do.call(operator, plain), !is_beyond, exact[!is_beyond])
}

is_beyond_integer64 <- function(x) {
  if (is_integer64(x)) logical(length(x)) else !is.na(x) & (x != trunc(x) | abs(x) >= 2^63)
}

check_unrounded <- function(x, matters, name) {
  if (any(matters) && any(matters & abs(x) > 2^53, na.rm = TRUE)) {
    abort_input(
      ticked(name), " would round integer64 values beyond 2^53 here. Compute the column first, ",
      "or wrap it in `as.double()` if they may be rounded."
    )
  }
}

# Evens out the differences between types that a schema takes to be the same.
prepare_argument <- function(x, name) {
  if (is.factor(x)) {
    return(prepare_factor(x, name))
  }
  if (is_integer64(x) && !name %in% exact_integer64_functions) {
    return(if (name %in% factor_functions) integer64_factor(x) else as_plain_double(x))
  }
  # Left to itself, R leaves out the time of day if every row is at midnight.
  if (inherits(x, "POSIXt") && name %in% text_functions) {
    return(format(x, "%Y-%m-%d %H:%M:%S"))
  }
  # The dates that `fread()` makes have their own arithmetic, which clashes with that of R's dates.
  if (inherits(x, "Date")) oldClass(x) <- "Date"
  if (is.integer(x)) storage.mode(x) <- "double"
  x
}

# The levels come in the order of the numbers, as they do for doubles.
integer64_factor <- function(x) factor(as.character(x), as.character(sort(unique(x))))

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
