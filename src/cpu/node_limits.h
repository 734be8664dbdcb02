// What the constraints leave to each node of a grove: bounds on its step, and features to split on.
#pragma once

#include <vector>

#include "cpu/sampled_table.h"

namespace ell::cpu {

class NodeLimits {
 public:
  NodeLimits(const Constraints& constraints, const SampledTable& table)
      : constraints_(constraints),
        interactions_{constraints.memberships.data(), constraints.words},
        table_(table) {}

  // The table's round must have been started.
  void plant(int roots);

  // For nodes[id], which has just been split. `values` has one for each node.
  void hand_down(const SplitRule& rule, int id, Tree& nodes, std::vector<double>& values);

  Monotony monotony(int id) const {
    return constraints_.is_monotone() ? Monotony{directions_.data(), bounds_[id]} : Monotony{};
  }

  // Takes the features that the node's path rules out from a mask in the table's numbers.
  void narrow_mask(int id, ColumnMask& mask) const;

 private:
  template <class Visit>
  void for_each_feature(Visit visit) const;

  const Constraints& constraints_;
  Interactions interactions_;
  const SampledTable& table_;
  std::vector<std::int8_t> directions_;  // in the table's numbers, to the end of the last band
  std::vector<Bounds> bounds_;
  std::vector<SetBits> open_sets_;  // [node][word]
  std::vector<int> parent_features_;
};

}  // namespace ell::cpu
