// Some columns of a sparse batch as small dense tiles, at a cost in proportion to their entries.
#pragma once

#include <functional>
#include <vector>

#include "data/column.h"
#include "memory/context.h"

namespace ell::cpu {

// Gets rows [first, first + rows), with their columns `stride` apart.
using TileVisitor = std::function<void(Index first, int rows, const double* tile, Index stride)>;

// Visits each row once, on any thread. `steps_a_row` is the visitor's rough cost.
void visit_sparse_tiles(const Batch& batch, const std::vector<int>& features, Index steps_a_row,
                        const TileVisitor& visit, Context& context);

}  // namespace ell::cpu
