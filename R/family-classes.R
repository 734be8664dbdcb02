# The families that give probabilities.

# Newton's step for a rare class is about one over its probability. This is well above the steps of
# ordinary data, and still moves the odds 20,000-fold.
logit_max_step <- 10

binomial_family <- function() {
  new_family(
    "binomial", check_binomial,
    link = "logit", max_step = logit_max_step,
    classes = function(outcome) outcome$pair %||% c("0", "1")
  )
}

check_binomial <- function(binned, refuse) {
  outcome <- binned$outcome
  if (outcome$type == "number" && length(outcome$columns) == 2L) {
    refuse("was binned as two outcomes. Bin the share of successes, with the trials as `weights`.")
  }
  require_one_column(binned, refuse)
  if (outcome$type == "number") {
    require_proportions(binned, refuse)
  } else if (is.null(outcome$pair) || !is.na(first_row_of(binned, "whole"))) {
    refuse("must have two classes, but has ", listed(quoted(outcome$classes)), ".")
  }
}

require_proportions <- function(binned, refuse) {
  refuse_kinds(binned, refuse, c("negative", "whole", "other"), "0 or 1, or a proportion")
}

multinomial_family <- function() {
  check <- function(binned, refuse) {
    require_one_column(binned, refuse)
    if (binned$outcome$type == "number") refuse("must be a factor or text. Use `factor()` on it.")
    if (has_offset(binned$terms)) refuse("cannot have an `offset`.")
  }
  new_family(
    "multinomial", check,
    link = "softmax", max_step = logit_max_step, classes = function(outcome) outcome$classes,
    outputs = function(classes, outcomes) classes
  )
}

multilabel_family <- function() {
  check <- function(binned, refuse) {
    require_numbers(binned, refuse)
    if (is.null(binned$outcome$columns)) refuse("must have a column for each of several labels.")
    require_proportions(binned, refuse)
  }
  new_family(
    "multilabel", check,
    loss = "binomial", link = "logit", max_step = logit_max_step,
    outputs = function(classes, outcomes) outcomes
  )
}
