# A forest as the text of XGBoost's trees, which have an array for each field of their nodes.

xgboost_trees <- function(forest, model) {
  forest$categories <- listed_levels(forest, model$schema)
  forest <- swap_children(forest, attr(forest$categories, "is_swapped"))
  sizes <- diff(forest$tree_start)
  tree <- tree_of_nodes(forest)
  is_leaf <- forest$feature < 0L
  outputs <- if (has_vector_leaves(forest)) nrow(forest$value) else 1L
  if (max(abs(forest$value)) > most_float) {
    abort_input("The model's values are too large for XGBoost's 32-bit floats.")
  }
  as_statistic <- function(x) pmin(pmax(data.table::fcoalesce(x, 0), -most_float), most_float)
  fields <- list(
    default_left = as.integer(forest$missing_left),
    left_children = forest$left,
    right_children = forest$left + !is_leaf,
    parents = parents_of(forest, tree, if (outputs > 1L) -1L else .Machine$integer.max),
    split_conditions = split_conditions(forest, model),
    split_indices = pmax(forest$feature, 0L),
    split_type = as.integer(lengths(forest$categories) > 0L),
    loss_changes = as_statistic(replace(forest$gain, is_leaf, 0)),
    sum_hessian = as_statistic(forest$cover * outputs)
  )
  arrays <- list(base_weights = engine_json_arrays(forest$value, sizes * outputs))
  if (outputs > 1L) {
    leaves <- tabulate(tree[is_leaf], length(sizes))
    fields$right_children[is_leaf] <- sequence(leaves) - 1L
    arrays$leaf_weights <- engine_json_arrays(forest$value[, is_leaf], leaves * outputs)
  } else {
    fields$split_conditions[is_leaf] <- forest$value[is_leaf]
  }
  arrays <- c(
    arrays, lapply(fields, engine_json_arrays, sizes), category_arrays(forest$categories, sizes)
  )
  heads <- sprintf(
    paste0(
      '{"id":%d,"tree_param":{"num_deleted":"0","num_feature":"%d","num_nodes":"%d",',
      '"size_leaf_vector":"%d"}'
    ),
    seq_along(sizes) - 1L, length(model$schema$name), sizes, outputs
  )
  members <- rbind(as.list(paste0(',"', names(arrays), '":')), unname(arrays))
  trees <- do.call(paste0, c(list(heads), members, "}", collapse = ","))
  as_verbatim(paste0("[", trees, "]"))
}

parents_of <- function(forest, tree, of_root) {
  splits <- which(forest$feature >= 0L)
  start <- forest$tree_start[tree[splits]]
  parents <- rep(of_root, length(tree))
  left <- start + forest$left[splits] + 1L
  parents[c(left, left + 1L)] <- splits - start - 1L
  parents
}

split_conditions <- function(forest, model) {
  at <- which(forest$feature >= 0L & lengths(forest$categories) == 0L)
  feature <- forest$feature[at] + 1L
  rounded <- float_thresholds(forest$threshold[at], feature, model)
  lost <- model$schema$name[sort(unique(feature[!rounded$is_kept]))]
  if (length(lost) > 0L) {
    ell_warn(
      "XGBoost's 32-bit floats cannot keep some splits of ", listed(ticked(lost), 20L), ", so ",
      "rows near them may go the other way. Shift or rescale such columns before training."
    )
  }
  replace(double(length(forest$feature)), at, rounded$floats)
}

# For each split on labels, the codes that XGBoost must send right. A split `is_swapped` if its
# children must change places: levels that share a code may be countless, and so are never listed.
listed_levels <- function(forest, schema) {
  categories <- vector("list", length(forest$feature))
  is_swapped <- logical(length(categories))
  sets <- matrix(forest$level_sets, set_bytes)
  splits <- which(c(FALSE, is_label_type(schema$type))[forest$feature + 2L])
  for (nodes in split(splits, forest$feature[splits])) {
    j <- forest$feature[nodes[1L]] + 1L
    codes <- schema$codes[[j]]
    if (schema$type[j] == "ordered") {
      cuts <- unique(forest$threshold[nodes])
      right <- lapply(cuts, function(cut) which(codes >= cut) - 1L)
      categories[nodes] <- right[match(forest$threshold[nodes], cuts)]
      next
    }
    is_pooled <- anyDuplicated(codes) > 0L
    commonest <- which.max(tabulate(codes + 1L)) - 1L
    # The first bit stands for a missing value.
    goes_left <- function(node) rawToBits(sets[, forest$level_set[node] + 1L])[-1L] == 1
    if (is_pooled) is_swapped[nodes] <- !vapply(nodes, function(i) goes_left(i)[commonest + 1L], NA)
    own <- which(!is_pooled | codes != commonest)
    categories[nodes] <- lapply(nodes, function(node) {
      own[goes_left(node)[codes[own] + 1L] == is_swapped[node]] - 1L
    })
  }
  # XGBoost refuses an empty list, so one that parts only missing values gets a code of no level.
  empty <- splits[lengths(categories[splits]) == 0L]
  categories[empty] <- lengths(schema$codes)[forest$feature[empty] + 1L]
  structure(categories, is_swapped = is_swapped)
}

swap_children <- function(forest, is_swapped) {
  if (!any(is_swapped)) {
    return(forest)
  }
  sizes <- diff(forest$tree_start)
  left <- replace(forest$left, forest$feature < 0L, NA) + rep(starts_of(sizes), sizes) + 1L
  order <- breadth_first(starts_of(sizes) + 1L, left + is_swapped, left + !is_swapped)
  forest$missing_left <- xor(forest$missing_left, is_swapped)
  forest <- pick_nodes(forest, order$old)
  forest$categories <- forest$categories[order$old]
  forest$left <- order$left
  forest
}

category_arrays <- function(categories, sizes) {
  at <- which(lengths(categories) > 0L)
  counts <- lengths(categories[at])
  tree <- rep(seq_along(sizes), sizes)[at]
  splits <- tabulate(tree, length(sizes))
  listed_through <- c(0L, cumsum(counts))[cumsum(splits) + 1L]
  totals <- diff(c(0L, listed_through))
  list(
    categories = engine_json_arrays(as.integer(unlist(categories[at])), totals),
    categories_nodes = engine_json_arrays(at - starts_of(sizes)[tree] - 1L, splits),
    categories_segments = engine_json_arrays(starts_of(counts) - starts_of(totals)[tree], splits),
    categories_sizes = engine_json_arrays(counts, splits)
  )
}
