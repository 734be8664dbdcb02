// Passes over the labels on the host, whose results do not depend on the order of the rows.
#pragma once

#include <array>
#include <vector>

#include "data/binned_data.h"
#include "loss/quantile.h"

namespace ell {

struct RowLabels {
  const double* outcome;
  Index outcome_stride;
  double weight;
  double offset;

  double residual() const { return *outcome - offset; }
};

class Labels {
 public:
  Labels(const BinnedData& data, Context& context)
      : pages_(data.pages),
        team_(context.team()),
        whole_(greater(exponent_of(data.totals.largest_weight), -1000), data.totals.rows) {
    for (Page& page : pages_) page = on_host(page, context.budget(), {false, false, true});
  }

  // Calls `add(part, row)` for each row of positive weight, and gives each thread's part.
  template <class Part, class Add>
  std::vector<Part> gather(const Part& empty, Add add) const {
    constexpr int kRowsATask = 65536;
    std::vector<Part> parts(team_.size(), empty);
    for (const Page& page : pages_) {
      const PageView view = page.view();
      team_.run(divide_up(view.rows, kRowsATask), Index{view.rows} * 50,
                [&](Index task, int worker) {
                  Part part = std::move(parts[worker]);  // away from its neighbours' cache lines
                  const auto end = lesser<Index>((task + 1) * kRowsATask, view.rows);
                  for (Index i = task * kRowsATask; i < end; ++i) {
                    const RowLabels row{view.outcome + i, view.outcome_stride,
                                        view.weights != nullptr ? view.weights[i] : 1,
                                        view.offset != nullptr ? view.offset[i] : 0};
                    if (row.weight > 0) add(part, row);
                  }
                  parts[worker] = std::move(part);
                });
    }
    return parts;
  }

  // The weighted sums of the two numbers that `terms(row)` gives.
  template <class Terms>
  std::array<double, 2> sums(Terms terms) const {
    using Pair = std::array<ExactSum, 2>;
    Pair total;
    const auto parts = gather(total, [&](Pair& sum, const RowLabels& row) {
      const auto [first, second] = terms(row);
      sum[0].add(row.weight * first);
      sum[1].add(row.weight * second);
    });
    for (const Pair& part : parts) {
      total[0].add(part[0]);
      total[1].add(part[1]);
    }
    return {total[0].value(), total[1].value()};
  }

  template <class Value>
  double largest(Value value) const {
    double most = -kInfinity;
    const auto parts =
        gather(most, [&](double& mine, const RowLabels& row) { mine = greater(mine, value(row)); });
    for (const double part : parts) {
      most = greater(most, part);
    }
    return most;
  }

  // The weighted quantile of `value(row)`, where that is not missing; missing if it always is.
  // The key is found a digit at a time, so no copy of the values is needed.
  template <class Value>
  double quantile(double level, Value value) const {
    std::vector<Index> counts = count_digits(value, 0, 0);
    Index total = 0;
    for (const Index count : counts) total += count;
    if (total == 0) return kMissing;
    const QuantileRanks ranks = quantile_ranks(level, total);
    std::uint64_t key = 0;
    Index below = 0;
    for (int known = kDigitBits;; known += kDigitBits) {
      std::uint64_t digit = 0;
      while (below + counts[digit] < ranks.low) below += counts[digit++];
      key |= digit << greater(64 - known, 0);
      if (known >= 64) {
        below += counts[digit];
        break;
      }
      counts = count_digits(value, key, known);
    }
    const double low = number_of_key(key);
    if (below >= ranks.high) return low;
    return halfway(low, -largest([&](const RowLabels& row) {
                     return value(row) > low ? -value(row) : -kInfinity;
                   }));
  }

 private:
  static constexpr int kDigitBits = 11;

  // The weight of each next digit, among the keys whose first `known` bits are those of `prefix`.
  template <class Value>
  std::vector<Index> count_digits(Value value, std::uint64_t prefix, int known) const {
    const std::uint64_t unknown = ~std::uint64_t{0} >> known;
    const int shift = greater(64 - known - kDigitBits, 0);
    std::vector<Index> total(size_t{1} << kDigitBits);
    const auto parts = gather(total, [&](std::vector<Index>& counts, const RowLabels& row) {
      const double x = value(row);
      const std::uint64_t key = key_of_number(x);
      if ((key & ~unknown) != prefix || is_missing(x)) return;
      counts[(key & unknown) >> shift] += whole_(row.weight);
    });
    for (const auto& part : parts) {
      for (size_t digit = 0; digit < total.size(); ++digit) total[digit] += part[digit];
    }
    return total;
  }

  std::vector<Page> pages_;
  Team& team_;
  WholeWeights whole_;
};

}  // namespace ell
