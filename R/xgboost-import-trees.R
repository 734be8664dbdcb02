# XGBoost's trees as the vectors of a forest.

# The nodes that can be reached, in our order: what `breadth_first()` gives, with their `feature`,
# `condition`, `missing_left`, `gain`, `cover`, `value` (a column each) and listed `categories`.
read_nodes <- function(trees, weights, features, leaf_size) {
  sizes <- lengths(lapply(trees, json_numbers, "left_children"))
  if (any(sizes == 0L)) abort_json("a tree has no nodes")
  field <- function(name, default = NULL) {
    arrays <- lapply(trees, json_numbers, name)
    if (!is.null(default) && all(lengths(arrays) == 0L)) {
      return(rep(default, sum(sizes)))
    }
    if (any(lengths(arrays) != sizes)) abort_json(ticked(name), " does not fit the nodes")
    unlist(arrays)
  }
  start <- rep(starts_of(sizes), sizes)
  left <- field("left_children")
  right <- field("right_children")
  splits <- which(is.na(left) | left != -1)
  children <- function(ids, name) {
    ids <- check_indices(ids[splits], name, 1L, rep(sizes, sizes)[splits] - 1L)
    replace(rep(NA_integer_, length(start)), splits, start[splits] + ids + 1L)
  }
  nodes <- breadth_first(
    starts_of(sizes) + 1L, children(left, "left_children"), children(right, "right_children")
  )
  old <- nodes$old
  is_split <- nodes$left >= 0L
  of_splits <- function(name, most, of_leaf, ...) {
    values <- check_indices(field(name, ...)[old[is_split]], name, 0L, most)
    replace(rep(of_leaf, length(old)), is_split, values)
  }
  nodes$feature <- of_splits("split_indices", features - 1L, -1L)
  nodes$missing_left <- of_splits("default_left", 1L, 0L) == 1L
  nodes$is_categorical <- of_splits("split_type", 1L, 0L, default = 0) == 1L
  nodes$condition <- engine_floats(field("split_conditions")[old])
  nodes$gain <- replace(field("loss_changes", NA_real_)[old], !is_split, 0)
  nodes$cover <- field("sum_hessian", NA_real_)[old] / leaf_size
  if (anyNA(nodes$cover)) {
    ell_warn("The XGBoost model has no covers or gains, so it has no SHAP values or importance.")
  }
  if (any(nodes$is_categorical)) nodes$categories <- read_categories(trees, sizes)[old]

  leaves <- which(!is_split)
  values <- if (leaf_size == 1L) {
    nodes$condition[leaves]
  } else {
    own <- old[leaves] - start[old[leaves]] - 1L
    read_leaf_vectors(trees, leaf_size, nodes$tree[leaves], own, right[old[leaves]])
  }
  nodes$value <- matrix(0, leaf_size, length(old))
  nodes$value[, leaves] <- values * rep(weights[nodes$tree[leaves]], each = leaf_size)
  nodes
}

# Since version 3.2, a leaf's `right` child is its place in `leaf_weights`. Before, each node's
# vector was at its `own` place in `base_weights`.
read_leaf_vectors <- function(trees, leaf_size, tree, own, right) {
  has_table <- !is.null(json_at(trees[[1L]], "leaf_weights"))
  arrays <- lapply(trees, json_numbers, if (has_table) "leaf_weights" else "base_weights")
  counts <- lengths(arrays) / leaf_size
  if (any(counts != trunc(counts))) abort_json("a vector leaf is not whole")
  place <- check_indices(if (has_table) right else own, "right_children", 0L, counts[tree] - 1L)
  matrix(unlist(arrays), leaf_size)[, starts_of(counts)[tree] + place + 1L]
}

# For each node of the file, the categories that go right.
read_categories <- function(trees, sizes) {
  unlist(recursive = FALSE, Map(trees, sizes, f = function(tree, size) {
    indices <- function(name, most) check_indices(json_numbers(tree, name), name, 0L, most)
    categories <- indices("categories", 2^24)
    nodes <- indices("categories_nodes", size - 1L)
    firsts <- indices("categories_segments", length(categories))
    counts <- indices("categories_sizes", length(categories))
    fits <- length(firsts) == length(nodes) && length(counts) == length(nodes) &&
      all(counts <= length(categories) - firsts) && sum(as.double(counts)) <= length(categories)
    if (!fits) abort_json("the lists of categories do not fit")
    lists <- Map(function(first, count) categories[first + seq_len(count)], firsts, counts)
    replace(vector("list", size), nodes + 1L, lists)
  }))
}

# `coded` is from `code_categories()`.
imported_forest <- function(nodes, coded) {
  is_numeric <- nodes$left >= 0L & coded$level_set < 0L
  if (anyNA(nodes$condition[is_numeric])) abort_json("a split has no threshold")
  threshold <- rep(NA_real_, length(is_numeric))
  threshold[is_numeric] <- double_thresholds(nodes$condition[is_numeric])
  value <- with_inner_values(nodes)
  list(
    tree_start = c(0L, cumsum(nodes$sizes)), feature = nodes$feature, left = nodes$left,
    threshold = threshold, missing_left = nodes$missing_left, level_set = coded$level_set,
    value = if (nrow(value) == 1L) value[1L, ] else value, gain = nodes$gain, cover = nodes$cover,
    level_sets = coded$level_sets
  )
}

# XGBoost's own weights for splits lack the learning rate, so each gets the mean of its leaves.
with_inner_values <- function(nodes) {
  value <- nodes$value
  splits <- which(nodes$left >= 0L)
  for (at in rev(split(splits, nodes$depth[splits]))) {
    left <- starts_of(nodes$sizes)[nodes$tree[at]] + nodes$left[at] + 1L
    share <- nodes$cover[left] / (nodes$cover[left] + nodes$cover[left + 1L])
    share <- rep(replace(share, !is.finite(share), 0.5), each = nrow(value))
    value[, at] <- share * value[, left] + (1 - share) * value[, left + 1L]
  }
  value
}
