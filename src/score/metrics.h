// Makes each kind of metric for a runner.
#pragma once

#include <memory>

#include "loss/loss.h"
#include "score/metric.h"
#include "score/runner.h"

namespace ell {

template <class Runner>
double root_mean_square_error(Runner& runner, Loss loss, LabelColumns labels,
                              const double* margins) {
  const auto [squares, weight] = runner.template sums<2>(
      labels.rows, ELL_LAMBDA(Index row, double* terms) {
        terms[0] = 0;
        terms[1] = labels.weight(row);
        for (int k = 0; k < loss.outputs; ++k) {
          const double error =
              margins[k * labels.rows + row] - labels.outcome[k * labels.rows + row];
          terms[0] += terms[1] * error * error;
        }
      });
  return std::sqrt(squares / weight / loss.outputs);
}

template <class Runner>
class MeanMetric final : public Metric {
 public:
  MeanMetric(Runner& runner, const Loss& loss, const LabelColumns& labels)
      : runner_(runner), loss_(loss), labels_(labels) {}

  double measure(const double* margins) override {
    return root_mean_square_error(runner_, loss_, labels_, margins);
  }

 private:
  Runner& runner_;
  Loss loss_;
  LabelColumns labels_;
};

template <class Runner>
std::unique_ptr<Metric> metric_on(Runner& runner, const MetricSettings& /*settings*/,
                                  const Loss& loss, const LabelColumns& labels) {
  return std::make_unique<MeanMetric<Runner>>(runner, loss, labels);
}

}  // namespace ell
