# More rows for a model or for binned data, to validate on or to go on training: they take its
# features and bins, and the outcome, weights and group that its formula named.

# What a formula's outcome, weights and group need to be read from other rows. NULL if the outcome
# does not come from the columns, or if a row's value would depend on the rows beside it.
# `getters` give the weights and the group; those not from columns are named in `outside`. A CSV
# file must give the `text` columns as text again, even where they look like numbers.
describe_response <- function(outcome, weights, group, getters, scope) {
  exprs <- list(
    outcome = with_plain_status(outcome, scope), weights = if (uses_data(weights, scope)) weights
  )
  if (uses_data(group, scope)) exprs$group <- group
  if (!uses_data(outcome, scope) || summarises(exprs)) {
    return(NULL)
  }
  variables <- variables_in_all(exprs)
  columns <- intersect(variables, ls(scope$values, all.names = TRUE))
  others <- sapply(setdiff(variables, columns), get0, scope$values, simplify = FALSE)
  is_outside <- function(name) is.null(exprs[[name]]) && !is.null(getters[[name]]())
  is_text <- function(name) isTRUE(is_label_type(column_type(scope$values[[name]])))
  c(exprs, list(columns = columns), Filter(length, list(
    constants = Filter(function(x) is.atomic(x) && length(x) == 1L, others),
    outside = Filter(is_outside, c("weights", "group")),
    text = Filter(is_text, columns)
  )))
}

# `Surv()` reads 1 as censored only if it sees a 2, which other rows may lack.
with_plain_status <- function(outcome, scope) {
  if (!is_surv_call(outcome) || !scope$in_memory) {
    return(outcome)
  }
  call <- match.call(survival::Surv, outcome)
  name <- intersect(c("time2", "event"), names(call))
  type <- eval(call[["type"]], scope$values) %||% "right"
  if (length(name) != 1L || !type %in% c("right", "left")) {
    return(outcome)
  }
  status <- eval(call[[name]], scope$values)
  if (!is.numeric(status) || !any(status == 2, na.rm = TRUE)) {
    return(outcome)
  }
  call[[name]] <- call("==", call[[name]], 2)
  call
}

# `ref` is a model or binned data. `env` is where a formula's constants and functions are found.
bin_like <- function(data, ref, storage, hardware, env) {
  if (inherits(data, "ell_data")) {
    return(as_shard(check_binned_like(check_live(data), ref), hardware[["comm"]]))
  }
  bin_input(input_like(data, ref$terms[["response"]], env), ref, 256L, storage, hardware)
}

input_like <- function(data, response, env) {
  if (is_bare_list(data)) {
    parts <- check_batch_parts(data, new_place())
    return(as_input(parts$x, parts[["y"]], parts[["weights"]], parts[["offset"]], parts[["group"]]))
  }
  if (is.null(response) && is_source(data)) {
    return(as_input(data, NULL, NULL, NULL))
  }
  if (is.null(response)) {
    abort_input(
      "The outcome cannot be read from this data, because training did not take it row by row ",
      "from the columns of a formula. Give `list(x = , y = )`, or the result of `ell_data()`."
    )
  }
  env <- list2env(as.list(response[["constants"]]), parent = env)
  formula <- stats::as.formula(call("~", response$outcome, quote(.)), env)
  input <- formula_input(
    formula, data, deferred(response$weights, NULL), deferred(NULL, NULL),
    deferred(response[["group"]], NULL)
  )
  # A variable of the same name must not stand in for an absent column.
  plan <- input$plan
  input$plan <- function(table, ref, place) {
    columns <- pick_columns(table, response$columns, place)
    if (is.null(place$batch)) {
      computed <- computed_columns(response[c("outcome", "weights")], names(columns))
      for (expr in computed) check_row_by_row(expr, columns, env)
    }
    plan(table, ref, place)
  }
  input
}

# The calls among `exprs`, and within `cbind()` and `Surv()`, that use any of these columns.
computed_columns <- function(exprs, names) {
  calls <- Filter(function(expr) is.call(expr) && any(variables_in(expr) %in% names), exprs)
  unlist(lapply(calls, function(call) {
    is_bundle <- function_name(call) %in% c("cbind", "Surv")
    if (is_bundle) computed_columns(as.list(call)[-1L], names) else list(call)
  }))
}

# In memory an outcome can be any expression, such as `rank(y)`, which would mean something else on
# other rows. So some rows are computed alone. One that cannot be shows nothing.
check_row_by_row <- function(expr, columns, env) {
  together <- vector_or_null(expr, columns, env)
  for (row in utils::head(which(!duplicated(utils::head(together, 1000L))), 10L)) {
    alone <- vector_or_null(expr, lapply(columns, `[`, row), env)
    if (!is.null(alone) && !isTRUE(all.equal(as.vector(alone), as.vector(together[row])))) {
      abort_input(
        ticked(term_label(expr)), " gives a row a value that depends on the other rows, so it ",
        "would not mean what it did in training. Compute the column first."
      )
    }
  }
}

vector_or_null <- function(expr, columns, env) {
  value <- tryCatch(suppressWarnings(eval(expr, columns, env)), error = function(e) NULL)
  if (is.atomic(value) && is.null(dim(value))) value
}

# A model's own rows would be given other weights or groups than they had, without a word.
check_nothing_outside <- function(data, model) {
  outside <- model$terms[["response"]][["outside"]]
  if (length(outside) > 0L && !is_bare_list(data) && !inherits(data, "ell_data")) {
    abort_input(
      "Training took ", ticked(outside[1L]), " from outside the columns, so a table alone is not ",
      "enough. Give `list(x = , y = , ", outside[1L], " = )`, or the result of `ell_data(ref = )`."
    )
  }
}

check_binned_like <- function(binned, ref) {
  layout <- layout_of(ref, NA)
  is_alike <- identical(binned$cuts, layout$cuts) &&
    identical(upgrade_schema(binned$schema), layout$schema)
  if (!is_alike) abort_input("The binned data has other bins. Make it with `ell_data(ref = )`.")
  outcome <- binned$outcome
  wanted <- layout$outcome
  has_classes <- if (inherits(ref, "ellboost")) {
    classes <- family_classes(family_of(ref), binned)
    identical(classes, ref$classes) && (!is.null(classes) || identical(outcome$pair, wanted$pair))
  } else {
    identical(outcome[c("classes", "codes")], wanted[c("classes", "codes")])
  }
  if (!has_classes || !identical(outcome$columns, wanted$columns) ||
        has_offset(binned$terms) != has_offset(ref$terms)) {
    abort_input("The binned data has another outcome or offset. Make it with `ell_data(ref = )`.")
  }
  binned
}
