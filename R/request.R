# A request tells a source, before a call reads it, what that call needs:
#   columns(names)  those of the source's columns to read
#   required        the names of columns that must be there
#   types           for sources of text: the type that a model had for a column, by name
#   verbatim        columns that are only handed on, and so best left as text
#   computed_from   columns that an expression reads
#   is_prediction   whether every record counts, and batches cannot be taken back
#   run             the threads to read with

new_request <- function(hardware, columns = identity, required = character(), types = character(),
                        verbatim = character(), computed_from = character(),
                        is_prediction = FALSE) {
  hardware$device <- cpu_device
  list(
    columns = columns, required = required, types = types, verbatim = verbatim,
    computed_from = computed_from, is_prediction = is_prediction, run = new_run(hardware, FALSE)
  )
}

# A table without columns has no rows, so this gives at least one.
needed_columns <- function(request, present) {
  needed <- request$columns(present)
  if (length(needed) > 0L) needed else utils::head(present, 1L)
}

# `extras` are the expressions for the weights, the offsets and the group.
formula_request <- function(parsed, extras, ref, hardware) {
  others <- c(list(parsed$outcome), extras)
  outcome <- variables_in_all(Filter(is.symbol, outcome_exprs(parsed$outcome)))
  columns <- function(present) {
    selected <- select_terms(parsed, dot_columns(parsed, extras, present), present, new_place())
    features <- ref$terms$variables %||%
      c(selected$labels[lengths(selected$calls) == 0L], variables_in_all(selected$calls))
    intersect(present, c(features, variables_in_all(others)))
  }
  types <- if (is.null(ref)) character() else trained_types(ref)
  if (!is.null(ref) && is_label_type(layout_of(ref, NA)$outcome$type)) types[outcome] <- "text"
  types[ref$terms[["response"]][["text"]]] <- "text"
  new_request(
    hardware, columns,
    required = outcome, types = types,
    computed_from = variables_in_all(parsed$terms[parsed$is_call & parsed$is_added])
  )
}

# What a model, or the `ref` of data without a formula, needs to compute its features.
terms_request <- function(model, hardware, keep = character(), is_prediction = FALSE) {
  wanted <- c(model$terms$variables, keep)
  by_position <- model$terms$by_position
  new_request(
    hardware, if (by_position) identity else function(present) intersect(present, wanted),
    required = if (by_position) keep else wanted, types = trained_types(model),
    verbatim = keep, is_prediction = is_prediction
  )
}

trained_types <- function(model) {
  inputs <- model$terms$inputs
  as_read <- c(
    number = "number", date = "date", datetime = "datetime", factor = "text", ordered = "text"
  )
  types <- as_read[c(inputs$type, model$schema$type)]
  names(types) <- c(inputs$name, model$schema$name)
  types[!is.na(types)]
}

# A source of text raises this when it finds that it has given a column the wrong type. It knows
# better the next time, so `with_settled_types()` starts again.
abort_retyped <- function(columns, path) {
  message <- paste0(
    "The type of ", listed(ticked(columns)), " changed in ", quoted(path),
    ". The file must stay the same while it is read."
  )
  classes <- c("ellboost_retyped", "ellboost_error_input", "ellboost_error")
  stop(errorCondition(message, class = classes))
}

with_settled_types <- function(attempt, restarts = 1L) {
  if (restarts == 0L) {
    return(attempt())
  }
  tryCatch(attempt(), ellboost_retyped = function(e) with_settled_types(attempt, restarts - 1L))
}
