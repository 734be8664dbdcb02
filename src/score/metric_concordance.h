// Harrell's concordance: how often the row that fails first is the one with the higher risk.
//
// The rows are sorted by risk, and then parted by each bit of their time's rank from the highest,
// as in a wavelet matrix. Two rows meet for the last time at the first bit where they differ, and
// there running totals tell the earlier one how much later weight has a lower risk.
#pragma once

#include "score/metric.h"
#include "score/runs.h"

namespace ell {

struct alignas(16) Subject {
  Index weight;
  Index credit;        // twice the later weight of lower risk, plus that of equal risk
  std::uint32_t time;  // twice its rank, plus 1 if censored, which outlives an event at that time
  int first;           // of the rows whose times agree with its own in the bits so far
  Places ties;         // those among them with its risk
};

// Of the rows whose bit is set.
struct alignas(16) LaterRows {
  Index weight;
  Index count;

  ELL_SHARED LaterRows operator+(LaterRows other) const {
    return {weight + other.weight, count + other.count};
  }
};

template <class Runner>
class ConcordanceMetric final : public Metric {
 public:
  // A row's risk is `sign` times its margin.
  ConcordanceMetric(Runner& runner, const MetricSettings& settings, const LabelColumns& labels,
                    double sign)
      : runner_(runner),
        labels_(labels),
        sign_(sign),
        unit_(total_weight(runner, labels)),
        times_(find_runs(runner, labels, labels.outcome, 1)),
        sorter_(runner, times_.places),
        scanner_(runner, times_.places),
        subjects_(runner.template array<Subject>(Index{2} * times_.places)),
        later_(runner.template array<LaterRows>(Index{times_.places} + 1)) {
    if (weight_outside(runner, labels, 1, 0, 1) > 0) {
      settings.refuse(labels, "left- or interval-censored times");
    }
    const LaterRows none{0, 0};
    runner.copy(later_.data(), &none, sizeof none);
    comparable_ = 2 * total_credit(nullptr);
    if (comparable_ == 0) settings.refuse(labels, "no event that another row outlives");
  }

  double measure(const double* margins) override { return total_credit(margins) / comparable_; }

  // Without margins, all the risks are equal.
  double total_credit(const double* margins) {
    Subject* subjects = subjects_.data();
    Subject* spare = subjects + times_.places;
    sort_by_risk(margins, subjects);
    for (int bit = exponent_of(2.0 * times_.count - 1); bit >= 0; --bit) {
      part(bit, subjects, spare);
      std::swap(subjects, spare);
    }
    return runner_
        .template sums<1>(
            times_.places,
            ELL_LAMBDA(Index i, double* terms) {
              const Subject& own = subjects[i];
              terms[0] = static_cast<double>(own.time % 2 == 0 ? own.weight : 0) *
                         static_cast<double>(own.credit);
            })[0]
        .value();
  }

  void sort_by_risk(const double* margins, Subject* subjects) {
    const RunsView times = times_.view();
    const LabelColumns labels = labels_;
    const WeightUnit unit = unit_;
    const double sign = sign_;
    std::uint64_t* keys = sorter_.keys();
    std::uint32_t* places = sorter_.values();
    runner_.each(
        times.places, 8, ELL_LAMBDA(Index i) {
          keys[i] = margins != nullptr ? key_of_number(sign * margins[times.row[i]]) : 0;
          places[i] = static_cast<std::uint32_t>(i);
        });
    sorter_.sort(times.places);
    keys = sorter_.keys();
    places = sorter_.values();
    runner_.each(
        times.places, 30, ELL_LAMBDA(Index i) {
          const Index row = times.row[places[i]];
          const unsigned is_censored = labels.outcome[labels.rows + row] == 0 ? 1 : 0;
          subjects[i] = {unit.count(labels.weight(row)), 0, 2U * times.run[places[i]] + is_censored,
                         0, ties_of(keys, static_cast<int>(i), {0, times.places})};
        });
  }

  void part(int bit, const Subject* from, Subject* to) {
    const int count = times_.places;
    LaterRows* before = later_.data();
    runner_.each(
        count, 4, ELL_LAMBDA(Index i) {
          const Index is_later = from[i].time >> bit & 1;
          before[i + 1] = {is_later * from[i].weight, is_later};
        });
    scanner_.scan(before + 1, count);
    runner_.each(
        count, 20, ELL_LAMBDA(Index i) {
          const Subject own = from[i];
          const Index is_later = own.time >> bit & 1;
          const auto moved = [&](Index place) {
            const Index among_earlier = place - before[place].count;
            const Index among_later = count - before[count].count + before[place].count;
            return static_cast<int>(among_earlier + is_later * (among_later - among_earlier));
          };
          const Index credit = before[own.ties.first].weight + before[own.ties.end].weight -
                               2 * before[own.first].weight;
          to[moved(i)] = {own.weight,
                          own.credit + (1 - is_later) * credit,
                          own.time,
                          moved(own.first),
                          {moved(own.ties.first), moved(own.ties.end)}};
        });
  }

 private:
  Runner& runner_;
  LabelColumns labels_;
  double sign_;
  WeightUnit unit_;
  Runs times_;
  Runner::Sorter sorter_;
  Runner::template Scanner<LaterRows> scanner_;
  Array<Subject> subjects_;
  Array<LaterRows> later_;  // before each place
  double comparable_ = 0;
};

}  // namespace ell
