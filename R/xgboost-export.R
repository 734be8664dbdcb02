#' Write a model for XGBoost
#'
#' Writes the trees up to a model's `best_round` in XGBoost's JSON format, for XGBoost and the
#' runtimes that read its models. They then predict as [predict.ellboost()] does, to the precision
#' of 32-bit floats. If writing fails, an earlier file at `path` stays as it was.
#'
#' @section What XGBoost must be given:
#' * The features, in the order of the file's `feature_names`. XGBoost computes no terms: for
#'   `log(x)` it needs the logarithm. A warning names such terms. Python's `DMatrix` refuses
#'   names that have brackets or `<`, but `inplace_predict()` takes them.
#' * Factors and text, ordered or not, as categories with the codes that this function returns. In
#'   R, give a matrix of the codes, or `xgb.DMatrix()` of a data frame whose factors have just those
#'   levels, in that order; XGBoost refuses the bare data frame. The file holds the labels too, so
#'   XGBoost 3.1 and later recode a Python data frame by themselves. Make an unseen level a missing
#'   value.
#' * Dates in days and date-times in seconds since 1970, and durations in their training units.
#' * Any offset as `base_margin`. A warning says so.
#' * Zeros as entries: XGBoost takes an entry that is absent from a sparse matrix as missing.
#'
#' @section What differs:
#' XGBoost rounds each value to about seven digits before it compares. A warning names the columns
#' whose splits need more, such as date-times and dates written as 20180131.
#'
#' The intercept is added to the leaves of the first trees, so that `base_margin` does not replace
#' it. Expectiles and losses from [ell_loss()] get an objective with the same link. The outputs of
#' several quantiles or expectiles may need sorting, and a warning says so. Outputs are in the order
#' of `fit$classes` or `fit$outcomes`. A Cox model's baseline is left out. Vector leaves need
#' XGBoost 3.2 or later. A model from [ell_from_xgboost()] needs labels for all its categories, and
#' they are written as text.
#'
#' @param fit A model from [ellboost()].
#' @param path The name of the file. XGBoost expects it to end in `.json`.
#' @return Invisibly, a data.table with the `feature`, `level` and `code` of each level of a factor.
#' @seealso [ell_from_xgboost()], [ell_save()]
#' @examplesIf requireNamespace("jsonlite", quietly = TRUE)
#' fit <- ellboost(breaks ~ ., data = warpbreaks, family = "poisson", rounds = 10, threads = 2)
#' path <- tempfile(fileext = ".json")
#' codes <- ell_to_xgboost(fit, path)
#' codes
#' unlink(path)
#' @export
ell_to_xgboost <- function(fit, path) {
  require_package("jsonlite", "`ell_to_xgboost()`")
  model <- validate_model(check_made_by(fit, "fit", "ellboost"))
  path <- check_path(path)
  if (endsWith(path, ".ubj")) {
    abort_input("`path` cannot end in \".ubj\": XGBoost would take the JSON for its binary format.")
  }
  unlabelled <- numbered_names(model, are_codes = TRUE)
  if (length(unlabelled) > 0L) {
    abort_input(
      "The model has no labels for ", listed(ticked(unlabelled)), ", so the file would give the ",
      "categories other codes. Give `levels` to `ell_from_xgboost()`, or use the original file."
    )
  }
  model <- first_rounds(model, model$best_round)
  schema <- model$schema
  outputs <- length(model$intercept)
  is_multinomial <- model$family == "multinomial"
  neutral <- c(identity = 0, sorted = 0, softmax = 0, log = 1, logit = 0.5)[[family_of(model)$link]]
  warn_what_xgboost_lacks(model)
  write_json(path = path, list(
    learner = list(
      attributes = structure(list(), names = character()),
      feature_names = json_names(if (model$terms$by_position) character() else schema$name),
      feature_types = I(ifelse(is_label_type(schema$type), "c", "float")),
      gradient_booster = list(model = xgboost_booster(model), name = "gbtree"),
      learner_model_param = lapply(FUN = as_parameter, list(
        base_score = neutral, boost_from_average = 0, num_class = is_multinomial * outputs,
        num_feature = length(schema$name), num_target = if (is_multinomial) 1 else outputs
      )),
      objective = xgboost_objective(model)
    ),
    version = c(3L, 2L, 0L)
  ))
  counts <- lengths(schema$levels)
  invisible(data.table::data.table(
    feature = rep(schema$name, counts), level = as.character(unlist(schema$levels)),
    code = sequence(counts) - 1L
  ))
}

warn_what_xgboost_lacks <- function(model) {
  terms <- model$terms
  computed <- terms$labels[lengths(terms$calls) > 0L]
  if (length(computed) > 0L) {
    ell_warn("XGBoost computes no terms: give it the values of ", listed(ticked(computed)), ".")
  }
  if (has_offset(terms)) {
    ell_warn(
      "The file cannot hold the offset (", format_offset(terms), "): give it to XGBoost as ",
      "`base_margin`."
    )
  }
  if (family_of(model)$link == "sorted" && length(model$intercept) > 1L) {
    ell_warn("XGBoost may let the levels cross: sort each row of its predictions.")
  }
}

xgboost_booster <- function(model) {
  rounds <- model$settings$rounds
  groups <- if (has_vector_leaves(model$forest)) 1L else length(model$intercept)
  parallel <- trees_a_round(model) %/% groups
  forest <- with_intercept(model$forest, model$intercept, groups)
  # In XGBoost, the parallel trees of one output are next to each other.
  trees <- c(aperm(array(seq_len(count_trees(forest)), c(groups, parallel, rounds)), c(2L, 1L, 3L)))
  if (is.unsorted(trees)) forest <- pick_trees(forest, trees)
  list(
    cats = xgboost_categories(model$schema),
    gbtree_model_param = list(
      num_parallel_tree = as_parameter(parallel), num_trees = as_parameter(length(trees))
    ),
    iteration_indptr = as.integer(seq.int(0L, rounds) * groups * parallel),
    tree_info = I(as.integer((trees - 1L) %% groups)),
    trees = xgboost_trees(forest, model)
  )
}

# A leaf keeps the intercept better than `base_score`, which is a float on the response's scale.
with_intercept <- function(forest, intercept, groups) {
  sizes <- diff(forest$tree_start)[seq_len(groups)]
  shift <- rep(intercept, sizes) # which repeats the whole of it for one tree with vector leaves
  first <- seq_along(shift)
  forest$value[first] <- forest$value[first] + shift
  forest
}

# The labels, with which XGBoost recodes a data frame. Their bytes have had two names.
xgboost_categories <- function(schema) {
  labels <- if (any(lengths(schema$levels) > 0L)) lapply(schema$levels, as.character)
  columns <- lapply(labels, function(levels) {
    bytes <- lapply(levels, charToRaw)
    unsigned <- as.integer(unlist(bytes))
    list(
      offsets = I(c(if (length(levels) > 0L) 0L, cumsum(lengths(bytes)))),
      utf8_bytes = I(unsigned), values = I(unsigned - 256L * (unsigned > 127L))
    )
  })
  list(
    enc = columns,
    feature_segments = I(c(if (length(labels) > 0L) 0L, cumsum(lengths(labels)))),
    sorted_idx = I(as.integer(unlist(lapply(labels, byte_order))) - 1L)
  )
}
