// What makes a weighted quantile the same in any order of the rows: integer keys and weights.
#pragma once

#include <cmath>

#include "base/maths.h"

namespace ell {

// Keys rise with the numbers. Both zeros have one key.
ELL_SHARED std::uint64_t key_of_number(double x) {
  const auto bits = bit_cast<std::uint64_t>(x + 0.0);
  return bits ^ ((0 - (bits >> 63)) | std::uint64_t{1} << 63);
}

ELL_SHARED double number_of_key(std::uint64_t key) {
  return bit_cast<double>(key >> 63 != 0 ? key ^ std::uint64_t{1} << 63 : ~key);
}

// Weights as integers whose total a double holds exactly. A positive weight stays positive.
class WholeWeights {
 public:
  // No weight reaches 2^(weight_exponent + 1).
  WholeWeights(int weight_exponent, Index rows)
      : per_largest_(power_of_two(-weight_exponent)),
        factor_(power_of_two(50 - exponent_of(static_cast<double>(rows)))) {}

  ELL_SHARED Index operator()(double weight) const {
    return greater(static_cast<Index>(weight * per_largest_ * factor_), Index{weight > 0});
  }

 private:
  double per_largest_;
  double factor_;
};

// A quantile is halfway between the first values whose cumulative weights reach these two. They
// differ only if the level falls exactly between two values, as with R's `type = 2`.
struct QuantileRanks {
  Index low;
  Index high;
};

ELL_SHARED QuantileRanks quantile_ranks(double level, Index total) {
  const auto rank = static_cast<Index>(rint(level * static_cast<double>(total)));
  return {greater(rank, Index{1}), lesser(rank + 1, total)};
}

ELL_SHARED double halfway(double low, double high) {
  return low == high ? low : low / 2 + high / 2;
}

}  // namespace ell
