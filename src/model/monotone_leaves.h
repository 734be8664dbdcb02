// Restores monotone constraints in a tree whose leaves were refitted after it was grown.
#pragma once

#include "model/forest.h"
#include "tree/constraints.h"

namespace ell {

// Where the leaves on the two sides of a split on a monotone feature overlap, they are held to
// either side of one value. A tree that has no such overlap is not changed.
void order_leaves(const Constraints& constraints, Forest& forest, int tree);

}  // namespace ell
