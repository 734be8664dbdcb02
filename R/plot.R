#' Plot a model
#'
#' Draws a model's learning curve, its features' importance and effects, or one of its trees, in
#' base graphics. The result of [ell_cv()] gives the learning curves of its folds.
#'
#' | `type` | shows | takes |
#' |---|---|---|
#' | `"learning"` | each metric by round, on each set of `valid` | |
#' | `"importance"` | a column of [ell_importance()] | `measure`, and `data` for SHAP |
#' | `"partial"` | the mean prediction with one column set to each value | `data`, `scale` |
#' | `"shap"` | each row's SHAP value for each feature, coloured by the feature | `data` |
#' | `"dependence"` | a feature's SHAP values against its own values | `data`, `colour_by` |
#' | `"tree"` | one tree: thicker branches have more cover | `tree`, `depth` |
#'
#' An argument that the `type` does not use is an error. SHAP values and the values of leaves are
#' in the units of the link. Missing and infinite values get places of their own on an axis.
#'
#' A plot of one panel takes the next place in a layout such as `par(mfrow = )`, and one of several
#' takes the page. [par()] is restored, and no random numbers are drawn. Labels that do not fit are
#' shortened. Those beyond Latin script need a device that has their font, such as [png()] or
#' [cairo_pdf()].
#'
#' @param x A model from [ellboost()], or the result of [ell_cv()].
#' @param type The kind of plot. The default is `"learning"` for a model that was trained with
#'   `valid`, unless there is `data`, and otherwise `"importance"`.
#' @param data Rows to explain, in any form that [predict()][predict.ellboost] takes.
#' @param ... Must be empty.
#' @param features The names of the features to show. The default is the most important: `most` of
#'   them, or up to four if each takes a panel. Partial dependence varies columns of `data`, so for
#'   the term `log(x)` it shows `x`, and every term and offset that comes from `x` moves with it.
#' @param output For a model with several outputs, the names or positions of those to show. The
#'   default is the first six, or all for importance. Only a tree with vector leaves takes it.
#' @param measure `"gain"`, `"cover"`, `"count"` or `"shap"`. The default is `"shap"` if there is
#'   `data`, and otherwise `"gain"`.
#' @param scale `"response"` or `"link"`: what is averaged over the rows.
#' @param colour_by The name of a feature by which to colour the points, to bring out an
#'   interaction.
#' @param tree The number of the tree, as in [ell_trees()].
#' @param depth How many levels of splits to draw, or `Inf`. A branch that goes deeper shows the
#'   mean of its leaves, weighted by cover.
#' @param most The most features, or levels of one feature, along an axis. Of the levels, the
#'   commonest are shown.
#' @param rows The most rows of `data` to use, evenly spread over it. The default is 500 for partial
#'   dependence, and 2,000 for SHAP values (fewer with thousands of features). Importance uses all.
#' @param main A title in place of the usual one, or `""` for none.
#' @inheritParams predict.ellboost
#' @return What was drawn, invisibly:
#'   * for `"learning"`, `"importance"` and `"tree"`, those rows of the model's `log`, of
#'     [ell_importance()] and of [ell_trees()]; for cross-validation, its `summary`.
#'   * for `"partial"`, a named list with a data.table of `value` and `prediction` for each column.
#'   * for `"shap"` and `"dependence"`, a named list with a data.table of `row`, `value` and `shap`
#'     for each feature.
#'
#'   With several outputs, the tables in these lists also have `output`.
#' @seealso `vignette("explaining")`, and [shapviz.ellboost()] for more plots of SHAP values.
#' @examples
#' ozone <- airquality[!is.na(airquality$Ozone), ]
#' fit <- ellboost(Ozone ~ ., data = ozone, rounds = 60, max_depth = 3, valid = 0.2, threads = 2)
#' plot(fit)
#' plot(fit, "importance")
#' plot(fit, "partial", ozone, features = c("Temp", "Solar.R"), threads = 2)
#' plot(fit, "shap", ozone, threads = 2)
#' plot(fit, "dependence", ozone, features = "Temp", colour_by = "Wind", threads = 2)
#' plot(fit, "tree", tree = 1)
#'
#' plot(ell_cv(Ozone ~ ., data = ozone, rounds = 60, max_depth = 3, threads = 2))
#' @export
plot.ellboost <- function(x, type = NULL, data = NULL, ..., features = NULL, output = NULL,
                          measure = NULL, scale = "response", colour_by = NULL, tree = 1,
                          depth = 3, most = 20, rows = NULL, main = NULL, offset = NULL,
                          device = "auto", threads = NULL) {
  check_no_dots(...length(), ...names())
  model <- validate_model(x)
  kinds <- list(
    learning = plot_learning, importance = plot_importance, partial = plot_partial,
    shap = plot_shap, dependence = plot_dependence, tree = plot_tree
  )
  usual <- if (is.null(model[["log"]]) || !is.null(data)) "importance" else "learning"
  type <- check_choice(type %||% usual, "type", names(kinds))
  taken <- names(formals(kinds[[type]]))
  refuse_arguments(
    setdiff(names(formals()), c("x", "type", taken)), names(match.call()),
    paste0("It has no part in `type = ", quoted(type), "`.")
  )
  most <- check_count(most, "most")
  if (!is.null(rows)) rows <- check_count(rows, "rows")
  check_main(main)
  invisible(do.call(kinds[[type]], lapply(taken, as.symbol)))
}

check_main <- function(main) {
  if (!is.null(main) && !is_string(main)) abort_argument("main", "a string", main)
  main
}

outputs_to_draw <- function(output, model) {
  if (is.null(output)) seq_len(min(length(model$intercept), 6L)) else check_outputs(output, model)
}

noting_outputs <- function(title, model, outputs) {
  count <- length(model$intercept)
  paste0(title, if (length(outputs) < count) sprintf(" (%d of %d outputs)", length(outputs), count))
}

naming_outputs <- function(title, model, outputs) {
  names <- output_names(model)[outputs]
  if (length(names) == 0L) title else paste0(title, ": ", listed(names, 4L))
}

check_features <- function(features, names) {
  if (!is.character(features) || length(features) == 0L || anyDuplicated(features) > 0L) {
    abort_argument("features", "one or more different names", features)
  }
  match_features(features, names, "features")
}

# The positions among `names` of the `features` that were asked for, or else of those with the
# largest `sizes`. Features that play no part are shown only if none does.
choose_features <- function(features, names, sizes, most) {
  if (!is.null(features)) {
    return(check_features(features, names))
  }
  utils::head(order(-sizes), if (any(sizes > 0)) min(sum(sizes > 0), most) else most)
}
