# Compiles a user's expression into one that holds only columns, constants and row-wise functions.
# It then needs no environment, and gives a row the same value in any batch.

# What `exprs` can see. `values` holds the columns that they mention, in front of the formula's
# environment; `outside` names the variables there that serve as columns.
new_scope <- function(exprs, table, env, place, outside = character()) {
  mentioned <- intersect(variables_in_all(exprs), column_names(table))
  list(
    values = list2env(pick_columns(table, mentioned, place), parent = env),
    outside = outside,
    rows = nrow(table),
    in_memory = is.null(place$batch),
    is_shard = isTRUE(place[["is_shard"]])
  )
}

uses_data <- function(expr, scope) {
  any(vapply(variables_in(expr), exists, NA, envir = scope$values, inherits = FALSE))
}

# Whether `expr` sees only some of the rows, and so must be known to work row by row.
sees_some_rows <- function(expr, scope) {
  !scope$in_memory || scope$is_shard && uses_data(expr, scope)
}

summarises <- function(exprs) {
  calls <- setdiff(unlist(lapply(exprs, all.names)), unlist(lapply(exprs, all.vars)))
  any(calls %in% c(summary_functions, fitted_functions))
}

uses_rows <- function(expr, scope) {
  uses_data(expr, scope) || any(variables_in(expr) %in% scope$outside)
}

compile_term <- function(expr, scope, label = term_label(expr)) {
  blaming(ticked(label), {
    compiled <- if (uses_rows(expr, scope)) compile_rowwise(expr, scope) else constant(expr, scope)
    if (!is.language(compiled)) abort_input("it does not come from a column of the data.")
    compiled
  })
}

compile_rowwise <- function(expr, scope) {
  if (!uses_rows(expr, scope)) {
    return(check_single(constant(expr, scope), expr))
  }
  if (is.symbol(expr)) {
    return(expr)
  }
  name <- function_name(expr)
  if (name %in% summary_functions) {
    return(check_single(freeze_summary(expr, scope), expr))
  }
  check_known_function(expr, name, scope)
  if (name %in% c("(", "I")) {
    return(compile_rowwise(expr[[2L]], scope))
  }
  if (name %in% parameterised_functions) {
    return(compile_parameterised(expr, name, scope))
  }
  as.call(c(as.symbol(name), lapply(as.list(expr)[-1L], compile_rowwise, scope)))
}

compile_parameterised <- function(expr, name, scope) {
  if (name %in% fitted_functions) require_memory(expr, scope)
  signature <- switch(name, cut = cut.default, ordered = factor, standard_function(name))
  arguments <- as.list(match.call(signature, expr))[-1L]
  if (!uses_rows(arguments[["x"]], scope)) abort_input("its argument `x` must come from a column.")
  is_x <- names(arguments) == "x"
  arguments[is_x] <- lapply(arguments[is_x], compile_rowwise, scope)
  arguments[!is_x] <- lapply(arguments[!is_x], compile_parameter, scope)
  check_parameters(name, arguments)
  if (name %in% fitted_functions) {
    return(fit_transform(name, arguments, scope))
  }
  as.call(c(as.symbol(name), arguments))
}

# A parameter is a constant, which may be built from summaries: `c(0, median(x), Inf)`.
compile_parameter <- function(expr, scope) {
  if (!uses_data(expr, scope)) {
    return(constant(expr, scope))
  }
  if (is.symbol(expr)) abort_input("the column ", ticked(expr), " stands where a constant must.")
  if (function_name(expr) %in% summary_functions) {
    return(freeze_summary(expr, scope))
  }
  constant(as.call(c(expr[[1L]], lapply(as.list(expr)[-1L], compile_parameter, scope))), scope)
}

check_parameters <- function(name, arguments) {
  if (name == "cut" && length(arguments[["breaks"]]) < 2L) {
    abort_input("`cut()` needs its break points, or they would move with the range of the data.")
  }
  is_positional <- name == "ordered" || isTRUE(arguments[["ordered"]]) ||
    name == "factor" && !is.null(arguments[["labels"]])
  if (is_positional && is.null(arguments[["levels"]])) {
    abort_input("it needs `levels`, or its meaning would change with the values in the data.")
  }
}

fit_transform <- function(name, arguments, scope) {
  call <- as.call(c(as.symbol(name), arguments))
  arguments$x <- prepare_argument(evaluate_term(arguments$x, scope$values, scope$rows), name)
  stats::makepredictcall(do.call(standard_function(name), arguments), call)
}

freeze_summary <- function(expr, scope) {
  require_memory(expr, scope)
  value <- unname(constant(expr, scope))
  if (anyNA(value)) abort_input(ticked(term_label(expr)), " is missing. Try `na.rm = TRUE`.")
  value
}

require_memory <- function(expr, scope) {
  if (!scope$in_memory || scope$is_shard) {
    why <- if (scope$in_memory) "a rank has only its own" else "a source shows one batch at a time"
    abort_input(
      ticked(term_label(expr)), " depends on all the rows, and ", why,
      ". Use fixed numbers, or compute the column first."
    )
  }
}

constant <- function(expr, scope) {
  value <- eval(expr, scope$values)
  if (inherits(value, "POSIXlt")) value <- as.POSIXct(value)
  if (!is.null(value) && !is.atomic(value)) {
    abort_input(ticked(term_label(expr)), " is neither a column of the data nor a constant.")
  }
  value
}

check_single <- function(value, expr) {
  if (length(value) != 1L) {
    abort_input(
      ticked(term_label(expr)), " has ", counted(length(value), "value"), " and is not a column ",
      "of the data, so it would be recycled over the rows. Compute the column first."
    )
  }
  value
}

check_known_function <- function(expr, name, scope) {
  if (!name %in% c("(", "I", elementwise_functions, parameterised_functions)) {
    abort_input(
      ticked(term_label(expr[[1L]])), " is not known to work row by row. ",
      "Compute the column first, in the data."
    )
  }
  found <- called_function(expr, scope$values)
  if (!is.null(found) && !is_standard_function(found, name)) {
    abort_input(
      ticked(term_label(expr[[1L]])), " is not R's own function here. Write `", home_package(name),
      "::", name, "`, or compute the column first."
    )
  }
}
