// Which rows and columns a tree sees. The trees of a round share their rows and their columns.
#pragma once

#include <array>
#include <vector>

#include "base/fixed_point.h"
#include "base/hash.h"

namespace ell {

struct SamplingSettings {
  Key seed = 0;
  double rows = 1;
  bool by_gradient = false;
  // Each is a share of the one before.
  double columns_by_tree = 1;
  double columns_by_level = 1;
  double columns_by_node = 1;
  std::vector<double> column_weights;  // empty if they are equal
  Index first_row = 0;                 // of this rank, among all ranks' rows

  bool samples_rows() const { return rows < 1; }
  bool samples_within_tree() const { return columns_by_level < 1 || columns_by_node < 1; }
};

// How many weighted rows have each `size_slot()`.
using SizeCounts = std::array<Index, kExponentSlots>;

// The exponent of a row's largest gradient. Its outputs lie `stride` apart.
ELL_SHARED int size_slot(const Gradient* gradients, Index stride, int outputs) {
  int slot = 0;
  for (int k = 0; k < outputs; ++k) slot = greater(slot, exponent_slot(gradients[k * stride].g));
  return slot;
}

// A row that is left out gets a gradient and a Hessian of zero, as if it had no weight. By
// gradient, its chance follows its size, and its gradients are divided by that to leave no bias.
class RowSampler {
 public:
  RowSampler() = default;

  // `sizes` matter only by gradient.
  RowSampler(const SamplingSettings& settings, int round, const SizeCounts& sizes);

  ELL_SHARED bool draws(Index row, double chance) const {
    return draw(key_, first_row_ + row) < chance;
  }

  // `row` counts among all this rank's rows.
  ELL_SHARED void apply(Index row, Gradient* gradients, Index stride, int outputs) const {
    const double chance = rate_ > 0 ? chance_of(size_slot(gradients, stride, outputs)) : least_;
    const bool kept = draws(row, chance);
    const float factor = rate_ > 0 ? static_cast<float>(1 / chance) : 1;
    for (int k = 0; k < outputs; ++k) {
      Gradient& mine = gradients[k * stride];
      mine = kept ? Gradient{mine.g * factor, mine.h * factor} : Gradient{0, 0};
    }
  }

 private:
  ELL_SHARED double chance_of(int slot) const {
    return lesser(greater(rate_ * power_of_two(slot), least_), 1.0);
  }

  Key key_;
  Index first_row_;
  double least_;
  double rate_;  // zero if all rows have the least chance
};

// A bit for each feature, so a byte for each band of a histogram.
using ColumnMask = std::vector<std::uint8_t>;

class ColumnSampler {
 public:
  ColumnSampler(const SamplingSettings& settings, Index features);

  // The same for every tree, and at least one.
  Index columns_a_tree() const { return columns_a_tree_; }

  void start_round(int round);

  // The round's features, in order. Only they need histograms.
  const std::vector<int>& columns() const { return columns_; }
  ColumnMask mask() const { return mask_of(columns_); }

  // Those of them that one node may split on. `output` is 0 for a tree with vector leaves.
  ColumnMask mask(int output, int depth, Key path) const;

 private:
  std::vector<int> choose(const std::vector<int>& from, Index count, Key key) const;
  ColumnMask mask_of(const std::vector<int>& columns) const;

  const SamplingSettings& settings_;
  Index features_;
  std::vector<int> eligible_;
  Index columns_a_tree_;
  Key key_ = 0;
  std::vector<int> columns_;
};

}  // namespace ell
