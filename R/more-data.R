# More rows for a model or for binned data, to validate on or to go on training: they take its
# features and bins, and the outcome, weights and group that its formula named.

# What a formula's outcome, weights and group need to be read from other rows. NULL if the outcome
# does not come from the columns, or if a row's value would depend on the rows beside it.
describe_response <- function(outcome, weights, group, scope) {
  exprs <- list(outcome = outcome, weights = if (uses_data(weights, scope)) weights)
  if (uses_data(group, scope)) exprs$group <- group
  calls <- setdiff(unlist(lapply(exprs, all.names)), unlist(lapply(exprs, all.vars)))
  summarises <- any(calls %in% c(summary_functions, fitted_functions))
  if (uses_data(outcome, scope) && !summarises) {
    c(exprs, list(columns = intersect(variables_in_all(exprs), ls(scope$values, all.names = TRUE))))
  }
}

# `ref` is a model or binned data. `env` is where a formula's constants and functions are found.
bin_like <- function(data, ref, storage, hardware, env) {
  if (inherits(data, "ell_data")) {
    return(check_binned_like(check_live(data), ref))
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
  formula <- stats::as.formula(call("~", response$outcome, quote(.)), env)
  input <- formula_input(
    formula, data, deferred(response$weights, NULL), deferred(NULL, NULL),
    deferred(response[["group"]], NULL)
  )
  # A variable of the same name must not stand in for an absent column.
  plan <- input$plan
  input$plan <- function(table, ref, place) {
    pick_columns(table, response$columns, place)
    plan(table, ref, place)
  }
  input
}

check_binned_like <- function(binned, ref) {
  layout <- layout_of(ref, NA)
  is_alike <- identical(binned$cuts, layout$cuts) &&
    identical(upgrade_schema(binned$schema), layout$schema)
  if (!is_alike) abort_input("The binned data has other bins. Make it with `ell_data(ref = )`.")
  outcome <- binned$outcome
  wanted <- layout$outcome
  has_classes <- if (inherits(ref, "ellboost")) {
    identical(family_classes(family_of(ref), binned), ref$classes)
  } else {
    identical(outcome[c("classes", "codes")], wanted[c("classes", "codes")])
  }
  if (!has_classes || !identical(outcome$columns, wanted$columns) ||
        has_offset(binned$terms) != has_offset(ref$terms)) {
    abort_input("The binned data has another outcome or offset. Make it with `ell_data(ref = )`.")
  }
  binned
}
