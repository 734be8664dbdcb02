// Ranks the rows of each group, for the objectives and metrics of ranking.
#pragma once

#include "score/runs.h"

namespace ell {

constexpr double kMostRelevance = 100;

ELL_SHARED double gain_of(double relevance) {
  const int whole = static_cast<int>(relevance);
  return (relevance == whole ? power_of_two(whole) : exp_of(relevance * kLogOfTwo)) - 1;
}

// Ranks count from 0.
ELL_SHARED double discount_of(Index rank) {
  return kLogOfTwo / log_of(static_cast<double>(rank + 2));
}

// Each group's rows, from the highest score down. Tied rows keep their order.
struct Ranked {
  RunsView groups;
  const double* score;  // [place]
};

template <class Runner>
class Ranker {
 public:
  Ranker(Runner& runner, const LabelColumns& labels)
      : runner_(runner),
        labels_(labels),
        groups_(find_runs(runner, labels, required_groups(labels), 1)),
        sorter_(runner, groups_.places),
        scores_(runner.template array<double>(groups_.places)) {
    if (has_uneven_weights()) {
      fail(Fault::kInput, "Ranking, NDCG and MAP weigh whole groups, so the rows of a group ",
           "must have equal `weights`, apart from zeros.");
    }
  }

  const RunsView& groups() const { return groups_; }

  int largest_group() const {
    std::vector<int> starts(groups_.starts.size());
    runner_.copy(starts.data(), groups_.start, groups_.starts.bytes());
    int largest = 0;
    for (int i = 0; i < groups_.count; ++i) largest = greater(largest, starts[i + 1] - starts[i]);
    return largest;
  }

  bool has_uneven_weights() const {
    const RunsView groups = groups_.view();
    const LabelColumns labels = labels_;
    return 0 < total_of(
                   runner_, labels, groups.places, ELL_LAMBDA(Index i, double* terms) {
                     const double first = labels.weight(groups.row[groups.around(i).first]);
                     terms[0] = labels.weight(groups.row[i]) == first ? 0 : 1;
                   });
  }

  // The result lasts until the next call.
  Ranked rank(const double* scores) {
    const RunsView groups = groups_.view();
    std::uint64_t* keys = sorter_.keys();
    std::uint32_t* values = sorter_.values();
    runner_.each(
        groups.places, 4, ELL_LAMBDA(Index i) {
          keys[i] = ~key_of_number(scores[groups.row[i]]);
          values[i] = static_cast<std::uint32_t>(i);
        });
    sorter_.sort(groups.places);
    keys = sorter_.keys();
    values = sorter_.values();
    runner_.each(groups.places, 6, ELL_LAMBDA(Index i) { keys[i] = groups.run[values[i]]; });
    sorter_.sort(groups.places, exponent_of(groups.count) + 1);
    values = sorter_.values();
    double* sorted = scores_.data();
    runner_.each(
        groups.places, 6, ELL_LAMBDA(Index i) {
          values[i] = groups.row[values[i]];
          sorted[i] = scores[values[i]];
        });
    return {{groups.places, groups.count, values, groups.run, groups.start}, sorted};
  }

  // For each group, the discounted gain of its `top` rows in the best order.
  Array<double> ideal_gains(int top) {
    Array<double> gains = runner_.template array<double>(groups_.count);
    double* out = gains.data();
    const Ranked best = rank(labels_.outcome);
    runner_.each(
        groups_.count, 1000, ELL_LAMBDA(Index group) {
          const Places own = best.groups.places_of(group);
          const double* relevance = best.score + own.first;
          double sum = 0;
          for (int i = 0; i < lesser(own.size(), top) && relevance[i] > 0; ++i) {
            sum += gain_of(relevance[i]) * discount_of(i);
          }
          out[group] = sum;
        });
    return gains;
  }

 private:
  static const int* required_groups(const LabelColumns& labels) {
    if (labels.groups == nullptr) {
      fail(Fault::kInput,
           "Ranking, NDCG and MAP need a `group` for each row, in validation sets too.");
    }
    return labels.groups;
  }

  Runner& runner_;
  LabelColumns labels_;
  Runs groups_;
  Runner::Sorter sorter_;
  Array<double> scores_;
};

}  // namespace ell
