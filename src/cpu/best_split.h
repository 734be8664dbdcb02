// The best split that some bands of a histogram offer.
#pragma once

#include "cpu/kernels.h"

namespace ell::cpu {

// Whether a node with these sums has the weight for two children.
bool can_split(const VectorRule& rule, const GradientSum* totals);

// The bands start at number `first_band`. `mask` has a byte for each band of the whole histogram,
// or is empty. The split's `left` is the first target's. `next` has as many cells, which are
// fetched meanwhile.
Split best_split(const BandCells& cells, const BandCells& next, Index first_band,
                 const ColumnMask& mask, const VectorRule& rule, const GradientSum* totals,
                 const Monotony& monotony, const Kernels& kernels);

// One target's sums in the left child. `cells` starts at the band of the split's feature.
GradientSum left_sum(const BandCells& cells, int target, const Split& split);

}  // namespace ell::cpu
