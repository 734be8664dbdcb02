# `cbind(successes, failures)`, as in `glm()`. It is binned as a proportion that weighs its trials.
# The terms keep the two columns' names as `trials`, so that more data is read in the same way.

# Only the family tells two columns of counts from two outcomes.
input_for_family <- function(input, family) {
  if (!identical(family$name, "binomial")) {
    return(input)
  }
  amending_plan(input, function(plan, batch, place) {
    y <- plan$parts(batch, place)$y
    if (has_several_columns(y) && ncol(y) == 2L) {
      plan$terms$trials <- read_outcome(y, plan$terms$outcome, nrow(y), place)$columns
    }
    plan
  })
}

# The parts of one batch, with any trials turned into an outcome and weights.
with_proportions <- function(parts, terms, place) {
  if (is.null(terms[["trials"]])) {
    return(parts)
  }
  rows <- nrow(parts$x)
  y <- read_outcome(parts$y, terms$outcome, rows, place)
  counts <- lapply(match_outcomes(y, terms$trials, place), function(j) {
    count <- if (is.list(y$values)) y$values[[j]] else y$values[, j]
    check_row_numbers(count, paste("The outcome", ticked(y$columns[j])), rows, place, least = 0)
  })
  trials <- as.double(counts[[1L]]) + counts[[2L]]
  parts$y <- replace(counts[[1L]] / trials, trials == 0, 0)
  parts$weights <- trials * (check_weights(parts$weights, rows, place) %||% 1)
  parts
}
