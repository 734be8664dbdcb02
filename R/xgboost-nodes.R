# The order of nodes, which both directions need.

# Puts the nodes that the `roots` reach in our order: tree by tree, breadth first. `left` and
# `right` hold the children's positions, or NA. Gives each new node's `old` position, `tree`,
# `depth` and `left` child within its tree (from 0, and -1 for a leaf), and the trees' `sizes`.
breadth_first <- function(roots, left, right) {
  levels <- list()
  is_reached <- logical(length(left))
  nodes <- roots
  tree <- seq_along(roots)
  while (length(nodes) > 0L) {
    if (any(is_reached[nodes]) || anyDuplicated(nodes) > 0L) abort_json("a node has two parents")
    if (length(levels) > most_depth) {
      ell_abort("model", paste0("A tree is deeper than ellboost's limit of ", most_depth, "."))
    }
    is_reached[nodes] <- TRUE
    levels[[length(levels) + 1L]] <- list(nodes = nodes, tree = tree)
    is_split <- !is.na(left[nodes])
    nodes <- c(rbind(left[nodes[is_split]], right[nodes[is_split]]))
    tree <- rep(tree[is_split], each = 2L)
  }
  nodes <- lapply(levels, `[[`, "nodes")
  tree <- unlist(lapply(levels, `[[`, "tree"))
  sorted <- order(tree, method = "radix")
  old <- unlist(nodes)[sorted]
  sizes <- tabulate(tree, length(roots))
  within <- replace(integer(length(left)), old, sequence(sizes) - 1L)
  list(
    old = old, tree = tree[sorted], depth = rep(seq_along(nodes) - 1L, lengths(nodes))[sorted],
    left = data.table::fcoalesce(within[left[old]], -1L), sizes = sizes
  )
}

# The position of the node before each tree's root.
starts_of <- function(sizes) cumsum(sizes) - sizes
