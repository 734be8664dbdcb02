// Best-first growth, level by level.
//
// The textbook splits one leaf at a time, always the one that gains most. Nodes that are found
// later can only push a known split further back in that order. So a split that is not among the
// first few of what is known need never be made, and all the others can be tried at once.
#pragma once

#include <vector>

#include "base/span.h"
#include "tree/node.h"

namespace ell {

// Whether each node is among the first `max_leaves - 1` splits of its tree. The first `roots` nodes
// are the trees' roots. A node whose split is known but not made has a `left` of zero.
std::vector<bool> first_splits(Span<const Node> nodes, int roots, int max_leaves);

// Turns into leaves those of the nodes just `found` whose splits are not among the first.
// Returns whether there were any.
bool drop_late_splits(Span<Node> nodes, int roots, int max_leaves, Span<const int> found);

// Turns all other splits into leaves. Returns, for each node, the one whose value its rows get.
std::vector<int> prune(Span<Node> nodes, int roots, int max_leaves);

}  // namespace ell
