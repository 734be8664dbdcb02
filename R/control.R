#' Rarer training settings
#'
#' The `control` argument of [ellboost()]. The first two settings restrain splits on unordered
#' factors and text, where a level with few rows would otherwise be fitted to its noise.
#'
#' @param level_smoothing Added to each level's sum of Hessians when the levels are ranked by
#'   their mean gradient, which draws rare levels towards the mean of their node.
#' @param level_penalty How strongly a split on levels is penalised, against a split on a number,
#'   for the freedom it has in grouping them. 0 turns the penalty off.
#' @param ... Must be empty.
#' @param sampling How the `subsample` of rows is drawn. `"uniform"` gives every row the same
#'   chance. `"gradient"` gives a row a chance in proportion to the size of its largest gradient,
#'   but at least an eighth of `subsample`, and divides its weight by that chance. This suits small
#'   shares, such as 0.1.
#' @param colsample_level,colsample_node The share of a tree's columns that is drawn for each of its
#'   levels, and the share of those that is drawn for each node.
#' @param column_weights Weights for all the draws of columns: one for each feature, in order, or
#'   some by name, when the others weigh 1. A feature of weight 0 is never used, and is not counted
#'   in the shares.
#' @param vector_leaves Whether a round grows one tree, whose leaves hold a value for each output,
#'   instead of a tree for each. For multinomial models and several outcomes, with up to 256
#'   outputs. A split's gain is the sum over the outputs, so outcomes should be on like scales;
#'   `min_child_weight` applies to the mean of the outputs' Hessians.
#' @param max_step The most that a leaf may add to the link or take from it, before the learning
#'   rate, like XGBoost's `max_delta_step`. `NULL` means the family's own cap, if it has one, and
#'   `Inf` none. It bounds the values of leaves, but has no part in the choice of splits.
#' @param monotone Directions by the names of features, as in `c(age = 1, dose = -1)`. With all else
#'   fixed, the link never falls as a feature marked 1 rises, and never rises with one marked -1;
#'   0 leaves a feature free. This holds for every output, and among all values that are not
#'   missing; the prediction for a missing one may lie anywhere. Unordered factors and text cannot
#'   have a direction, nor can a multinomial model or one with `vector_leaves`.
#' @param interactions Sets of features that may interact, as in `list(c("a", "b"), c("b", "c"))`.
#'   The features on any path from a root to a leaf all lie within one set. A feature that is in no
#'   set is used on its own, so its effect on the link is additive; `list()` makes that so for all.
#'   A node splits on those of its drawn columns that its path allows.
#' @param dropout Each earlier round's chance of being left out while a round is fitted (DART). If k
#'   are, the new trees are divided by k plus the learning rate, and those left out are multiplied
#'   by k over the same. The time of a round then grows with the rounds before it. There is no
#'   `early_stop`, and no prediction from fewer rounds.
#' @param parallel_trees How many trees a round grows for each output from the same gradients, on
#'   different samples, and averages. With `rounds = 1` and `learning_rate = 1` that is a random
#'   forest.
#' @param callbacks A function, or a list of them, to call after each round. It gets a list of the
#'   `round`, the `rounds` asked for, that round's rows of the `log`, and `model()`, which gives the
#'   model so far. If one returns `"stop"`, training ends there.
#' @param checkpoint,checkpoint_every A file that is replaced by the model so far, in one step,
#'   every so many rounds and at the end. [ell_load()] reads it. If it exists, the same call goes on
#'   from it, with its seed, to the `identical()` trees; a call with other data or settings is an
#'   error, but `rounds` may be raised.
#' @return A list of class `ell_control`.
#' @examples
#' cautious <- ell_control(level_smoothing = 50)
#' ellboost(weight ~ feed, data = chickwts, rounds = 100, control = cautious, threads = 2)
#'
#' shared <- ell_control(vector_leaves = TRUE)
#' ellboost(Species ~ ., data = iris, rounds = 100, control = shared, threads = 2)
#'
#' # A random forest
#' ellboost(
#'   mpg ~ ., data = mtcars,
#'   rounds = 1, learning_rate = 1, subsample = 0.63, threads = 2,
#'   control = ell_control(parallel_trees = 100, colsample_node = 1 / 3)
#' )
#'
#' # Heavier cars never get more miles to the gallon, and only weight and power interact
#' shaped <- ell_control(monotone = c(wt = -1), interactions = list(c("wt", "hp")))
#' ellboost(mpg ~ ., data = mtcars, rounds = 100, control = shaped, threads = 2)
#' @export
ell_control <- function(level_smoothing = 10, level_penalty = 1, ..., sampling = "uniform",
                        colsample_level = 1, colsample_node = 1, column_weights = NULL,
                        vector_leaves = FALSE, max_step = NULL, monotone = NULL,
                        interactions = NULL, dropout = 0, parallel_trees = 1, callbacks = NULL,
                        checkpoint = NULL, checkpoint_every = 100) {
  check_no_dots(...length(), ...names())
  if (!is_number(dropout) || dropout < 0 || dropout > 1) {
    abort_argument("dropout", "a number from 0 to 1", dropout)
  }
  if (is.null(checkpoint) && !missing(checkpoint_every)) {
    abort_input("`checkpoint_every` needs a `checkpoint`.")
  }
  control <- list(
    level_smoothing = check_not_negative(level_smoothing, "level_smoothing"),
    level_penalty = check_not_negative(level_penalty, "level_penalty"),
    sampling = check_choice(sampling, "sampling", c("uniform", "gradient")),
    colsample_level = check_share(colsample_level, "colsample_level"),
    colsample_node = check_share(colsample_node, "colsample_node"),
    column_weights = check_column_weights(column_weights),
    vector_leaves = check_flag(vector_leaves, "vector_leaves"),
    max_step = check_max_step(max_step),
    monotone = check_monotone(monotone),
    interactions = check_interactions(interactions),
    dropout = as.double(dropout),
    parallel_trees = check_count(parallel_trees, "parallel_trees", most = 1000000L),
    callbacks = check_callbacks(callbacks),
    checkpoint = if (!is.null(checkpoint)) check_path(checkpoint, "checkpoint"),
    checkpoint_every = if (!is.null(checkpoint)) check_count(checkpoint_every, "checkpoint_every")
  )
  class(control) <- "ell_control"
  if (nargs() > 0L) attr(control, "given") <- names(match.call())[-1L]
  control
}

control_names <- names(formals(ell_control))
