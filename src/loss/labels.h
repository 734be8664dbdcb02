// Passes over the labels on the host, whose results depend neither on the order of the rows nor on
// how the ranks share them.
#pragma once

#include <array>
#include <bit>
#include <vector>

#include "comm/comm.h"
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
  // `totals` are those of all ranks.
  Labels(const BinnedData& data, const LabelTotals& totals, Context& context)
      : pages_(data.pages),
        team_(context.team()),
        comm_(context.comm()),
        whole_(greater(exponent_of(totals.largest_weight), -1000), totals.rows),
        bucket_bits_(totals.rows < 100000 ? 8 : 12) {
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
    add_other_ranks({&total[0], &total[1]}, comm_);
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
    return largest_of_ranks(most, comm_);
  }

  // The weighted quantile of `value(row)`, where that is not missing; missing if it always is.
  // Each pass narrows the range of its key, so no copy of the values is needed.
  template <class Value>
  double quantile(double level, Value value) const {
    Bucket range{0, 0, kLastKey};
    QuantileRanks ranks{};
    Index below = 0;
    std::uint64_t next_key = kLastKey;  // the least above the range
    while (range.least < range.most) {
      const std::vector<Bucket> buckets = divide(range, value);
      if (ranks.low == 0) {
        Index total = 0;
        for (const Bucket& bucket : buckets) total += bucket.weight;
        if (total == 0) return kMissing;
        ranks = quantile_ranks(level, total);
      }
      auto bucket = buckets.begin();
      while (below + bucket->weight < ranks.low) below += bucket++->weight;
      range = *bucket;
      while (++bucket != buckets.end()) next_key = lesser(next_key, bucket->least);
    }
    const double low = number_of_key(range.least);
    return below + range.weight >= ranks.high ? low : halfway(low, number_of_key(next_key));
  }

 private:
  static constexpr std::uint64_t kLastKey = ~std::uint64_t{0};

  struct Bucket {
    Index weight = 0;
    std::uint64_t least = kLastKey;
    std::uint64_t most = 0;

    void add(const Bucket& other) {
      *this = {weight + other.weight, lesser(least, other.least), greater(most, other.most)};
    }
  };

  // Deals the keys that are in `range` into buckets of equal width.
  template <class Value>
  std::vector<Bucket> divide(Bucket range, Value value) const {
    const std::uint64_t least = range.least;
    const std::uint64_t width = range.most - least;
    const int shift = greater(std::bit_width(width) - bucket_bits_, 0);
    std::vector<Bucket> total((width >> shift) + 1);
    const auto parts =
        gather(total, [=, whole = whole_](std::vector<Bucket>& buckets, const RowLabels& row) {
          const double x = value(row);
          const std::uint64_t key = key_of_number(x);
          if (key - least > width || is_missing(x)) return;
          buckets[(key - least) >> shift].add({whole(row.weight), key, key});
        });
    for (const auto& part : parts) {
      for (size_t i = 0; i < total.size(); ++i) total[i].add(part[i]);
    }
    const std::vector<Bucket> all = comm_.all_gather_equal<Bucket>(total);
    total.assign(total.size(), {});
    for (size_t i = 0; i < all.size(); ++i) total[i % total.size()].add(all[i]);
    return total;
  }

  std::vector<Page> pages_;
  Team& team_;
  Comm& comm_;
  WholeWeights whole_;
  int bucket_bits_;  // few rows would not repay many buckets
};

}  // namespace ell
