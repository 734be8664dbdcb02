// Walks small trees by the pages' columns: each split is put to a vector of rows at once. That asks
// many more questions than a walk by rows, but each costs a fraction of a cycle.
#pragma once

#include "cpu/kernels.h"
#include "score/scores.h"

namespace ell::cpu {

// As `walk_rows()`, for dense symbols of up to a byte. Does nothing, and gives false, if the trees
// split on levels or are too large for this to pay.
bool walk_columns(const WalkView& walk, const Visitors& visitors, Index stride, double* margins,
                  int* leaves, const Kernels& kernels, Team& team);

}  // namespace ell::cpu
