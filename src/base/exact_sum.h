// A sum of finite doubles that does not depend on their order: mantissas are added as integers,
// one counter for each exponent.
#pragma once

#include <cmath>
#include <vector>

#include "base/portable.h"

namespace ell {

class ExactSum {
 public:
  void add(double x) {
    if (x == 0) return;
    const auto bits = bit_cast<std::uint64_t>(x);
    const int field = static_cast<int>(bits >> 52 & 0x7ff);
    const std::int64_t mantissa = static_cast<std::int64_t>(bits & kFraction) +
                                  (field > 0 ? static_cast<std::int64_t>(kFraction) + 1 : 0);
    counter(greater(field, 1)) += x < 0 ? -mantissa : mantissa;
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
