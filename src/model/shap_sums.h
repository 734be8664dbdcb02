// SHAP values while they are summed. Each edge's part is rounded to a whole number, so that trees
// can be taken in any order, or all at once, and give the same bits.
#pragma once

#include "base/portable.h"

namespace ell {

// No edge's part exceeds its tree's largest leaf, which the scale keeps below 2^kShapBits.
constexpr int kShapBits = 50;

// A power of two, as two factors because it may be beyond a double.
struct ShapScale {
  double first = 1;
  double second = 1;

  ELL_SHARED double operator()(double value) const { return value * first * second; }
  ELL_SHARED ShapScale inverse() const { return {1 / first, 1 / second}; }
};

// A part is summed from here, where doubles are one apart.
constexpr double kShapOrigin = 0x1.8p52;

// Unsigned, because a sum may wrap on its way.
using ShapSum = unsigned long long;

// Of two different columns, in a triangle.
ELL_SHARED Index pair_index(Index a, Index b) {
  const Index high = greater(a, b);
  return high * (high - 1) / 2 + lesser(a, b);
}

// The sums of one output for some rows: by the forest's columns or their pairs, and then by row.
struct ShapSums {
  ShapSum* effects;
  ShapSum* pairs;  // twice the interactions; null unless they are wanted
  Index stride;

  ELL_SHARED static Index count_a_row(Index columns, bool with_pairs) {
    return columns + (with_pairs ? pair_index(columns, 0) : 0);
  }

  // On one array that has room for both.
  ELL_SHARED static ShapSums at(ShapSum* sums, Index columns, bool with_pairs, Index stride) {
    return {sums, with_pairs ? sums + columns * stride : nullptr, stride};
  }
};

// Where one output's values go: by feature, or by pair of features, and then by row.
struct ShapResult {
  double* values;
  Index stride;
  Index width;          // the features and the baseline
  const int* features;  // of the forest's columns
  Index columns;

  // Writes a column's values for rows [first, end). With pairs, a feature's own term is what its
  // interactions leave of its effect.
  ELL_SHARED void write(const ShapSums& sums, ShapScale scale, Index a, int first, int end) const {
    const auto number = [](ShapSum sum) { return static_cast<double>(bit_cast<Index>(sum)); };
    const ShapScale unscaled = scale.inverse();
    double* own = values + features[a] * (sums.pairs != nullptr ? width + 1 : 1) * stride;
    for (int row = first; row < end; ++row) {
      own[row] = unscaled(number(sums.effects[a * sums.stride + row]));
    }
    for (Index b = 0; b < columns && sums.pairs != nullptr; ++b) {
      if (a == b) continue;
      const ShapSum* pair = sums.pairs + pair_index(a, b) * sums.stride;
      double* halves = values + (features[a] * width + features[b]) * stride;
      for (int row = first; row < end; ++row) {
        own[row] -= halves[row] = unscaled(number(pair[row]) / 2);
      }
    }
  }
};

}  // namespace ell
