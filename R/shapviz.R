#' SHAP values for the shapviz package
#'
#' `shapviz::shapviz()` takes a model, and gives what that package's plots need: waterfalls, force
#' plots, interactions and more. Computed terms such as `log(x)` are features like any other.
#'
#' shapviz has one baseline for all the rows, so an offset becomes a feature, `"(offset)"`, whose
#' SHAP value is the offset itself. Each row then still sums to the link.
#'
#' @param object A model from [ellboost()].
#' @param X_pred The rows to explain, in any form that [predict()][predict.ellboost] takes.
#' @param X A data frame or matrix of the same rows, whose columns are shown in place of the
#'   features of the same names. It must have a column for each name in `collapse`.
#' @param which_class The name or position of one of several outputs. The default is all.
#' @param collapse A named list of sets of features whose SHAP values are to be added together.
#' @param interactions Whether to compute SHAP interaction values too.
#' @param ... Must be empty.
#' @inheritParams predict.ellboost
#' @return An object of class `shapviz`, or `mshapviz` for several outputs.
#' @examplesIf requireNamespace("shapviz", quietly = TRUE)
#' fit <- ellboost(mag ~ log(depth) + stations + long, data = quakes, rounds = 30, threads = 2)
#' explained <- shapviz::shapviz(fit, X_pred = quakes[1:100, ], threads = 2)
#' shapviz::sv_waterfall(explained, row_id = 1)
#' @exportS3Method shapviz::shapviz
# nolint start: object_name_linter. The names are shapviz's.
shapviz.ellboost <- function(object, X_pred, X = NULL, which_class = NULL, collapse = NULL,
                             interactions = FALSE, ..., offset = NULL, device = "auto",
                             threads = NULL) {
  # nolint end
  check_no_dots(...length(), ...names())
  if (missing(X_pred)) abort_input("`X_pred` is needed: a model does not keep its training data.")
  parts <- shapviz_parts(
    validate_model(object), X_pred, X, which_class, check_flag(interactions, "interactions"),
    offset, check_hardware(device, threads)
  )
  explained <- lapply(parts, function(part) {
    shapviz::shapviz(
      part$shap,
      X = part$table, baseline = part$baseline, collapse = collapse, S_inter = part$pairs
    )
  })
  if (length(explained) == 1L) explained[[1L]] else shapviz::mshapviz(explained)
}

# For each output: its `shap` values, its `baseline`, any `pairs`, and the `table` of features.
shapviz_parts <- function(model, data, shown = NULL, output = NULL, interactions = FALSE,
                          offset = NULL, hardware = check_hardware("auto", NULL)) {
  outputs <- check_outputs(output, model, "which_class")
  pieces <- pick_rows(model, data, Inf, offset, hardware, "X_pred")
  table <- shown_features(pieces, model, shown)
  warning_once({
    shap <- by_output(predict_pieces(model, pieces, "shap", hardware), model)
    pairs <- if (interactions) predict_pieces(model, pieces, "interaction", hardware)
  })
  if (interactions) dim(pairs) <- dim(shap)[c(1L, 2L, 2L, 3L)]
  parts <- lapply(outputs, function(k) {
    with_one_baseline(shap[, , k], if (interactions) pairs[, , , k], table, model)
  })
  structure(parts, names = output_names(model)[outputs])
}

offset_feature <- "(offset)"

shown_features <- function(pieces, model, given) {
  names <- model$schema$name
  table <- lapply(seq_along(names), feature_values, pieces = pieces, model = model)
  names(table) <- names
  rows <- length(table[[1L]])
  if (has_offset(model$terms)) {
    table[[offset_feature]] <- unlist(lapply(pieces, function(piece) {
      sum_offsets(list(piece$features$offset, piece$offset), nrow(piece$x), piece$place)
    }))
  }
  if (!is.null(given)) {
    if (NROW(given) != rows || is.null(colnames(given))) {
      abort_argument("X", paste("a table with column names and", counted(rows, "row")), given)
    }
    given <- with_sparse_columns(given, new_place())
    table[colnames(given)] <- pick_columns(given, colnames(given), new_place())
  }
  as_table(table, rows)
}

# The values of one output, whose last column is the baseline. That column becomes the offset's.
with_one_baseline <- function(shap, pairs, table, model) {
  names <- c(model$schema$name, offset_feature)
  last <- length(names)
  offset <- if (has_offset(model$terms)) table[[offset_feature]] else 0
  shap <- matrix(shap, nrow(table), dimnames = list(NULL, names))
  baseline <- shap[[1L, last]] - offset[1L]
  shap[, last] <- offset
  kept <- if (has_offset(model$terms)) seq_len(last) else -last
  if (!is.null(pairs)) {
    pairs <- array(pairs, c(nrow(table), last, last), list(NULL, names, names))
    pairs[, last, last] <- offset
    pairs <- pairs[, kept, kept, drop = FALSE]
  }
  list(shap = shap[, kept, drop = FALSE], baseline = baseline, pairs = pairs, table = table)
}
