# Which loss suits which outcome.

default_links <- c(gaussian = "identity", binomial = "logit")

families <- c("gaussian", "binomial", "multinomial")

# The family's name, or NULL to go by the outcome.
check_family <- function(family) {
  if (is.function(family)) family <- blaming("`family`", family())
  if (inherits(family, "family")) {
    if (!identical(unname(default_links[family$family]), family$link)) {
      abort_input(
        "`family` cannot be ", family$family, " with the ", family$link, " link. ",
        "Of R's families, `gaussian()` and `binomial()` work, with their default links."
      )
    }
    family <- family$family
  }
  if (!is.null(family)) check_choice(family, "family", families)
}

default_family <- function(outcome) {
  if (outcome$type == "number") {
    return("gaussian")
  }
  if (length(outcome$classes) == 2L) "binomial" else "multinomial"
}

# The classes that a model of this family predicts. An error if the data does not suit the family.
family_classes <- function(family, binned) {
  outcome <- binned$outcome
  refuse <- function(...) {
    abort_input(
      "With `family = ", quoted(family), "`, the outcome ", ticked(binned$terms$outcome), " ", ...
    )
  }
  if (family != "gaussian" && !is.null(outcome$columns)) {
    refuse("must be one column. Only a gaussian model can have several outcomes.")
  }
  if (family == "gaussian") {
    if (is_label_type(outcome$type)) refuse("must be numeric, not a factor or text.")
    return(NULL)
  }
  if (family == "binomial") {
    return(binomial_classes(binned, refuse))
  }
  if (outcome$type == "number") refuse("must be a factor or text. Use `factor()` on it.")
  if (has_offset(binned$terms)) refuse("cannot have an `offset`.")
  outcome$classes
}

binomial_classes <- function(binned, refuse) {
  outcome <- binned$outcome
  row <- binned$first_non_binary_row
  if (outcome$type == "number") {
    if (!is.na(row)) refuse("must be 0 or 1, but is not", in_global_row(row, binned), ".")
    return(c("0", "1"))
  }
  if (is.null(outcome$pair) || !is.na(row)) {
    refuse("must have two classes, but has ", listed(quoted(outcome$classes)), ".")
  }
  outcome$pair
}

has_offset <- function(terms) terms$needs_offset || length(terms$offsets) > 0L

in_global_row <- function(row, binned) {
  batches <- binned$batches
  if (length(batches$number) == 0L) {
    return(in_row(row, new_place()))
  }
  at <- findInterval(row - 1, batches$rows_before)
  in_row(row - batches$rows_before[at], new_place(batches$number[at], batches$rows_before[at]))
}
