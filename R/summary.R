#' Summarise a model
#'
#' Adds to what `print()` shows: the sizes of the trees, every validation figure, and the features
#' that matter most. All are as of the model's `best_round`.
#'
#' @param object A model from [ellboost()].
#' @param ... Arguments of [ell_importance()], such as `data` for SHAP values.
#' @return A list of class `summary.ellboost`, which prints. Beside the `title` and the `fields`
#'   that describe the model, it has three data.tables:
#'   * `trees`: each `tree`'s number of `leaves` and its `depth`.
#'   * `validation`: the rows of the model's `log` for `best_round`, or `NULL`.
#'   * `importance`: the result of [ell_importance()].
#' @examples
#' fit <- ellboost(mag ~ ., data = quakes, rounds = 200, valid = 0.2, early_stop = 10, threads = 2)
#' summary(fit)
#' summary(fit, data = quakes, threads = 2)$importance
#' @export
summary.ellboost <- function(object, ...) {
  model <- validate_model(object)
  log <- model[["log"]]
  is_best <- log$round == model$best_round
  fields <- model_fields(model)
  summary <- list(
    title = model_title(model),
    fields = fields[!names(fields) %in% c("validation", "pages")],
    trees = tree_sizes(first_rounds(model, model$best_round)$forest),
    validation = if (any(is_best)) pick_table_rows(log, is_best),
    importance = ell_importance(model, ...)
  )
  structure(summary, class = "summary.ellboost")
}

tree_sizes <- function(forest) {
  tree <- tree_of_nodes(forest)
  data.table::data.table(
    tree = seq_len(count_trees(forest)), leaves = tabulate(tree[forest$feature < 0L]),
    depth = vapply(split(node_depths(forest), tree), max, 0L, USE.NAMES = FALSE)
  )
}

#' @export
print.summary.ellboost <- function(x, ...) {
  used <- sum(x$importance$count > 0L)
  print_fields(x, x$title, c(x$fields, "in use" = paste0(
    counted(nrow(x$trees), "tree"), " on ", counted(used, "feature"), "; leaves ",
    format_spread(x$trees$leaves), ", depth ", format_spread(x$trees$depth)
  )))
  if (!is.null(x$validation)) {
    print_columns(paste("Validation at round", x$validation$round[1L]), 2L, list(
      set = x$validation$set, metric = x$validation$metric, value = signif(x$validation$value, 5L)
    ))
  }
  if (used > 0L) print_importance(x$importance, used)
  invisible(x)
}

format_spread <- function(counts) {
  if (min(counts) == max(counts)) {
    return(counts[1L])
  }
  paste0(min(counts), " to ", max(counts), " (mean ", round(mean(counts), 1L), ")")
}

print_importance <- function(importance, used, most = 10L) {
  shown <- utils::head(which(importance$count > 0L), most)
  share <- function(x) if (!anyNA(x)) sprintf("%.1f%%", 100 * x[shown] / sum(x))
  columns <- list(
    feature = importance$feature[shown], gain = share(importance$gain),
    cover = share(importance$cover), count = importance$count[shown]
  )
  if (!is.null(importance[["shap"]])) columns$shap <- format(importance$shap[shown], digits = 3L)
  title <- paste0("Importance", if (used > most) paste(", first", most, "of", used))
  print_columns(title, 1L, Filter(length, columns))
}

# The first `labels` columns are set flush left, and the rest flush right.
print_columns <- function(title, labels, columns) {
  sides <- ifelse(seq_along(columns) <= labels, "left", "right")
  cells <- Map(format, Map(c, names(columns), columns), justify = sides)
  cat("\n", title, "\n", paste0("  ", do.call(paste, c(unname(cells), sep = "  ")), "\n"), sep = "")
}
