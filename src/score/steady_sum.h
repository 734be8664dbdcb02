// A sum of doubles that does not depend on their order, and is small enough for a GPU thread.
//
// Each value is cut into pieces at fixed powers of two, and like pieces are added as integers. Only
// the bins from the largest value's down are kept, which leaves it 84 bits or more. After Demmel
// and Nguyen (2013).
#pragma once

#include <cmath>

#include "base/maths.h"

namespace ell {

class SteadySum {
 public:
  ELL_SHARED void add(double x) {
    if (!(fabs(x) < kInfinity)) {
      unbounded_ += x;
      return;
    }
    raise(lesser((exponent_of(x) + kBias) / kBits, kHighestTop));
    add_pieces(x);
  }

  // The same for each of some values, in loops that vectorise.
  ELL_SHARED void add(const double* values, int count) {
    int exponent = exponent_of(0);
    for (int i = 0; i < count; ++i) exponent = greater(exponent, exponent_of(values[i]));
    if (exponent == exponent_of(kInfinity)) {
      for (int i = 0; i < count; ++i) add(values[i]);
      return;
    }
    raise(lesser((exponent + kBias) / kBits, kHighestTop));
    SteadySum sum = *this;
    for (int i = 0; i < count; ++i) sum.add_pieces(values[i]);
    *this = sum;
  }

  ELL_SHARED SteadySum operator+(SteadySum other) const {
    SteadySum sum = *this;
    sum.raise(other.top_);
    other.raise(sum.top_);
    for (int i = 0; i < kBins; ++i) sum.bins_[i] += other.bins_[i];
    sum.unbounded_ += other.unbounded_;
    return sum;
  }

  ELL_SHARED double value() const {
    double sum = 0;
    for (int i = kBins - 1; i >= 0; --i) sum = sum / (1 << kBits) + static_cast<double>(bins_[i]);
    return sum * power_of_two(top_ * kBits - kBias) + unbounded_;
  }

 private:
  static constexpr int kBits = 28;  // so 2^35 values cannot overflow a bin
  static constexpr int kBins = 4;
  static constexpr int kBias = 36 * kBits;
  static constexpr int kHighestTop = 72;

  ELL_SHARED void add_pieces(double x) {
    double rest = x * power_of_two(kBias - top_ * kBits);
    for (std::int64_t& bin : bins_) {
      const auto piece = static_cast<int>(rest);
      bin += piece;
      rest = (rest - piece) * (1 << kBits);
    }
  }

  ELL_SHARED void raise(int top) {
    for (int steps = lesser(top - top_, kBins); steps > 0; --steps) {
      for (int i = kBins - 1; i > 0; --i) bins_[i] = bins_[i - 1];
      bins_[0] = 0;
    }
    top_ = greater(top_, top);
  }

  std::int64_t bins_[kBins] = {};
  double unbounded_ = 0;  // the infinities and NaNs
  int top_ = 0;           // the first bin counts units of 2^(top * kBits - kBias)
};

}  // namespace ell
