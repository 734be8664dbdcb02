# Every `family` resolves to one list, which `new_family()` describes, through `family_table()`.

# Each entry is a function of the family's parameters, which checks them and calls `new_family()`.
family_table <- function() {
  list(
    gaussian = gaussian_family,
    custom = custom_family,
    binomial = binomial_family,
    multinomial = multinomial_family,
    multilabel = multilabel_family,
    poisson = poisson_family,
    gamma = gamma_family,
    tweedie = tweedie_family,
    absolute = absolute_family,
    huber = huber_family,
    quantile = quantile_family,
    expectile = expectile_family,
    cox = cox_family,
    rank = rank_family,
    aft = aft_family
  )
}

# check(binned, refuse)      calls `refuse(...)` if the data does not suit the family
# parameters                 the plain values that a model keeps, to give to the entry again
# loss, link                 the engine's, as src/glue_loss.cpp names them. The gradients of the
#                            loss "given" come from outside the grower
# engine                     what else the loss needs: see `family_for_engine()`
# metric                     the name of the default metric; "loss" is the family's own
# max_step                   the default cap on a leaf's step
# classes(outcome)           for a classifier, the classes that a model predicts
# outputs(classes, outcomes) the names of the outputs, or NULL for one without a name
# settle(binned, run)        for parameters that depend on the data, gives them all
# survival(link, times, model) for a survival model, a matrix of rows by times
# A loss written in R adds its `derivatives`, and a family that ranks adds `uses_groups = TRUE`.
new_family <- function(name, check, parameters = NULL, loss = name, link = "identity",
                       engine = list(), metric = "loss", max_step = Inf, classes = NULL,
                       outputs = function(classes, outcomes) NULL, settle = NULL, survival = NULL) {
  list(
    name = name, check = check, parameters = parameters, loss = loss, link = link, engine = engine,
    metric = metric, max_step = max_step, classes = classes, outputs = outputs, settle = settle,
    survival = survival
  )
}

find_family <- function(name, parameters = list()) {
  make <- if (is_string(name)) family_table()[[name]]
  if (is.null(make)) {
    abort_argument("family", paste("one of", toString(quoted(names(family_table())))), name)
  }
  if (length(parameters) == 0L) make() else do.call(make, as.list(parameters))
}

family_of <- function(model) find_family(model[["family"]], model[["family_parameters"]])

# What the exported constructors return.
family_object <- function(name, ...) {
  find_family(name, list(...))
  structure(list(name = name, parameters = list(...)), class = "ell_family")
}

# The family, or NULL to go by the outcome.
check_family <- function(family) {
  if (is.function(family)) family <- blaming("`family`", family())
  if (inherits(family, "ell_family")) {
    return(find_family(family$name, family$parameters))
  }
  if (inherits(family, "family")) family <- name_of_r_family(family)
  if (!is.null(family)) find_family(family)
}

# R's families that match one of ours: their variance, which is all that `quasi()` tells, and link.
r_families <- data.frame(
  name = c("gaussian", "binomial", "poisson", "gamma"),
  family = c("gaussian", "binomial", "poisson", "Gamma"),
  variance = c("constant", "mu(1-mu)", "mu", "mu^2"),
  link = c("identity", "logit", "log", "log")
)

name_of_r_family <- function(family) {
  is_alike <- r_families$family %in% sub("^quasi", "", family$family) |
    r_families$variance %in% family$varfun
  at <- which(is_alike & r_families$link %in% family$link)
  if (length(at) != 1L) {
    abort_input(
      "`family` cannot be ", family$family, " with the ", family$link, " link. Of R's families, ",
      "`gaussian()`, `binomial()`, `poisson()`, `Gamma(link = \"log\")` and their quasi forms work."
    )
  }
  r_families$name[at]
}

default_family <- function(outcome) {
  if (outcome$type == "survival") {
    return(if ("upper" %in% outcome$columns) "aft" else "cox")
  }
  if (outcome$type == "number") {
    return("gaussian")
  }
  if (!is.null(outcome$columns)) {
    return("multilabel")
  }
  if (length(outcome$classes) == 2L) "binomial" else "multinomial"
}

# An error if the data, for training or validation, does not suit the family.
check_outcome_for <- function(family, binned) {
  family$check(binned, function(...) {
    abort_input(
      "With `family = ", quoted(family$name), "`, the outcome ", ticked(binned$terms$outcome), " ",
      ...
    )
  })
}

# The family, which may be NULL, as it will be trained on this data.
settle_family <- function(family, binned, run) {
  family <- family %||% find_family(default_family(binned$outcome))
  check_outcome_for(family, binned)
  if (is.null(family$settle)) family else find_family(family$name, family$settle(binned, run))
}

family_classes <- function(family, binned) {
  if (!is.null(family$classes)) family$classes(binned$outcome)
}

count_outputs <- function(family, classes, outcomes) {
  max(length(family$outputs(classes, outcomes)), 1L)
}

output_names <- function(model) family_of(model)$outputs(model$classes, model$outcomes)

# The fields of the engine's FamilyChoice.
family_for_engine <- function(family) {
  usual <- list(given_outputs = 1L, shape = 0, levels = double(), distribution = "normal")
  usual[names(family$engine)] <- family$engine
  c(family[c("loss", "link")], usual)
}

format_family <- function(name, parameters) {
  parameters <- Filter(function(x) is.atomic(x) && length(x) > 0L, parameters)
  values <- vapply(parameters, function(x) listed(if (is.numeric(x)) signif(x, 4L) else x), "")
  details <- paste(names(values), values, collapse = "; ")
  if (nzchar(details)) paste0(name, " (", details, ")") else name
}

#' @export
print.ell_family <- function(x, ...) {
  cat("<ell_family> ", format_family(x$name, x$parameters), "\n", sep = "")
  invisible(x)
}
