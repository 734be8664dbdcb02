#' ellboost in tidymodels
#'
#' With ellboost and parsnip loaded, in either order, `boost_tree()` has the engine `"ellboost"`,
#' for regression and classification. It takes factors, text, dates and missing values as they are,
#' and also sparse matrices and case weights. `parsnip::multi_predict()` takes several values of
#' `trees`, so tuning them costs one fit. `parsnip::extract_fit_engine()` gives the model.
#'
#' | `boost_tree()` | in [ellboost()] |
#' |---|---|
#' | `trees` | `rounds`. Without it, the package chooses this and other settings not given |
#' | `learn_rate` | `learning_rate` |
#' | `tree_depth` | `max_depth` |
#' | `loss_reduction` | `min_gain` |
#' | `sample_size` | `subsample`, a share of the rows |
#' | `mtry` | a number of predictors for each node, which sets `colsample_node` |
#' | `min_n` | a number of rows for each leaf, which sets `min_child_weight` |
#' | `stop_iter` | `early_stop`, on a fifth of the rows unless the engine is given `valid` |
#'
#' `min_n` is multiplied by the mean Hessian of a row before the first tree. With squared error and
#' no weights, a leaf thus has at least `min_n` rows. A classifier's leaves come to need more rows
#' where it is sure of them.
#'
#' `parsnip::set_engine()` takes the other arguments of [ellboost()], and those of [ell_control()],
#' by their own names. With `dropout`, later trees change earlier ones, so `trees` cannot be tuned
#' from one fit: `multi_predict()` refuses fewer than the model has. The engine's `threads` and
#' `device` are for training; the option `ellboost.threads` limits prediction.
#'
#' Given a formula, parsnip's `fit()` drops incomplete rows before any engine sees them. To keep
#' them, use a workflow or `fit_xy()`, or set `options(na.action = "na.pass")`. An `offset()`
#' works in the formula of `fit()` or of `workflows::add_model()`.
#'
#' @param x,y,weights The predictors, the outcome and any case weights.
#' @param trees,learn_rate,tree_depth,loss_reduction,sample_size,mtry,min_n,stop_iter See the table.
#' @param ... The engine's arguments.
#' @return `ell_boost_tree()` is the function that parsnip calls. It gives a model of class
#'   `ellboost`.
#' @examples
#' # The call that parsnip makes
#' ell_boost_tree(iris[1:4], iris$Species, trees = 30, mtry = 2, min_n = 5, threads = 2)
#' @examplesIf requireNamespace("parsnip", quietly = TRUE)
#' fit <- parsnip::boost_tree("classification", trees = 30, mtry = 2, min_n = 5) |>
#'   parsnip::set_engine("ellboost", threads = 2) |>
#'   parsnip::fit(Species ~ ., data = iris)
#' predict(fit, iris[c(1, 51, 101), ], type = "prob")
#' @aliases ell_parsnip
#' @export
ell_boost_tree <- function(x, y, weights = NULL, ..., trees = NULL, learn_rate = NULL,
                           tree_depth = NULL, loss_reduction = NULL, sample_size = NULL,
                           mtry = NULL, min_n = NULL, stop_iter = NULL) {
  settings <- list(...)
  check_no_dots(length(settings) - sum(nzchar(names(settings))), NULL)
  main <- Filter(Negate(is.null), mget(names(parsnip_arguments)))
  for (name in names(main)) {
    rivals <- c(parsnip_arguments[[name]], if (name == "mtry") c("colsample", "colsample_level"))
    refuse_arguments(rivals, names(settings), paste(ticked(name), "is given, and settles it."))
  }
  # parsnip hands over a formula's offsets among the predictors.
  offsets <- if (is.data.frame(x)) grep("^offset[(].*[)]$", names(x), value = TRUE)
  if (length(offsets) > 0L) {
    refuse_arguments("offset", names(settings), "The formula has one.")
    settings$offset <- sum_offsets(.subset(x, offsets), nrow(x), new_place())
    x <- as_table(.subset(x, !names(x) %in% offsets), nrow(x))
  }
  if (has_sparse_vectors(x) && is_all_numeric(x)) x <- sparsevctrs::coerce_to_sparse_matrix(x)
  if (!is.null(mtry)) main$mtry <- share_of_features(mtry, x)
  if (!is.null(min_n)) main$min_n <- check_count(min_n, "min_n") * row_hessian(y, weights, settings)
  if (!is.null(stop_iter)) settings$valid <- settings[["valid"]] %||% 0.2
  settings[parsnip_arguments[names(main)]] <- main
  model <- fit_with_settings(x, y, weights, settings)
  model$stop_iter <- settings[["early_stop"]] # for `multi_predict()`
  if (length(offsets) > 0L) model$offset_columns <- offsets
  model
}

parsnip_arguments <- c(
  trees = "rounds", learn_rate = "learning_rate", tree_depth = "max_depth",
  loss_reduction = "min_gain", sample_size = "subsample", mtry = "colsample_node",
  min_n = "min_child_weight", stop_iter = "early_stop"
)

# parsnip hands over a sparse matrix as a data frame of these, which reading would make dense.
has_sparse_vectors <- function(x) {
  is.data.frame(x) && isNamespaceLoaded("sparsevctrs") && sparsevctrs::has_sparse_elements(x)
}

is_all_numeric <- function(columns) {
  all(vapply(columns, function(x) is.numeric(x) && is.vector(x), NA))
}

share_of_features <- function(mtry, x) {
  features <- if (is.data.frame(x)) sum(vapply(x, NCOL, 0L)) else ncol(check_table(x, "x"))
  # A recipe can leave fewer predictors in one resample than a grid was made for.
  if (check_count(mtry, "mtry") > features) {
    ell_warn("`mtry` is ", mtry, ", but the data has ", counted(features, "predictor"), ".")
  }
  min(mtry / features, 1)
}

# Read from the roots of one round on a constant, so that it holds for any family.
row_hessian <- function(y, weights, settings) {
  given <- settings[names(settings) %in% c("family", "offset", "group", "threads")]
  stump <- c(given, list(rounds = 1L, min_child_weight = 0, device = "cpu"))
  mean(fit_with_settings(matrix(0, NROW(y)), y, weights, stump)$forest$cover) / NROW(y)
}

register_with_parsnip <- function(...) {
  if ("ellboost" %in% parsnip::get_from_env("boost_tree")$engine) {
    return(invisible())
  }
  types <- list(regression = c("numeric", "raw"), classification = c("class", "prob", "raw"))
  for (mode in names(types)) {
    parsnip::set_model_engine("boost_tree", mode, "ellboost")
    parsnip::set_dependency("boost_tree", "ellboost", "ellboost", mode)
    parsnip::set_fit("boost_tree", mode, "ellboost", list(
      interface = "data.frame", protect = c("x", "y", "weights"),
      func = c(pkg = "ellboost", fun = "ell_boost_tree"), defaults = list()
    ))
    parsnip::set_encoding("boost_tree", mode, "ellboost", list(
      predictor_indicators = "none", compute_intercept = FALSE, remove_intercept = FALSE,
      allow_sparse_x = TRUE
    ))
    for (type in types[[mode]]) {
      parsnip::set_pred("boost_tree", mode, "ellboost", type, parsnip_prediction(type))
    }
  }
  # The usual ranges of these two suit other kinds of model.
  dials <- list(
    learn_rate = list(fun = "learn_rate", range = c(-3, -0.5)),
    sample_size = list(fun = "sample_prop", range = c(0.5, 1))
  )
  for (name in names(parsnip_arguments)) {
    dial <- c(list(pkg = "dials"), dials[[name]] %||% list(fun = name))
    parsnip::set_model_arg("boost_tree", "ellboost", name, name, dial, name == "trees")
  }
}

parsnip_prediction <- function(type) {
  arguments <- list(
    object = quote(object$fit), newdata = quote(new_data),
    offset = quote(Reduce(`+`, lapply(object$fit$offset_columns, function(name) new_data[[name]])))
  )
  if (type == "class") arguments$type <- "class"
  post <- switch(type,
    numeric = function(result, object) if (is.matrix(result)) as.data.frame(result) else result,
    prob = function(result, object) {
      as.data.frame(class_probabilities(object$fit, result, object$lvl))
    }
  )
  list(pre = NULL, post = post, func = c(fun = "predict"), args = arguments)
}

# parsnip would turn a table with any sparse vector into a matrix, and fail at a factor beside it.
#' @rawNamespace S3method(predict, "_ellboost")
predict._ellboost <- function(object, new_data, ...) { # nolint: object_name_linter.
  if (!missing(new_data) && has_sparse_vectors(new_data)) {
    used <- names(new_data) %in% object$fit$terms$variables
    if (!is_all_numeric(.subset(new_data, used))) {
      new_data[] <- lapply(new_data, function(x) if (is.vector(x)) c(x) else x)
    }
  }
  parsnip::predict.model_fit(object, new_data, ...)
}

#' @rawNamespace S3method(parsnip::multi_predict, "_ellboost")
multi_predict._ellboost <- function(object, new_data, type = NULL, # nolint: object_name_linter.
                                    trees = NULL, ...) {
  check_no_dots(...length(), ...names())
  model <- object$fit
  trees <- trees %||% model$settings$rounds
  if (length(trees) == 0L) abort_argument("trees", "one or more whole numbers", trees)
  trees <- sort(vapply(trees, check_count, 0L, "trees", USE.NAMES = FALSE))
  tables <- lapply(trees, function(count) {
    object$fit$best_round <- best_round_within(model, count)
    predict(object, new_data, type = type)
  })
  rows <- seq_len(nrow(tables[[1L]]))
  stacked <- do.call(vctrs::vec_rbind, tables)
  table <- tibble::tibble(trees = rep(trees, each = length(rows)), stacked)
  tibble::tibble(.pred = vctrs::vec_split(table, rep(rows, length(trees)))$val)
}

# The round that a fit of only so many `trees` would predict from.
best_round_within <- function(model, trees) {
  rounds <- model$settings$rounds
  patience <- model[["stop_iter"]]
  if (!isTRUE(rounds - model$best_round >= patience)) check_count(trees, "trees", most = rounds)
  if (is.null(patience)) {
    return(trees)
  }
  log <- model$log
  judged <- log$value[log$set == (names(patience) %||% log$set[1L]) & log$metric == log$metric[1L]]
  # The best round tells which way the metric improves.
  which.max(utils::head(judged, trees) * sign(judged[model$best_round] - judged[1L]))
}
