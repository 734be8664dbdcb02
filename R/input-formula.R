# The input of a formula call: where its outcome, features, weights, offsets and groups come from.

# An argument that may name columns. `value` is forced only if it names none.
deferred <- function(expr, value) list(expr = expr, value = function() value)

formula_input <- function(formula, data, weights, offset, group = deferred(NULL, NULL)) {
  parsed <- parse_formula(formula)
  env <- environment(formula) %||% globalenv()
  if (is.null(data)) {
    outcome <- parsed$y <- evaluate_in_memory(parsed$outcome, term_label(parsed$outcome), env)
    data <- as_table(structure(list(), names = character()), NROW(outcome))
  }
  offered <- NULL # a source's columns, of which its batches may leave some out
  new_input(
    data = data,
    table = function(batch, place) {
      if (is.null(column_names(check_table(batch, "data", place)))) {
        abort_input("With a formula, `data` needs column names", in_batch(place), ".")
      }
      batch
    },
    plan = function(table, ref, place) {
      plan_formula(parsed, env, weights, offset, group, table, offered, ref, place)
    },
    request = function(ref, hardware) {
      request <- formula_request(parsed, extra_exprs(parsed, weights, offset, group), ref, hardware)
      choose <- request$columns
      request$columns <- function(present) choose(offered <<- present)
      request
    }
  )
}

extra_exprs <- function(parsed, weights, offset, group) {
  c(parsed$offsets, list(weights$expr, offset$expr, group$expr))
}

# The columns that `.` stands for.
dot_columns <- function(parsed, extras, columns) {
  setdiff(columns, c(variables_in(parsed$outcome), variables_in_all(Filter(is.symbol, extras))))
}

plan_formula <- function(parsed, env, weights, offset, group, table, offered, ref, place) {
  columns <- column_names(table)
  outside <- outside_columns(parsed, env, table, place)
  extras <- extra_exprs(parsed, weights, offset, group)
  exprs <- c(list(parsed$outcome), parsed$terms[parsed$is_call], extras)
  scope <- new_scope(exprs, table, env, place, names(outside))

  outcomes <- outcome_exprs(parsed$outcome)
  get_y <- outcome_getter(outcomes, scope, parsed$y)
  dot <- dot_columns(parsed, extras, columns)
  # A source's outcome can only name its columns, and `ref` has settled the features.
  if (scope$in_memory && is.null(ref) && "." %in% parsed$labels) {
    dot <- setdiff(dot, outcome_columns(parsed$outcome, get_y(table, place), table, scope))
  }
  selected <- select_terms(parsed, dot, c(columns, offered), place)
  both <- intersect(vapply(outcomes, term_label, ""), selected$labels)
  if (length(both) > 0L) abort_input("The outcome ", ticked(both[1L]), " cannot also be a feature.")

  offsets <- sort_offsets(parsed$offsets, offset, scope, ref)
  terms <- if (is.null(ref)) {
    compile_terms(selected, offsets$computed, scope)
  } else {
    check_same_terms(ref$terms, selected, parsed)
  }
  terms$outcome <- term_label(parsed$outcome)
  getters <- list(
    y = get_y,
    weights = argument_getter(weights, "weights", scope),
    offsets = offsets$getters,
    group = argument_getter(group, "group", scope)
  )
  terms$response <- describe_response(parsed$outcome, weights$expr, group$expr, getters, scope)
  list(
    terms = terms, parts = formula_parts(getters, terms, outside), group = getters$group,
    computes = list(outcome = calls_of(getters["y"]), weights = calls_of(getters["weights"]))
  )
}

formula_parts <- function(getters, terms, outside) {
  function(table, place) {
    list(
      x = join_outside_columns(table, terms$variables, outside, place),
      y = getters$y(table, place),
      weights = getters$weights(table, place),
      offsets = lapply(getters$offsets, function(getter) getter(table, place))
    )
  }
}

compile_terms <- function(selected, offsets, scope) {
  is_call <- lengths(selected$calls) > 0L
  calls <- selected$calls
  calls[is_call] <- lapply(calls[is_call], compile_term, scope)
  new_terms(selected$labels, calls, lapply(offsets, compile_term, scope))
}

# With `ref`, features are computed as they were for it, frozen summaries included.
check_same_terms <- function(terms, selected, parsed) {
  mentioned <- parsed$labels
  extra <- setdiff(intersect(selected$labels, mentioned), terms$labels)
  lacking <- setdiff(terms$labels, selected$labels)
  if ("." %in% mentioned) lacking <- intersect(lacking, mentioned)
  if (length(extra) + length(lacking) > 0L) {
    abort_input(
      "The formula must have the features of `ref`, but differs in ",
      listed(ticked(c(extra, lacking))), "."
    )
  }
  terms
}

# Offsets that come from columns are `computed` by the terms, and so again for new data. The others
# are read by `getters`, and new data has to bring them along.
sort_offsets <- function(in_formula, argument, scope, ref) {
  is_computed <- vapply(in_formula, uses_rows, NA, scope)
  computed <- in_formula[is_computed]
  given <- in_formula[!is_computed]
  getters <- list()
  if (uses_data(argument$expr, scope)) {
    computed <- c(computed, structure(list(argument$expr), names = term_label(argument$expr)))
  } else {
    getters <- list(argument_getter(argument, "offset", scope))
  }
  if (!is.null(ref)) given <- c(given, computed[!names(computed) %in% names(ref$terms$offsets)])
  list(computed = computed, getters = c(getters, Map(row_getter, given, names(given), list(scope))))
}

# A function of a batch that gives the value of `expr`. New data never needs it, so where all the
# rows are in memory it can be any expression.
row_getter <- function(expr, label, scope, value = NULL) {
  if (!sees_some_rows(expr, scope)) {
    if (summarises(list(expr))) require_memory(expr, scope)
    return(function(table, place) {
      value <<- value %||% evaluate_in_memory(expr, label, scope$values)
    })
  }
  compiled <- compile_term(expr, scope, label)
  variables <- all.vars(compiled)
  structure(calls = if (is.call(compiled)) list(compiled), function(table, place) {
    columns <- pick_columns(table, variables, place)
    if (is.symbol(compiled)) {
      return(columns[[1L]])
    }
    column_types(columns, variables, place)
    what <- paste0(ticked(label), in_batch(place))
    blaming(what, evaluate_term(compiled, list2env(columns), nrow(table)))
  })
}

# What these getters compute row by row, with the constants filled in. NULL if nothing.
calls_of <- function(getters) do.call(c, lapply(unname(getters), attr, "calls"))

argument_getter <- function(argument, name, scope) {
  if (uses_data(argument$expr, scope)) {
    return(row_getter(argument$expr, name, scope))
  }
  # The caller's variables come first, so that a wrapper can pass on its own.
  value <- if (!is.null(argument$expr)) {
    tryCatch(argument$value(), error = function(e) {
      blaming(ticked(name), eval(argument$expr, scope$values))
    })
  }
  if (!is.null(value) && !scope$in_memory) {
    abort_input("With a source, ", ticked(name), " must come from the columns of each batch.")
  }
  function(table, place) value
}

# Variables of the formula's environment that have a value for each row.
outside_columns <- function(parsed, env, table, place) {
  calls <- c(parsed$terms[parsed$is_call], parsed$offsets)
  mentioned <- c(parsed$labels[!parsed$is_call], variables_in_all(calls))
  absent <- setdiff(mentioned, c(column_names(table), "."))
  # Beside a single row, the `k` of `log(x + k)` is still a constant.
  if (nrow(table) == 1L) absent <- intersect(absent, parsed$labels)
  if (length(absent) == 0L || !is.null(place$batch)) {
    return(list())
  }
  values <- mget(absent, env, inherits = TRUE, ifnotfound = list(NULL))
  for (name in intersect(names(Filter(is_sparse, values)), parsed$labels)) {
    abort_input("The sparse matrix ", ticked(name), " cannot be a term. Give it as `data` or `x`.")
  }
  Filter(function(x) !is.na(column_type(x)) && NROW(x) == nrow(table), values)
}

join_outside_columns <- function(table, variables, outside, place) {
  if (!any(names(outside) %in% variables)) {
    return(table)
  }
  if (is_sparse(table)) {
    return(append_sparse_columns(table, outside[names(outside) %in% variables], place))
  }
  inside <- pick_columns(table, setdiff(variables, names(outside)), place)
  as_table(c(inside, outside), nrow(table))
}
