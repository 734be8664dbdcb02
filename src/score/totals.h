// Totals over the rows, and weights as integers, whose running totals are exact.
#pragma once

#include "comm/comm.h"
#include "score/label_columns.h"
#include "score/runner.h"

namespace ell {

// The value of a sum, with what the other ranks have of it.
inline double over_ranks(const LabelColumns& labels, SteadySum own) {
  if (labels.comm == nullptr) return own.value();
  SteadySum total;
  for (const SteadySum& part : labels.comm->all_gather_equal<SteadySum>({&own, 1})) {
    total = total + part;
  }
  return total.value();
}

// The total of the term that terms(i, double*) writes for each of this rank's `count` items.
template <class Runner, class Terms>
double total_of(Runner& runner, const LabelColumns& labels, Index count, Terms terms) {
  return over_ranks(labels, runner.template sums<1>(count, terms)[0]);
}

// The weighted total of term(row). A row without weight is not asked.
template <class Runner, class Term>
double weighted_total(Runner& runner, LabelColumns labels, Term term) {
  return total_of(
      runner, labels, labels.rows, ELL_LAMBDA(Index row, double* terms) {
        const double weight = labels.weight(row);
        terms[0] = weight > 0 ? weight * term(row) : 0;
      });
}

template <class Runner>
double total_weight(Runner& runner, LabelColumns labels) {
  return weighted_total(runner, labels, ELL_LAMBDA(Index) { return 1.0; });
}

// The weight of the rows whose outcome in this column is not from `low` to `high`.
template <class Runner>
double weight_outside(Runner& runner, LabelColumns labels, int column, double low, double high) {
  const double* outcome = labels.outcome + column * labels.rows;
  return weighted_total(
      runner, labels,
      ELL_LAMBDA(Index row) { return outcome[row] < low || outcome[row] > high ? 1.0 : 0.0; });
}

// A unit in which some weights total about 2^60.
class WeightUnit {
 public:
  explicit WeightUnit(double total) : exponent_(lesser(greater(exponent_of(total), -1000), 1000)) {}

  ELL_SHARED Index count(double weight) const {
    return static_cast<Index>(weight * power_of_two(-exponent_) * 0x1p61 + 1) / 2;
  }
  ELL_SHARED double weight(Index count) const {
    return static_cast<double>(count) * 0x1p-60 * power_of_two(exponent_);
  }

 private:
  int exponent_;
};

// Running totals of kCount terms, as exact as `sums()`.
template <class Runner, int kCount>
class RunningTotals {
 public:
  struct Totals {
    SteadySum of[kCount];

    ELL_SHARED Totals operator+(const Totals& other) const {
      Totals sum;
      for (int k = 0; k < kCount; ++k) sum.of[k] = of[k] + other.of[k];
      return sum;
    }
  };

  RunningTotals(Runner& runner, Index count)
      : runner_(runner),
        count_(count),
        before_(runner.template array<Totals>(divide_up(count, kStretch))),
        scanner_(runner, before_.size()) {}

  // add(i, SteadySum*) adds the i-th terms, and take(i, const SteadySum*) gets the totals so far.
  template <class Add, class Take>
  void run(Add add, Take take) const {
    constexpr Index kLength = kStretch;
    const Index count = count_;
    Totals* before = before_.data();
    runner_.each(
        before_.size(), 20 * kLength, ELL_LAMBDA(Index stretch) {
          Totals totals;
          const Index end = stretch * kLength;
          for (Index i = greater(end - kLength, Index{0}); i < end; ++i) add(i, totals.of);
          before[stretch] = totals;
        });
    scanner_.scan(before, before_.size());
    runner_.each(
        before_.size(), 40 * kLength, ELL_LAMBDA(Index stretch) {
          Totals totals = before[stretch];
          const Index end = lesser((stretch + 1) * kLength, count);
          for (Index i = stretch * kLength; i < end; ++i) {
            add(i, totals.of);
            take(i, totals.of);
          }
        });
  }

 private:
  static constexpr Index kStretch = Index{16} * Runner::kLanes;

  Runner& runner_;
  Index count_;
  Array<Totals> before_;
  Runner::template Scanner<Totals> scanner_;
};

}  // namespace ell
