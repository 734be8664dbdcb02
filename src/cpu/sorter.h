// A stable sort of pairs by their keys, on the host's threads.
#pragma once

#include "base/span.h"
#include "base/threads.h"

namespace ell::cpu {

struct Pairs {
  std::uint64_t* keys;
  std::uint32_t* values;

  Pairs operator+(Index by) const { return {keys + by, values + by}; }
};

// `spare` is working space of the same size.
void sort_pairs(Pairs pairs, Pairs spare, Index count, Team& team);

// The same within each of the consecutive runs that have these `ends`.
void sort_runs(Pairs pairs, Pairs spare, Span<const int> ends, Team& team);

}  // namespace ell::cpu
