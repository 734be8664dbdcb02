#include "tree/constraints.h"

namespace ell {

Constraints::Constraints(const std::vector<int>& of_features,
                         const std::vector<std::vector<int>>& sets, Index features)
    : directions(of_features.begin(), of_features.end()) {
  constexpr int kBits = 8 * sizeof(SetBits);
  words = static_cast<int>(divide_up(std::ssize(sets), kBits));
  memberships.resize(features * words);
  for (size_t set = 0; set < sets.size(); ++set) {
    for (const Index feature : sets[set]) {
      memberships.at(feature * words + set / kBits) |= SetBits{1} << set % kBits;
    }
  }
}

}  // namespace ell
