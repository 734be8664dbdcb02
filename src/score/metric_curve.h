// The areas under the ROC curve and the precision-recall curve, as means over the outputs.
#pragma once

#include "loss/loss.h"
#include "score/metric.h"
#include "score/runs.h"

namespace ell {

// The weights of the two classes, each in a unit of its own.
struct alignas(16) ClassWeights {
  Index yes;
  Index no;

  ELL_SHARED ClassWeights operator+(ClassWeights other) const {
    return {yes + other.yes, no + other.no};
  }
};

// One output's class against the rest.
struct Contest {
  LabelColumns labels;
  int output;
  int classes;  // 0 unless the outcome is multinomial

  ELL_SHARED double share(Index row) const {
    if (classes > 0) return labels.outcome[row] == output ? 1 : 0;
    return labels.outcome[output * labels.rows + row];
  }

  ELL_SHARED double score(const double* margins, Index row) const {
    const double own = margins[output * labels.rows + row];
    return classes > 0 ? Softmax<1>(margins + row, labels.rows, classes).probability(0, own) : own;
  }
};

struct Sides {
  double yes;
  double no;
  bool is_plain;  // there is neither a weight nor a proportion
};

template <class Runner>
Sides weigh_sides(Runner& runner, Contest contest) {
  const auto totals = runner.template sums<3>(
      contest.labels.rows, ELL_LAMBDA(Index row, double* terms) {
        const double share = contest.share(row);
        terms[0] = contest.labels.weight(row) * share;
        terms[1] = contest.labels.weight(row) * (1 - share);
        terms[2] = share == 0 || share == 1 ? 0 : 1;
      });
  return {totals[0].value(), totals[1].value(),
          totals[2].value() == 0 && contest.labels.weights == nullptr};
}

template <class Runner>
class CurveMetric final : public Metric {
 public:
  CurveMetric(Runner& runner, const MetricSettings& settings, const Loss& loss,
              const LabelColumns& labels)
      : runner_(runner),
        is_roc_(settings.kind == MetricKind::kAuc),
        sorter_(runner, labels.rows),
        scanner_(runner, labels.rows),
        above_(runner.template array<ClassWeights>(labels.rows)) {
    const int classes = loss.family == Family::kMultinomial ? loss.outputs : 0;
    for (int k = 0; k < loss.outputs; ++k) {
      const Contest contest{labels, k, classes};
      const Sides sides = weigh_sides(runner, contest);
      if (sides.yes == 0 || sides.no == 0) {
        settings.refuse(labels, classes > 0        ? "no row of one of the classes"
                                : loss.outputs > 1 ? "only one class for one of the labels"
                                                   : "only one class");
      }
      contests_.emplace_back(contest, sides);
    }
  }

  double measure(const double* margins) override {
    SteadySum sum;
    for (const auto& [contest, sides] : contests_) {
      sort_rows(contest, sides.is_plain, margins);
      sum.add(area(contest, sides));
    }
    return lesser(sum.value() / static_cast<double>(contests_.size()), 1.0);
  }

  // From the highest score down. A plain row takes its class along, in place of its number.
  void sort_rows(Contest contest, bool is_plain, const double* margins) {
    std::uint64_t* keys = sorter_.keys();
    std::uint32_t* values = sorter_.values();
    runner_.each(
        above_.size(), 4, ELL_LAMBDA(Index row) {
          keys[row] = ~key_of_number(contest.score(margins, row));
          values[row] = static_cast<std::uint32_t>(is_plain ? Index{contest.share(row) > 0} : row);
        });
    sorter_.sort(above_.size());
  }

  // Each run of tied scores is one step of the curve, taken at its last row.
  double area(Contest contest, Sides sides) {
    const Index rows = above_.size();
    const std::uint64_t* keys = sorter_.keys();
    const std::uint32_t* values = sorter_.values();
    ClassWeights* above = above_.data();
    const WeightUnit yes(sides.yes);
    const WeightUnit no(sides.no);
    runner_.each(
        rows, 6, ELL_LAMBDA(Index i) {
          const double share = sides.is_plain ? values[i] : contest.share(values[i]);
          const double weight = contest.labels.weight(values[i]);
          above[i] = {yes.count(weight * share), no.count(weight * (1 - share))};
        });
    scanner_.scan(above, rows);
    const bool is_roc = is_roc_;
    const double total =
        runner_
            .template sums<1>(
                rows,
                ELL_LAMBDA(Index i, double* terms) {
                  terms[0] = 0;
                  if (i + 1 < rows && keys[i + 1] == keys[i]) return;
                  const Index first = i - count_equal<-1>(keys + i, static_cast<int>(i));
                  const ClassWeights before = first > 0 ? above[first - 1] : ClassWeights{0, 0};
                  const ClassWeights after = above[i];
                  if (is_roc) {
                    terms[0] = static_cast<double>(after.no - before.no) *
                               static_cast<double>(before.yes + after.yes);
                  } else if (after.yes > before.yes) {
                    const double found = yes.weight(after.yes);
                    terms[0] = static_cast<double>(after.yes - before.yes) *
                               (found / (found + no.weight(after.no)));
                  }
                })[0]
            .value();
    const auto positives = static_cast<double>(yes.count(sides.yes));
    return total / (is_roc ? 2 * positives * static_cast<double>(no.count(sides.no)) : positives);
  }

 private:
  Runner& runner_;
  bool is_roc_;
  Runner::Sorter sorter_;
  Runner::template Scanner<ClassWeights> scanner_;
  Array<ClassWeights> above_;  // the running totals, down the sorted rows
  std::vector<std::pair<Contest, Sides>> contests_;
};

}  // namespace ell
