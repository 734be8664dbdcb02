// The metrics that are weighted means over the rows.
#pragma once

#include "loss/loss.h"
#include "score/metric.h"
#include "score/totals.h"

namespace ell {

// If t classes tie for the top, each is chosen one time in t.
ELL_SHARED double chance_of_wrong_class(const double* margins, Index stride, int classes,
                                        double outcome) {
  const double own = margins[static_cast<Index>(outcome) * stride];
  int tied = 0;
  for (int k = 0; k < classes; ++k) {
    if (margins[k * stride] > own) return 1;
    tied += margins[k * stride] == own ? 1 : 0;
  }
  return 1 - 1.0 / tied;
}

template <MetricKind kKind>
ELL_SHARED double error_of(InverseLink link, double margin, double y) {
  if constexpr (kKind == MetricKind::kError) {
    return margin > 0 ? 1 - y : y;
  } else {
    to_response(link, &margin, 1, 1);
    const double size = fabs(margin - y);
    return kKind == MetricKind::kRmse  ? size * size
           : kKind == MetricKind::kMae ? size
                                       : size / fabs(y);
  }
}

// Each output is compared with a column of the outcome.
template <MetricKind kKind, class Runner>
double total_error(Runner& runner, InverseLink link, LabelColumns labels, const double* margins) {
  const double total = weighted_total(
      runner, labels, ELL_LAMBDA(Index row) {
        double sum = 0;
        for (Index at = row; at < labels.outcomes * labels.rows; at += labels.rows) {
          sum += error_of<kKind>(link, margins[at], labels.outcome[at]);
        }
        return sum;
      });
  return total / labels.outcomes;
}

template <class Runner>
double total_wrong_classes(Runner& runner, int classes, LabelColumns labels,
                           const double* margins) {
  return weighted_total(
      runner, labels, ELL_LAMBDA(Index row) {
        return chance_of_wrong_class(margins + row, labels.rows, classes, labels.outcome[row]);
      });
}

template <class Runner>
double total_loss(Runner& runner, Loss loss, LabelColumns labels, const double* margins) {
  return weighted_total(
      runner, labels, ELL_LAMBDA(Index row) {
        return loss.value(margins + row, labels.rows, labels.outcome + row, labels.rows);
      });
}

// The commonest loss is a long chain of dependent steps, so a CPU takes rows side by side.
template <class Runner>
double total_log_loss(Runner& runner, LabelColumns labels, const double* margins, double* losses) {
  constexpr Index kLength = Runner::kLanes * Runner::kLanes;
  runner.each(
      divide_up(labels.rows, kLength), 30 * kLength, ELL_LAMBDA(Index stretch) {
        constexpr Loss kLoss{Family::kBinomial, 1, 0, 0, 0, InverseLink::kLogit, {}, 0, {}};
        const Index end = lesser((stretch + 1) * kLength, labels.rows);
        for (Index row = stretch * kLength; row < end; ++row) {
          losses[row] = kLoss.value(margins + row, 0, labels.outcome + row, 0);
        }
      });
  return weighted_total(runner, labels, ELL_LAMBDA(Index row) { return losses[row]; });
}

template <class Runner>
bool has_zero_outcome(Runner& runner, LabelColumns labels) {
  return 0 < weighted_total(
                 runner, labels, ELL_LAMBDA(Index row) {
                   for (int k = 0; k < labels.outcomes; ++k) {
                     if (labels.outcome[k * labels.rows + row] == 0) return 1.0;
                   }
                   return 0.0;
                 });
}

template <class Runner>
class MeanMetric final : public Metric {
 public:
  MeanMetric(Runner& runner, const MetricSettings& settings, const Loss& loss,
             const LabelColumns& labels)
      : runner_(runner),
        kind_(settings.kind),
        loss_(loss),
        labels_(labels),
        weight_(total_weight(runner, labels)) {
    if (kind_ == MetricKind::kMape && has_zero_outcome(runner, labels)) {
      settings.refuse(labels, "an outcome of zero");
    }
    if (Runner::kLanes > 1 && kind_ == MetricKind::kLoss && loss.family == Family::kBinomial &&
        loss.outputs == 1) {
      losses_ = runner.template array<double>(labels.rows);
    }
  }

  double measure(const double* margins) override {
    switch (kind_) {
      case MetricKind::kRmse:
        return std::sqrt(mean_error<MetricKind::kRmse>(margins));
      case MetricKind::kMae:
        return mean_error<MetricKind::kMae>(margins);
      case MetricKind::kMape:
        return mean_error<MetricKind::kMape>(margins);
      case MetricKind::kError:
        return loss_.family == Family::kMultinomial
                   ? total_wrong_classes(runner_, loss_.outputs, labels_, margins) / weight_
                   : mean_error<MetricKind::kError>(margins);
      default:
        return losses_.size() > 0
                   ? total_log_loss(runner_, labels_, margins, losses_.data()) / weight_
                   : total_loss(runner_, loss_, labels_, margins) / weight_;
    }
  }

 private:
  template <MetricKind kKind>
  double mean_error(const double* margins) {
    return total_error<kKind>(runner_, loss_.link, labels_, margins) / weight_;
  }

  Runner& runner_;
  MetricKind kind_;
  Loss loss_;
  LabelColumns labels_;
  double weight_;
  Array<double> losses_;  // for `total_log_loss()`
};

}  // namespace ell
