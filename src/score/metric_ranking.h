// NDCG and MAP, as weighted means over the groups that have a relevant row. Rows with tied scores
// give the mean over all their orders (McSherry and Najork 2008).
#pragma once

#include "score/metric.h"
#include "score/ranking.h"

namespace ell {

// The weight of the groups whose `best` is above zero; refused if there is none.
template <class Runner>
double weigh_groups(Runner& runner, const MetricSettings& settings, LabelColumns labels,
                    RunsView groups, const double* best) {
  const double weight = total_of(
      runner, labels, groups.count, ELL_LAMBDA(Index group, double* terms) {
        terms[0] = best[group] > 0 ? labels.weight(groups.row[groups.start[group]]) : 0;
      });
  if (weight == 0) settings.refuse(labels, "no outcome above zero");
  return weight;
}

template <class Runner>
class NdcgMetric final : public Metric {
 public:
  NdcgMetric(Runner& runner, const MetricSettings& settings, const LabelColumns& labels)
      : runner_(runner),
        labels_(labels),
        ranker_(runner, labels),
        top_(lesser(settings.top, ranker_.largest_group())) {
    if (weight_outside(runner, labels, 0, 0, kMostRelevance) > 0) {
      settings.refuse(labels, "an outcome below 0 or above 100");
    }
    ideal_ = ranker_.ideal_gains(top_);
    weight_ = weigh_groups(runner, settings, labels, ranker_.groups(), ideal_.data());
    std::vector<double> before(Index{top_} + 1);
    for (int rank = 0; rank < top_; ++rank) before[rank + 1] = before[rank] + discount_of(rank);
    discounts_before_ = array_of(runner, before);
  }

  double measure(const double* margins) override {
    const Ranked ranked = ranker_.rank(margins);
    const LabelColumns labels = labels_;
    const int top = top_;
    const double* ideal = ideal_.data();
    const double* before = discounts_before_.data();
    const double total = total_of(
        runner_, labels, ranked.groups.places, ELL_LAMBDA(Index i, double* terms) {
          terms[0] = 0;
          const Index row = ranked.groups.row[i];
          const double gain = gain_of(labels.outcome[row]);
          if (gain <= 0) return;
          const Places group = ranked.groups.around(i);
          const Places ties = ties_of(ranked.score, static_cast<int>(i), group);
          const double discounts = before[lesser(ties.end - group.first, top)] -
                                   before[lesser(ties.first - group.first, top)];
          terms[0] =
              labels.weight(row) * (gain * discounts / (ties.size() * ideal[ranked.groups.run[i]]));
        });
    return lesser(total / weight_, 1.0);
  }

 private:
  Runner& runner_;
  LabelColumns labels_;
  Ranker<Runner> ranker_;
  int top_;
  Array<double> ideal_;
  Array<double> discounts_before_;  // their sum, before each rank
  double weight_ = 0;
};

template <class Runner>
class MapMetric final : public Metric {
 public:
  MapMetric(Runner& runner, const MetricSettings& settings, const LabelColumns& labels)
      : runner_(runner),
        labels_(labels),
        top_(settings.top),
        ranker_(runner, labels),
        scanner_(runner, Index{ranker_.groups().places} + 1),
        relevant_before_(runner.template array<int>(Index{ranker_.groups().places} + 1)),
        most_hits_(runner.template array<double>(ranker_.groups().count)) {
    count_most_hits();
    weight_ = weigh_groups(runner, settings, labels, ranker_.groups(), most_hits_.data());
  }

  const int* count_relevant(RunsView groups) {
    const double* outcome = labels_.outcome;
    int* before = relevant_before_.data();
    runner_.each(
        relevant_before_.size(), 4,
        ELL_LAMBDA(Index i) { before[i] = i > 0 && outcome[groups.row[i - 1]] > 0 ? 1 : 0; });
    scanner_.scan(before, relevant_before_.size());
    return before;
  }

  void count_most_hits() {
    const RunsView groups = ranker_.groups();
    const int* before = count_relevant(groups);
    const int top = top_;
    double* most = most_hits_.data();
    runner_.each(
        groups.count, 4, ELL_LAMBDA(Index group) {
          const Places own = groups.places_of(group);
          most[group] = lesser(before[own.end] - before[own.first], top);
        });
  }

  // Each place adds the chance that it holds a relevant row, times the precision if it does.
  double measure(const double* margins) override {
    const Ranked ranked = ranker_.rank(margins);
    const RunsView groups = ranked.groups;
    const LabelColumns labels = labels_;
    const int top = top_;
    const int* before = count_relevant(groups);
    const double* most = most_hits_.data();
    const double total = total_of(
        runner_, labels, groups.places, ELL_LAMBDA(Index i, double* terms) {
          terms[0] = 0;
          const auto place = static_cast<int>(i);
          const Places group = groups.around(i);
          if (place - group.first >= top) return;
          const Places ties = ties_of(ranked.score, place, group);
          const double tied = before[ties.end] - before[ties.first];
          if (tied == 0) return;
          const double hits = before[ties.first] - before[group.first] + 1 +
                              (place - ties.first) * (tied - 1) / greater(ties.size() - 1, 1);
          const double precision = hits / (place - group.first + 1);
          terms[0] =
              labels.weight(groups.row[i]) * (tied / ties.size() * precision / most[groups.run[i]]);
        });
    return lesser(total / weight_, 1.0);
  }

 private:
  Runner& runner_;
  LabelColumns labels_;
  int top_;
  Ranker<Runner> ranker_;
  Runner::template Scanner<int> scanner_;
  Array<int> relevant_before_;  // each place
  Array<double> most_hits_;     // that each group's top could have
  double weight_ = 0;
};

}  // namespace ell
