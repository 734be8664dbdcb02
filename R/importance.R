#' Which features matter
#'
#' Measures each feature by the splits on it and, if there is `data`, by how far it moves the
#' predictions there. Like [predict()][predict.ellboost], it uses the trees up to `best_round`.
#'
#' Gain is earned on the training rows, so a feature with many values can earn some by fitting
#' noise. SHAP values are in the units of the link, and can be taken on any rows.
#'
#' @param model A model from [ellboost()].
#' @param data Rows to explain, in any form that [predict()][predict.ellboost] takes. A source is
#'   read once and can be of any size. The outcome is not needed, and weights play no part.
#' @param ... Must be empty.
#' @param output For a model with several outputs, the names or positions of those that count. The
#'   default is all. A tree with vector leaves counts for every output.
#' @inheritParams predict.ellboost
#' @return A data.table with a row for each `feature`, used or not, in falling order of `shap` if
#'   there is `data`, and otherwise of `gain`:
#'   * `gain`, `cover`: the sums over the feature's splits of those columns of [ell_trees()].
#'   * `count`: the number of its splits.
#'   * `shap`: only with `data`, the mean of its absolute SHAP values over the rows and outputs.
#' @seealso [plot.ellboost()], [summary.ellboost()], `vignette("explaining")`
#' @examples
#' fit <- ellboost(mag ~ ., data = quakes, rounds = 50, threads = 2)
#' ell_importance(fit)
#' ell_importance(fit, quakes, threads = 2)
#' @export
ell_importance <- function(model, data = NULL, ..., output = NULL, offset = NULL, device = "auto",
                           threads = NULL) {
  check_no_dots(...length(), ...names())
  model <- validate_model(check_made_by(model, "model", "ellboost"))
  outputs <- check_outputs(output, model)
  table <- split_totals(model, outputs)
  if (is.null(data)) {
    refuse_arguments(c("offset", "device", "threads"), names(match.call()), "There is no `data`.")
  } else {
    table$shap <- mean_absolute_shap(model, data, outputs, offset, device, threads)
  }
  ranking <- order(-(table$shap %||% table$gain), -table$count, na.last = FALSE)
  pick_table_rows(table, ranking)
}

# A data.table of its own, so that `:=` on it cannot change a model.
pick_table_rows <- function(table, at = TRUE) data.table::as.data.table(lapply(table, `[`, at))

# In the order of the features.
split_totals <- function(model, outputs = seq_along(model$intercept)) {
  forest <- first_rounds(model, model$best_round)$forest
  if (!has_vector_leaves(forest)) {
    trees <- seq_len(count_trees(forest))
    forest <- pick_trees(forest, trees[output_of_tree(trees, model) %in% outputs])
  }
  feature <- factor(forest$feature + 1L, seq_along(model$schema$name))
  total <- function(x) vapply(split(x, feature), sum, 0, USE.NAMES = FALSE)
  list(
    feature = model$schema$name, gain = total(forest$gain), cover = total(forest$cover),
    count = tabulate(feature, nlevels(feature))
  )
}

mean_absolute_shap <- function(model, data, outputs, offset, device, threads) {
  features <- seq_along(model$schema$name)
  total <- 0
  add <- function(shap) {
    sums <- colSums(abs(by_output(shap, model)))
    total <<- total + rowMeans(sums[features, outputs, drop = FALSE])
  }
  if (!is_source(data)) data <- in_slices(check_table(data, "data"), rows_to_explain_at_once(model))
  rows <- predict(
    model, data, "shap",
    offset = offset, each = add, device = device, threads = threads
  )
  check_has_rows(rows, "data")
  total / rows
}

in_slices <- function(table, most) {
  rows <- nrow(table)
  if (rows <= most) {
    return(table)
  }
  counted_source(ceiling(rows / most), function(i) {
    slice_rows(table, seq((i - 1) * most + 1, min(i * most, rows)))
  })
}
