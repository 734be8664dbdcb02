#include "tree/column_cache.h"

#include <algorithm>

#include "base/maths.h"

namespace ell {

ColumnCache::ColumnCache(Index columns, Index slots) : held_(slots, -1), uses_(columns, 0) {}

ColumnPlan ColumnCache::plan(const std::vector<int>& wanted) {
  constexpr double kMemory = 0.98;  // of a use, from one batch to the next
  const auto columns = static_cast<int>(uses_.size());
  std::vector<bool> needed(columns);
  for (const int j : wanted) needed[j] = true;
  for (int j = 0; j < columns; ++j) uses_[j] = uses_[j] * kMemory + (needed[j] ? 1 : 0);
  const auto worth = [&](int column) {
    return column < 0 ? 0 : needed[column] ? kInfinity : uses_[column];
  };

  ColumnPlan plan{
      std::vector<int>(columns), std::vector<std::uint32_t>(divide_up(columns, 32)), {}};
  int passing = 0;
  for (int j = 0; j < columns; ++j) {
    if (!needed[j]) continue;
    auto slot = std::ranges::find(held_, j);
    if (slot == held_.end()) {
      slot = std::ranges::min_element(held_, [&](int a, int b) { return worth(a) < worth(b); });
      if (slot == held_.end() || worth(*slot) >= uses_[j]) {
        plan.passing[j / 32] |= 1U << j % 32;
        plan.places[j] = ~passing++;
        continue;
      }
      *slot = j;
      plan.entering.push_back(j);
    }
    plan.places[j] = static_cast<int>(slot - held_.begin());
  }
  return plan;
}

}  // namespace ell
