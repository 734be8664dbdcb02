// Makes each kind of metric for a runner.
#pragma once

#include <memory>

#include "score/all_rows.h"
#include "score/cox.h"
#include "score/metric_concordance.h"
#include "score/metric_curve.h"
#include "score/metric_mean.h"
#include "score/metric_ranking.h"

namespace ell {

// What a family does not vouch for: a loss written in R takes any outcome.
template <class Runner>
void check_labels(Runner& runner, const MetricSettings& settings, const Loss& loss,
                  const LabelColumns& labels) {
  if (total_weight(runner, labels) == 0) settings.refuse(labels, "no positive weight");
  const MetricKind kind = settings.kind;
  const bool needs_one_column = kind == MetricKind::kNdcg || kind == MetricKind::kMap;
  if (needs_one_column && labels.outcomes > 1) settings.refuse(labels, "several outcomes");
  if (loss.family != Family::kGiven || kind == MetricKind::kConcordance ||
      kind == MetricKind::kPartialLikelihood) {
    return;
  }
  if (labels.outcomes != loss.outputs) {
    settings.refuse(labels, "not one column of outcome for each of the model's outputs");
  }
  const bool needs_classes =
      kind == MetricKind::kError || kind == MetricKind::kAuc || kind == MetricKind::kPrAuc;
  for (int k = 0; needs_classes && k < labels.outcomes; ++k) {
    if (weight_outside(runner, labels, k, 0, 1) > 0) {
      settings.refuse(labels, "an outcome below 0 or above 1");
    }
  }
}

// The others are sums over rows, or over groups that each lie on one rank.
inline bool needs_all_rows(MetricKind kind) {
  return kind == MetricKind::kAuc || kind == MetricKind::kPrAuc ||
         kind == MetricKind::kConcordance || kind == MetricKind::kPartialLikelihood;
}

template <class Runner>
std::unique_ptr<Metric> metric_on(Runner& runner, const MetricSettings& settings, const Loss& loss,
                                  const LabelColumns& labels) {
  if (labels.comm != nullptr && needs_all_rows(settings.kind)) {
    return std::make_unique<MetricOfAllRows<Runner>>(
        runner, labels, loss.outputs,
        [&](const LabelColumns& all) { return metric_on(runner, settings, loss, all); });
  }
  check_labels(runner, settings, loss, labels);
  switch (settings.kind) {
    case MetricKind::kAuc:
    case MetricKind::kPrAuc:
      return std::make_unique<CurveMetric<Runner>>(runner, settings, loss, labels);
    case MetricKind::kNdcg:
      return std::make_unique<NdcgMetric<Runner>>(runner, settings, labels);
    case MetricKind::kMap:
      return std::make_unique<MapMetric<Runner>>(runner, settings, labels);
    case MetricKind::kConcordance:
      return std::make_unique<ConcordanceMetric<Runner>>(runner, settings, labels,
                                                         loss.family == Family::kAft ? -1 : 1);
    case MetricKind::kPartialLikelihood:
      return std::make_unique<PartialLikelihood<Runner>>(runner, settings, loss, labels);
    default:
      return std::make_unique<MeanMetric<Runner>>(runner, settings, loss, labels);
  }
}

}  // namespace ell
