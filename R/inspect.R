#' The trees of a model, as a table
#'
#' @param model A model from [ellboost()].
#' @return A data.table with a row for each node, breadth first within each tree:
#'   * `tree`, `round`, `output`, `node`: counted from 1. `output` is the position of the class in a
#'     multinomial model or of one of several outcomes, `NA` with vector leaves, and otherwise 1.
#'   * `depth`: 0 at the root.
#'   * `feature`: the name of the feature that is split. This and the next six are `NA` or `NULL` in
#'     a leaf.
#'   * `threshold`: numbers below it go left. Dates are in days and date-times in seconds since
#'     1970, and durations in their training units. `-Inf` parts missing values from all others.
#'     For `integer64` beyond 2^53 it is rounded up to a double, so close thresholds can look alike.
#'   * `levels`: for a factor, ordered or not, the labels that go left.
#'   * `missing`: `"left"` or `"right"`, the way that missing values go.
#'   * `left`, `right`: the children's `node`.
#'   * `gain`: of the split, on the scale of `min_gain`.
#'   * `cover`: the sum of the Hessians of the node's training rows; with vector leaves, its mean
#'     over the outputs.
#'   * `value`: what the node adds to the link if it is a leaf, the learning rate included. With
#'     vector leaves this is a list, of a named vector for each node.
#' @examples
#' fit <- ellboost(breaks ~ ., data = warpbreaks, rounds = 2, max_depth = 2, threads = 2)
#' ell_trees(fit)
#' @export
ell_trees <- function(model) {
  model <- validate_model(check_made_by(model, "model", "ellboost"))
  node_table(model, seq_len(count_trees(model$forest)))
}

node_table <- function(model, trees) {
  forest <- pick_trees(model$forest, trees)
  is_vector <- has_vector_leaves(forest)
  tree <- trees[tree_of_nodes(forest)]
  in_splits <- function(x) replace(x, forest$feature < 0L, NA)
  feature <- in_splits(forest$feature + 1L)
  left <- in_splits(forest$left + 1L)
  is_label <- is_label_type(model$schema$type)[feature] %in% TRUE
  data.table::data.table(
    tree = tree,
    round = (tree - 1L) %/% trees_a_round(model) + 1L,
    output = if (is_vector) NA_integer_ else output_of_tree(tree, model),
    node = sequence(diff(forest$tree_start)),
    depth = node_depths(forest),
    feature = model$schema$name[feature],
    threshold = replace(as_column_values(forest$threshold, model$schema, feature), is_label, NA),
    levels = left_levels(forest, model$schema, which(is_label)),
    missing = in_splits(c("right", "left")[forest$missing_left + 1L]),
    left = left,
    right = left + 1L,
    gain = in_splits(forest$gain),
    cover = forest$cover,
    value = if (is_vector) leaf_vectors(forest$value, output_names(model)) else forest$value
  )
}

tree_of_nodes <- function(forest) rep(seq_len(count_trees(forest)), diff(forest$tree_start))

output_of_tree <- function(tree, model) (tree - 1L) %% length(model$intercept) + 1L

leaf_vectors <- function(values, names) {
  rownames(values) <- names
  lapply(seq_len(ncol(values)), function(node) values[, node])
}

# All the trees are walked together.
node_depths <- function(forest) {
  tree_start <- forest$tree_start
  left <- replace(forest$left + 1L, forest$feature < 0L, NA) + tree_start[tree_of_nodes(forest)]
  depths <- rep(NA_integer_, length(left))
  nodes <- tree_start[-length(tree_start)] + 1L
  depth <- 0L
  while (length(nodes) > 0L) {
    depths[nodes] <- depth
    children <- c(left[nodes], left[nodes] + 1L)
    children <- children[which(children >= 1L & children <= length(left))]
    nodes <- children[is.na(depths[children])]
    depth <- depth + 1L
  }
  depths
}

left_levels <- function(forest, schema, nodes) {
  levels <- vector("list", length(forest$feature))
  levels[nodes] <- lapply(nodes, function(node) {
    feature <- forest$feature[node] + 1L
    codes <- schema$codes[[feature]]
    set <- forest$level_set[node]
    goes_left <- if (set < 0L) {
      codes < forest$threshold[node]
    } else {
      # The first bit stands for a missing value.
      as.logical(rawToBits(forest$level_sets[set * set_bytes + seq_len(set_bytes)]))[codes + 2L]
    }
    schema$levels[[feature]][goes_left]
  })
  levels
}

#' The cuts between bins
#'
#' Trees can split a feature only at its cuts. They lie at weighted quantiles, or between all the
#' values of a feature that has few.
#'
#' @param x A model, or the result of [ell_data()].
#' @return A data.table with a row for each cut, in increasing order within each `feature`. Values
#'   below `cut` lie in earlier bins; the units are those of `threshold` in [ell_trees()]. For an
#'   ordered factor, `level` is the first level of the next bin and `cut` is its position.
#'   Unordered factors, text and constant columns have no cuts.
#' @examples
#' ell_cuts(ell_data(mpg ~ cyl + wt, data = mtcars, max_bin = 5, threads = 2))
#' @export
ell_cuts <- function(x) {
  x <- check_model_or_binned(x, "x")
  schema <- x$schema
  cuts <- x$cuts
  cuts[schema$type == "factor"] <- list(double())
  is_ordered <- schema$type == "ordered"
  levels <- vector("list", length(cuts))
  for (j in which(is_ordered)) {
    cuts[[j]] <- which(diff(schema$codes[[j]]) > 0L) + 1
    levels[[j]] <- schema$levels[[j]][cuts[[j]]]
  }
  feature <- rep(seq_along(cuts), lengths(cuts))
  data.table::data.table(
    feature = schema$name[feature],
    cut = as_column_values(unlist(cuts), schema, feature),
    level = replace(rep(NA_character_, length(feature)), is_ordered[feature], unlist(levels))
  )
}
