// A sum of finite doubles that does not depend on their order: mantissas are added as integers,
// one counter for each exponent.
#pragma once

#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "base/span.h"

namespace ell {

class ExactSum {
 public:
  static constexpr Index kMostAtOnce = 1024;

  void add(double x, Index times = 1) {
    if (x != 0 && times > 0) counter(field_of(x)) += Counter{mantissa_of(x)} * times;
  }

  // Up to `kMostAtOnce`, whose mantissas cannot overflow 64 bits.
  void add(Span<const double> values) {
    std::array<std::int64_t, kFields> sums{};
    for (const double x : values) sums[field_of(x)] += mantissa_of(x);
    for (const double x : values) {
      std::int64_t& sum = sums[field_of(x)];
      if (sum != 0) counter(field_of(x)) += std::exchange(sum, 0);
    }
  }

  void add(const ExactSum& other) {
    for (int i = 0; i < other.width(); ++i) counter(other.lowest_ + i) += other.counters_[i];
  }

  ExactSum operator-(const ExactSum& other) const {
    ExactSum rest = *this;
    for (int i = 0; i < other.width(); ++i) rest.counter(other.lowest_ + i) -= other.counters_[i];
    return rest;
  }

  double value() const {
    double total = 0;
    for (int i = 0; i < width(); ++i) {
      total += std::ldexp(static_cast<double>(counters_[i]), lowest_ + i - 1075);
    }
    return total;
  }

  // For another process. `read` moves `words` past what `write` appended.
  void write(std::vector<Index>& words) const {
    words.insert(words.end(), {lowest_, width()});
    for (const Counter counter : counters_) {
      words.insert(words.end(), {static_cast<Index>(counter >> 64), static_cast<Index>(counter)});
    }
  }

  static ExactSum read(const Index*& words) {
    ExactSum sum;
    sum.lowest_ = static_cast<int>(*words++);
    sum.counters_.resize(*words++);
    for (Counter& counter : sum.counters_) {
      counter = Counter{words[0]} << 64 | static_cast<std::uint64_t>(words[1]);
      words += 2;
    }
    return sum;
  }

 private:
  using Counter = __int128_t;
  static constexpr std::uint64_t kFraction = (std::uint64_t{1} << 52) - 1;
  static constexpr int kFields = 2048;

  // Subnormal numbers have the unit of the least normal ones.
  static int field_of(double x) {
    return greater(static_cast<int>(bit_cast<std::uint64_t>(x) >> 52 & 0x7ff), 1);
  }

  static std::int64_t mantissa_of(double x) {
    const auto bits = bit_cast<std::uint64_t>(x);
    const std::uint64_t lead = std::uint64_t{(bits >> 52 & 0x7ff) != 0} << 52;
    const std::int64_t sign = static_cast<std::int64_t>(bits) >> 63;
    return (static_cast<std::int64_t>((bits & kFraction) | lead) ^ sign) - sign;
  }

  int width() const { return static_cast<int>(counters_.size()); }

  // Only the exponents seen have counters, which keeps one sum for each class cheap.
  Counter& counter(int field) {
    if (counters_.empty()) lowest_ = field;
    if (field < lowest_) {
      counters_.insert(counters_.begin(), lowest_ - field, 0);
      lowest_ = field;
    }
    if (field - lowest_ >= width()) counters_.resize(field - lowest_ + 1);
    return counters_[field - lowest_];
  }

  std::vector<Counter> counters_;
  int lowest_ = 0;
};

}  // namespace ell
