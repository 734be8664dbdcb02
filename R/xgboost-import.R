#' Read a model of XGBoost
#'
#' Reads a model that XGBoost saved as JSON, to predict from, explain and save like any other. Every
#' row reaches the leaves that it reaches in XGBoost: each threshold is moved to where values begin
#' to round to it as 32-bit floats. The model has no bins, so it cannot be trained further or serve
#' as a `ref`.
#'
#' Boosted trees are read with dropout, parallel trees, vector leaves and categorical splits. The
#' file's `best_iteration` becomes `best_round`. Classes are named by XGBoost's numbers, from 0, and
#' `"multi:softmax"` gives probabilities unless `type = "class"`. An objective that shares only its
#' link with our families gives a `"custom"` one. Linear models, several expectiles and
#' objectives with other links are refused. Several quantiles are sorted, as in recent versions of
#' XGBoost; `type = "link"` gives them as they are.
#'
#' @section New data:
#' Columns are matched by name if the file has names, and otherwise by position. A categorical
#' feature takes factors or text if its labels are in the file or in `levels`. Labels that are
#' integers can be given as numbers, which are then labels and not codes. Without labels, it takes
#' XGBoost's codes, from 0. The model may tell at most 255 groups of its levels apart.
#'
#' The file has no units, so dates, times and durations are refused: give the numbers that XGBoost
#' was given. Nor does it hold a `missing` value such as -999, which must become `NA`, or a
#' `base_margin`, which takes the place of the model's `intercept` in the link.
#'
#' **An entry that is absent from a sparse matrix is missing**, as in XGBoost, and not zero as for
#' ellboost's own models. The columns that the trees use are made dense for that, so give a very
#' large matrix through [ell_batches()].
#'
#' @param path The name of the file.
#' @param ... Must be empty.
#' @param levels A list, named by feature, of the labels of the codes 0, 1, and so on. XGBoost's R
#'   package stores none: give `lapply(Filter(is.factor, training_data), levels)`.
#' @return A model of class `ellboost`.
#' @seealso [ell_to_xgboost()]
#' @examplesIf requireNamespace("jsonlite", quietly = TRUE)
#' path <- tempfile(fileext = ".json")
#' ell_to_xgboost(ellboost(mpg ~ wt + hp, data = mtcars, rounds = 10, threads = 2), path)
#' fit <- ell_from_xgboost(path)
#' fit
#' predict(fit, head(mtcars), threads = 2)
#' unlink(path)
#' @export
ell_from_xgboost <- function(path, ..., levels = NULL) {
  check_no_dots(...length(), ...names())
  require_package("jsonlite", "`ell_from_xgboost()`")
  path <- check_path(path)
  json <- read_json(path)
  learner <- json_at(json, "learner") %||% json_at(json, "Model", "learner")
  booster <- find_booster(learner, path)
  sizes <- json_at(learner, "learner_model_param")
  outputs <- max(json_count(sizes, "num_class"), json_count(sizes, "num_target", 1L), 1L)
  terms <- imported_terms(learner, json_count(sizes, "num_feature", least = 1L, most = 2^24))
  layout <- arrange_trees(booster, json_at(learner, "attributes"), outputs)
  nodes <- read_nodes(layout$trees, layout$weights, length(terms$labels), layout$leaf_size)
  family <- family_of_objective(json_at(learner, "objective"), outputs)
  coded <- code_categories(nodes, terms$labels, learner, booster, levels)
  forest <- imported_forest(nodes, coded)
  terms$outcome <- paste0("XGBoost's label (", json_at(learner, "objective", "name"), ")")
  terms$xgboost <- list(
    numbered = coded$numbered,
    used = which(tabulate(forest$feature + 1L, length(terms$labels)) > 0L)
  )

  has_classes <- !is.null(family$classes)
  classes <- if (has_classes) as.character(seq_len(max(outputs, 2L)) - 1L)
  has_outcomes <- outputs > 1L && family$name %in% c("gaussian", "multilabel")
  outcome <- list(
    type = if (has_classes) "factor" else "number",
    columns = if (has_outcomes) paste0("output", seq_len(outputs))
  )
  binned <- list(
    schema = coded$schema, terms = terms, cuts = cuts_of_forest(forest, coded$schema),
    outcome = outcome, rows = NA_real_
  )
  intercept <- intercept_of_score(json_parameter(sizes, "base_score"), family$link, outputs)
  settings <- list(
    rounds = layout$rounds, learning_rate = NA_real_, max_depth = max(nodes$depth),
    vector_leaves = layout$leaf_size > 1L, parallel_trees = layout$parallel
  )
  validate_model(new_model(
    binned, list(intercept = intercept, forest = forest), family, classes, settings,
    seed = NULL, best_round = best_round_of(learner, layout), log = NULL
  ))
}

is_imported <- function(model) !is.null(model$terms[["xgboost"]])

refuse_imported <- function(model, what) {
  if (is_imported(model)) {
    abort_input("A model from XGBoost cannot ", what, ": its file has no bins or settings.")
  }
}

lacks_covers <- function(model) is_imported(model) && anyNA(model$forest$cover)

require_covers <- function(model, what) {
  if (lacks_covers(model)) {
    ell_abort("model", paste0("XGBoost's file had no covers or gains, which ", what, " needs."))
  }
}

# The part that holds the trees. Dropout's weights have been kept in two places.
find_booster <- function(learner, path) {
  booster <- json_at(learner, "gradient_booster")
  if (identical(json_at(booster, "name"), "gblinear")) {
    ell_abort("model", paste0(
      "The file ", quoted(path), " holds a linear model (\"gblinear\"), which has no trees. ",
      "Use `coef()` on it in XGBoost."
    ))
  }
  model <- json_at(booster, "model") %||% json_at(booster, "gbtree", "model")
  if (!is.list(json_at(model, "trees"))) {
    ell_abort("model", paste0(
      "The file ", quoted(path), " is not a model of XGBoost. Write it with `xgb.save()` or ",
      "`save_model()`: a dump of the trees or of the configuration is not enough."
    ))
  }
  model$weight_drop <- model[["weight_drop"]] %||% booster[["weight_drop"]]
  model
}

imported_terms <- function(learner, features) {
  names <- json_strings(learner, "feature_names")
  if (length(names) == 0L) {
    new_terms(sprintf("V%d", seq_len(features)), by_position = TRUE)
  } else if (length(names) == features) {
    new_terms(names)
  } else {
    abort_json("`feature_names` does not have a name for each feature")
  }
}

# The `trees` and their `weights` in our order, in which the outputs take turns.
arrange_trees <- function(booster, attributes, outputs) {
  trees <- booster[["trees"]]
  count <- length(trees)
  if (count == 0L) ell_abort("model", "The XGBoost model has no trees.")
  ids <- unlist(lapply(trees, json_numbers, "id"))
  if (!identical(sort(ids), seq_len(count) - 1)) abort_json("the trees are not numbered in full")
  leaf_size <- unique(vapply(trees, function(tree) {
    max(json_count(json_at(tree, "tree_param"), "size_leaf_vector", 1L), 1L)
  }, 0L))
  if (length(leaf_size) > 1L || !leaf_size %in% c(1L, outputs)) {
    ell_abort("model", "XGBoost's leaves must all have one value, or all one for each output.")
  }
  groups <- outputs %/% leaf_size
  group <- check_indices(json_numbers(booster, "tree_info"), "tree_info", 0L, groups - 1L)
  is_even <- groups <= count && length(group) == count &&
    all(tabulate(group + 1L, groups) == count / groups)
  if (!is_even) abort_json("`tree_info` does not give each output as many trees")
  weights <- json_numbers(booster, "weight_drop")
  if (length(weights) == 0L) weights <- rep(1, count)
  if (length(weights) != count) abort_json("`weight_drop` does not fit the trees")
  turns <- order(data.table::rowid(group), group)
  ends <- round_ends(booster, attributes, count, groups)
  sizes <- unique(diff(c(0L, ends)))
  parallel <- if (length(sizes) == 1L) sizes else 1L
  list(
    trees = trees[order(ids)][turns], weights = weights[turns], leaf_size = leaf_size,
    parallel = parallel, rounds = count %/% groups %/% parallel, ends = ends %/% parallel
  )
}

# How many trees each output has after each of XGBoost's rounds.
round_ends <- function(booster, attributes, count, groups) {
  ends <- json_numbers(booster, "iteration_indptr")[-1L] / groups
  each <- count %/% groups
  if (length(ends) == 0L) {
    # Before version 1.6, only early stopping left a trace of parallel trees.
    implied <- json_count(attributes, "best_ntree_limit", 1L) /
      (json_count(attributes, "best_iteration", 0L) + 1)
    parallel <- json_count(
      json_at(booster, "gbtree_model_param"), "num_parallel_tree", ceiling(implied), least = 1L
    )
    ends <- seq_len(each %/% parallel) * parallel
  }
  ends <- check_indices(ends, "iteration_indptr", 1L, each)
  if (!each %in% ends || is.unsorted(ends, strictly = TRUE)) {
    abort_json("the rounds do not add up to the trees")
  }
  ends
}

best_round_of <- function(learner, layout) {
  last <- length(layout$ends) - 1L
  layout$ends[min(json_count(json_at(learner, "attributes"), "best_iteration", last), last) + 1L]
}

# The thresholds stand in for the cuts, which the file lacks.
cuts_of_forest <- function(forest, schema) {
  cuts <- rep(list(double()), length(schema$name))
  at <- which(is.finite(forest$threshold))
  used <- split(forest$threshold[at], forest$feature[at])
  cuts[as.integer(names(used)) + 1L] <- lapply(used, function(x) sort(unique(x)))
  is_factor <- schema$type == "factor"
  cuts[is_factor] <- lapply(schema$codes[is_factor], code_cuts)
  cuts
}
