// A batch as tiles of a forest's symbols. Sparse columns cost in proportion to their entries.
#pragma once

#include <functional>
#include <vector>

#include "data/column.h"
#include "memory/context.h"
#include "model/symbol_forest.h"

namespace ell::cpu {

// Gets rows [first, first + rows), with their columns `stride` apart. Each column can be read up to
// a multiple of kCrownRows.
using TileVisitor =
    std::function<void(Index first, int rows, const std::uint8_t* tile, Index stride)>;

// Visits each row once, on any thread. `steps_a_row` is the visitor's rough cost.
void visit_symbol_tiles(const Batch& batch, const std::vector<SymbolColumn>& columns,
                        Index steps_a_row, const TileVisitor& visit, Context& context);

}  // namespace ell::cpu
