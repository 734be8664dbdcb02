// Which way a model may go along each feature, and which features may share a path from a root.
#pragma once

#include <vector>

#include "base/portable.h"

namespace ell {

// A bit for each of 64 sets of features that may interact.
using SetBits = std::uint64_t;

// A node's open sets are those that hold every feature on its path. A root has them all.
struct Interactions {
  const SetBits* memberships = nullptr;  // [feature][word]; null if any features may interact
  int words = 0;

  ELL_SHARED SetBits open_below(SetBits open, int feature, int word) const {
    return open & memberships[Index{feature} * words + word];
  }

  // For a node other than a root. A feature that is in no set can still follow itself.
  ELL_SHARED bool allows(int feature, const SetBits* open, int parent_feature) const {
    SetBits shared = 0;
    for (int word = 0; word < words; ++word) shared |= open_below(open[word], feature, word);
    return shared != 0 || feature == parent_feature;
  }
};

constexpr SetBits kEverySet = ~SetBits{0};

struct Constraints {
  Constraints() = default;

  // `of_features` may be empty, and so may `sets`, which hold the numbers of features.
  Constraints(const std::vector<int>& of_features, const std::vector<std::vector<int>>& sets,
              Index features);

  bool is_monotone() const { return !directions.empty(); }
  bool limits_interactions() const { return words > 0; }

  std::vector<std::int8_t> directions;  // 1, -1 or 0 for each feature; empty if none has one
  std::vector<SetBits> memberships;
  int words = 0;
};

}  // namespace ell
