// A table that trains without some of its rows, on the same symbols.
#pragma once

#include "data/binned_data.h"

namespace ell {

// Only the labels are copied: the rows for which `held_out` is not zero get a weight of zero.
BinnedData without_rows(const BinnedData& data, Span<const int> held_out, Context& context);

}  // namespace ell
