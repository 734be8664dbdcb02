# Losses and metrics that are written in R.

#' A loss or a metric written in R
#'
#' `ell_loss()` makes a `family` for [ellboost()] from a loss's derivatives, and `ell_metric()`
#' makes a `metric`. Each function is called once a round, with all the rows: those must then fit in
#' R's memory, outside the limits of [ell_storage()].
#'
#' The outcome `y` comes as numbers: 0 and 1 for two classes, and a matrix for several outcomes. For
#' a multinomial model it is a factor. With several outputs, `link` and `prediction` are matrices.
#'
#' A model of one output starts from the constant at which the gradients sum to zero, if there is
#' one, and otherwise from zero. It does not keep the function.
#'
#' @param derivatives A function of `y` and `link`, the model's value for each row before the
#'   inverse link. It returns `list(gradient = , hessian = )`: the first and second derivatives of
#'   each row's loss with respect to `link`, without weights. No Hessian may be negative; one number
#'   serves for all the rows.
#' @param link `"identity"`, `"log"` or `"logit"`: how [predict()] turns the link into a response.
#' @param outputs The number of values that the model gives for each row.
#' @return An object of class `ell_family` or `ell_metric`.
#' @examples
#' log_cosh <- ell_loss(function(y, link) {
#'   list(gradient = tanh(link - y), hessian = 1 / cosh(link - y)^2)
#' })
#' worst <- ell_metric("worst", function(y, prediction, weights) max(abs(y - prediction)))
#' fit <- ellboost(
#'   mag ~ ., data = quakes,
#'   family = log_cosh, rounds = 30, valid = 0.2, metric = worst, threads = 2
#' )
#' tail(fit$log, 3)
#' @export
ell_loss <- function(derivatives, link = "identity", outputs = 1) {
  if (missing(derivatives)) derivatives <- NULL
  if (!is.function(derivatives)) abort_argument("derivatives", "a function", derivatives)
  family_object("custom", link = link, outputs = outputs, derivatives = derivatives)
}

#' @rdname ell_loss
#' @param name What the log calls the metric.
#' @param measure A function of `y`, `prediction` (on the scale of the response) and `weights`,
#'   which returns one number.
#' @param maximize Whether a greater value is better.
#' @export
ell_metric <- function(name, measure, maximize = FALSE) {
  if (!is_string(name) || !nzchar(name)) abort_argument("name", "a name", name)
  if (!is.function(measure)) abort_argument("measure", "a function", measure)
  metric <- list(name = name, maximize = check_flag(maximize, "maximize"), measure = measure)
  structure(metric, class = "ell_metric")
}

custom_family <- function(link = NULL, outputs = NULL, derivatives = NULL) {
  if (is.null(link)) abort_input("Make a custom family with `ell_loss()`.")
  link <- check_choice(link, "link", c("identity", "log", "logit"))
  count <- check_count(outputs, "outputs")
  family <- new_family(
    "custom",
    check = function(binned, refuse) {
      if (length(binned$outcome$classes) > 2L) refuse("must be numeric, or have two classes.")
    },
    parameters = list(link = link, outputs = count), loss = "given", link = link,
    engine = list(given_outputs = count), metric = NULL,
    outputs = function(classes, outcomes) {
      if (length(outcomes) == count) outcomes else if (count > 1L) paste0("output", seq_len(count))
    }
  )
  c(family, list(derivatives = derivatives))
}

# The `y`, `weights` and `offset` of some `rows` of the engine's `columns`, or of all.
labels_of <- function(columns, binned, family, rows = NULL) {
  if (!is.null(rows)) columns <- lapply(columns, `[`, rows)
  outcome <- binned$outcome
  y <- unname(columns[names(columns) == "outcome"])
  y <- if (length(y) == 1L) y[[1L]] else do.call(cbind, stats::setNames(y, outcome$columns))
  if (family$name == "multinomial") y <- factor(y, outcome$codes, outcome$classes)
  weights <- columns[["weights"]] %||% rep(1, NROW(y))
  list(y = y, weights = weights, offset = columns[["offset"]] %||% 0)
}

as_outputs <- function(values) if (ncol(values) == 1L) `attributes<-`(values, NULL) else values

written_derivatives <- function(family, labels, comm, threads) {
  find <- function(margins) {
    if (nrow(margins) == 0L) {
      return(list(gradient = double(), hessian = double()))
    }
    found <- blaming(
      "the `derivatives` of `ell_loss()`", family$derivatives(labels$y, as_outputs(margins))
    )
    check_derivatives(found, margins, threads)
  }
  function(margins) failing_alike(comm, find(margins))
}

# For the trainer: checked `derivatives(margins)`, the `weights`, and a way to the `intercept()`.
# NULL for any other family.
written_loss <- function(family, binned, held_out, threads) {
  if (is.null(family$derivatives)) {
    return(NULL)
  }
  labels <- labels_of(engine_data_labels(binned$pointer), binned, family)
  weights <- labels$weights
  if (!is.null(held_out)) weights[own_rows(binned, held_out)] <- 0
  derivatives <- written_derivatives(family, labels, binned[["comm"]], threads)
  sums_at <- function(constant) {
    found <- derivatives(matrix(constant + labels$offset, length(weights), 1L))
    parts <- lapply(list(found$gradient, found$hessian, weights), as.vector)
    do.call(engine_derivative_sums, lapply(parts, join_ranks, binned = binned))
  }
  mean_of <- function(values) {
    if (length(values) != length(weights)) values <- rep_len(values, length(weights))
    parts <- lapply(list(values, weights, weights), join_ranks, binned = binned)
    do.call(engine_derivative_sums, parts)[1L] / sum(parts[[3L]])
  }
  mean_offset <- function() if (has_offset(binned$terms)) mean_of(labels$offset) else 0
  outputs <- family$parameters$outputs
  intercept <- function() {
    if (outputs > 1L) {
      return(double(outputs))
    }
    balancing_constant(sums_at, family$link, mean_of(labels$y), mean_offset()) %||% 0
  }
  list(derivatives = derivatives, weights = weights, intercept = intercept)
}

is_like_margins <- function(values, margins) {
  is.numeric(values) && length(values) == length(margins) &&
    (!is.matrix(values) || nrow(values) == nrow(margins))
}

check_derivatives <- function(found, margins, threads) {
  refuse <- function(...) abort_input("The `derivatives` of `ell_loss()` must ", ...)
  if (!is.list(found)) found <- list()
  if (length(found[["hessian"]]) == 1L) found$hessian <- rep(found$hessian, length(margins))
  for (part in c("gradient", "hessian")) {
    values <- found[[part]]
    if (!is_like_margins(values, margins)) {
      refuse("return a list whose `", part, "` has a number for each row and output.")
    }
    at <- engine_first_unsound(values, least = if (part == "gradient") -Inf else 0, threads)
    if (at > 0) {
      row <- (at - 1L) %% nrow(margins) + 1L
      refuse("not give a `", part, "` of ", format(values[at]), ", as for row ", whole(row), ".")
    }
  }
  found
}

# A function that gives [metric, set], from one that gives a set's predictions. Rank 0 measures
# the rows of all ranks.
written_metrics <- function(metrics, sets, binned, family) {
  if (length(metrics) == 0L) {
    return(NULL)
  }
  labels <- lapply(sets, function(set) {
    data <- set$binned %||% binned
    labels_of(all_labels(data), data, family, set$rows)
  })
  names <- family$outputs(family_classes(family, binned), binned$outcome$columns)
  function(predictions) {
    vapply(seq_along(sets), function(set) {
      prediction <- join_ranks(binned, predictions(set))
      colnames(prediction) <- names
      from_rank(
        binned[["comm"]], vapply(metrics, measure_written, 0, labels[[set]], as_outputs(prediction))
      )
    }, double(length(metrics)))
  }
}

measure_written <- function(metric, labels, prediction) {
  name <- ticked(metric$name)
  value <- blaming(paste("the metric", name), metric$measure(labels$y, prediction, labels$weights))
  if (!is.numeric(value) || length(value) != 1L) {
    abort_input("The metric ", name, " must return one number, not ", described(value), ".")
  }
  as.double(value)
}
