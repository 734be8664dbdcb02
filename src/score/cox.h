// Cox's partial likelihood, with Breslow's treatment of tied times.
//
// A row's risk r is e^margin, and R is the weighted total of r over the rows that reach a time.
// Minus the log-likelihood is the weighted sum, over the events, of log(R / r).
#pragma once

#include "score/all_rows.h"
#include "score/joint.h"
#include "score/runs.h"
#include "score/scorer.h"

namespace ell {

// What the rounds need of a row, kept in the order of the times.
struct AtRisk {
  double weight;  // in the loss's unit
  double risk;
  bool fails;
};

// The rows from the latest time to the earliest, so that R is a running total.
template <class Runner>
class RiskSets {
 public:
  RiskSets(Runner& runner, const Loss& loss, const LabelColumns& labels)
      : runner_(runner),
        labels_(labels),
        times_(find_runs(runner, labels, labels.outcome, -1)),
        rows_(runner.template array<AtRisk>(times_.places)),
        totals_(runner.template array<double>(times_.count)),
        running_(runner, times_.places) {
    prepare(power_of_two(-loss.weight_exponent));
  }

  const RunsView& times() const { return times_; }
  const AtRisk* rows() const { return rows_.data(); }
  const double* totals() const { return totals_.data(); }  // R, for each time

  void prepare(double per_unit) {
    const LabelColumns labels = labels_;
    const RunsView times = times_.view();
    AtRisk* rows = rows_.data();
    runner_.each(
        times.places, 10, ELL_LAMBDA(Index i) {
          const Index row = times.row[i];
          rows[i] = {labels.weight(row) * per_unit, 0, labels.outcome[labels.rows + row] != 0};
        });
    if (labels.offset == nullptr) return;
    centre_ = weighted_total(
                  runner_, labels, ELL_LAMBDA(Index row) { return labels.offset[row]; }) /
              total_weight(runner_, labels);
  }

  void update(const double* margins) {
    const RunsView times = times_.view();
    const double centre = centre_;
    AtRisk* rows = rows_.data();
    double* totals = totals_.data();
    runner_.each(
        times.places, 4, ELL_LAMBDA(Index i) { rows[i].risk = margins[times.row[i]] - centre; });
    runner_.each(times.places, 20, ELL_LAMBDA(Index i) { rows[i].risk = risk_of(rows[i].risk); });
    running_.run(
        ELL_LAMBDA(Index i, SteadySum * sum) { sum->add(rows[i].weight * rows[i].risk); },
        ELL_LAMBDA(Index i, const SteadySum* sum) {
          if (i + 1 == times.around(i).end) totals[times.run[i]] = sum->value();
        });
  }

 private:
  Runner& runner_;
  LabelColumns labels_;
  Runs times_;
  Array<AtRisk> rows_;
  Array<double> totals_;
  RunningTotals<Runner, 1> running_;
  double centre_ = 0;
};

// Places are first summed as plain doubles, in blocks that are the same on every device.
constexpr Index kHazardBlock = 16;

// The weighted sums of 1 / R and 1 / R^2 over the events up to a time.
struct Hazard {
  double first;
  double second;
};

template <class Runner>
class CoxObjective final : public Objective {
 public:
  CoxObjective(Runner& runner, const Loss& loss, const Scores& scores)
      : runner_(runner),
        scores_(scores),
        all_(runner, scores.labels(), 1),
        sets_(runner, loss, all_.labels()),
        within_(runner.template array<Hazard>(sets_.times().places)),
        beyond_(runner.template array<Hazard>(divide_up(within_.size(), kHazardBlock))),
        running_(runner, beyond_.size()),
        gradients_(zeros_of<Gradient>(runner, all_.labels().rows)) {
    if (weight_outside(runner, all_.labels(), 1, 0, 0) == 0) {
      fail(Fault::kInput, "No training row with a positive weight has an event.");
    }
  }

  const Gradient* gradients(int /*round*/) override {
    sets_.update(all_.margins(scores_.margins()));
    const RunsView times = sets_.times();
    const AtRisk* rows = sets_.rows();
    const double* totals = sets_.totals();
    Hazard* within = within_.data();
    Hazard* beyond = beyond_.data();
    Gradient* out = gradients_.data();
    const Index blocks = beyond_.size();
    runner_.each(
        blocks, 8 * kHazardBlock, ELL_LAMBDA(Index block) {
          Hazard sum{0, 0};
          const Index first = block * kHazardBlock;
          for (Index i = lesser<Index>(first + kHazardBlock, times.places) - 1; i >= first; --i) {
            const double share = 1 / totals[times.run[i]];
            const double step = rows[i].weight * rows[i].fails * share;
            within[i] = sum = {sum.first + step, sum.second + step * share};
          }
        });
    running_.run(
        ELL_LAMBDA(Index step, SteadySum * sums) {
          if (step == 0) return;
          const Hazard whole = within[(blocks - step) * kHazardBlock];
          sums[0].add(whole.first);
          sums[1].add(whole.second);
        },
        ELL_LAMBDA(Index step, const SteadySum* sums) {
          beyond[blocks - 1 - step] = {sums[0].value(), sums[1].value()};
        });
    runner_.each(
        times.places, 12, ELL_LAMBDA(Index i) {
          const AtRisk own = rows[i];
          const int first = times.around(i).first;
          const Hazard earlier = beyond[first / kHazardBlock];
          const Hazard hazard{earlier.first + within[first].first,
                              earlier.second + within[first].second};
          const double risk = own.weight * own.risk;
          out[times.row[i]] = narrow(risk * hazard.first - own.weight * own.fails,
                                     risk * (hazard.first - risk * hazard.second), own.weight);
        });
    runner_.wait();
    return out + all_.first();
  }

 private:
  Runner& runner_;
  const Scores& scores_;
  AllRows<Runner> all_;
  RiskSets<Runner> sets_;
  Array<Hazard> within_;  // from each place to the end of its block
  Array<Hazard> beyond_;  // after each block
  RunningTotals<Runner, 2> running_;
  Array<Gradient> gradients_;
};

// Minus the log-likelihood, over the weight of the events.
template <class Runner>
class PartialLikelihood final : public Metric {
 public:
  PartialLikelihood(Runner& runner, const MetricSettings& settings, const Loss& loss,
                    const LabelColumns& labels)
      : runner_(runner),
        unit_(power_of_two(loss.weight_exponent)),
        events_(weight_outside(runner, labels, 1, 0, 0)),
        sets_(runner, loss, labels) {
    if (events_ == 0) settings.refuse(labels, "no event");
  }

  double measure(const double* margins) override {
    sets_.update(margins);
    const RunsView times = sets_.times();
    const AtRisk* rows = sets_.rows();
    const double* totals = sets_.totals();
    const double total =
        runner_
            .template sums<1>(
                times.places,
                ELL_LAMBDA(Index i, double* terms) {
                  const AtRisk own = rows[i];
                  terms[0] =
                      own.fails ? own.weight * bounded_log_of(totals[times.run[i]] / own.risk) : 0;
                })[0]
            .value();
    return total / (events_ / unit_) + log_of(unit_);
  }

 private:
  Runner& runner_;
  double unit_;
  double events_;
  RiskSets<Runner> sets_;
};

}  // namespace ell
