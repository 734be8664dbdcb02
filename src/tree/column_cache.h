// Chooses which columns a card keeps, of pages that it cannot keep whole: those that recent batches
// have split on most often. A column enters when a batch needs it anyway, so entering is free.
#pragma once

#include <vector>

#include "base/portable.h"

namespace ell {

struct ColumnPlan {
  // For each column that is needed, its slot in the cache, or else the complement of its rank in
  // `passing`.
  std::vector<int> places;
  std::vector<std::uint32_t> passing;  // a bit for each column that is fetched for this batch only
  std::vector<int> entering;           // columns that are fetched into their slots
};

class ColumnCache {
 public:
  ColumnCache(Index columns, Index slots);

  ColumnPlan plan(const std::vector<int>& wanted);

 private:
  std::vector<int> held_;  // each slot's column, or a negative number
  std::vector<double> uses_;
};

}  // namespace ell
