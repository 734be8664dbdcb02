# An input is the data as the caller gave it, whatever the route:
#   data                     a source, or the one batch that is in memory
#   table(batch, place)      the batch's table
#   plan(batch, ref, place)  called on the first batch that has rows. Gives the `terms`, and
#                            `parts(batch, place)`, which gives `list(x, y, weights, offsets)`,
#                            and `group(batch, place)`. A formula's also gives the calls by which
#                            it `computes` the `outcome` and the `weights`
#   request(ref, hardware)   what a source is told before it is read

new_input <- function(data, table, plan, request) {
  structure(list(data = data, table = table, plan = plan, request = request), class = "ell_input")
}

# The input, with `amend(plan, batch, place)` giving the plan to use.
amending_plan <- function(input, amend) {
  make_plan <- input$plan
  input$plan <- function(batch, ref, place) amend(make_plan(batch, ref, place), batch, place)
  input
}

as_input <- function(x, y, weights, offset, group = NULL) {
  if (inherits(x, "ell_input")) {
    return(x)
  }
  if (inherits(y, "formula")) {
    abort_input("`y` is a formula. Put the formula first, and the table in `data`.")
  }
  parts <- list(x = x, y = y, weights = weights, offset = offset, group = group)
  new_input(
    data = if (is_source(x)) x else parts,
    table = function(batch, place) check_table(check_batch_parts(batch, place)$x, "x", place),
    plan = plan_columns,
    request = function(ref, hardware) {
      if (is.null(ref)) new_request(hardware) else terms_request(ref, hardware)
    }
  )
}

plan_columns <- function(batch, ref, place) {
  terms <- ref$terms %||% terms_for_all_columns(batch$x, place)
  terms$outcome <- "y"
  parts <- function(batch, place) {
    list(x = batch$x, y = batch$y, weights = batch$weights, offsets = list(batch$offset))
  }
  list(terms = terms, parts = parts, group = function(batch, place) batch[["group"]])
}

refuse_parts_beside_source <- function(given) {
  refuse_arguments(
    c("y", "weights", "offset", "group"), given, "Without a formula, each batch brings its own."
  )
}

# What `ellboost()` and `ell_data()` dispatch on. An argument named `formula` wins, wherever it is,
# and a matrix is a matrix whatever its class.
dispatch_target <- function(x, names) {
  if ("formula" %in% names) {
    return(. ~ .)
  }
  if (missing(x)) NULL else if (is_any_matrix(x)) matrix() else x
}

abort_unusable_input <- function(x) {
  if (missing(x)) abort_input("Give a formula and `data`, or `x` and `y`.")
  if (isS4(x)) check_table(x, "x")
  abort_argument("x", "a formula, a data frame, a matrix or the result of `ell_batches()`", x)
}
