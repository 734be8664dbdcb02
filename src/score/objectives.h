// Makes each family's objective for a runner.
#pragma once

#include "score/objective_need.h"
#include "score/refit.h"
#include "score/runner.h"
#include "score/scorer.h"

namespace ell {

template <Family kFamily, class Runner>
void pointwise_gradients(Runner& runner, Loss loss, LabelColumns labels, const double* margins,
                         Gradient* out) {
  constexpr int kLanes = Runner::kLanes;
  runner.each(
      divide_up(labels.rows, kLanes), Index{20} * kLanes * loss.outputs, ELL_LAMBDA(Index i) {
        const auto weights = [&](Index row) {
          return labels.weights != nullptr ? labels.weights + row : nullptr;
        };
        Index row = i * kLanes;
        if (row + kLanes <= labels.rows) {
          return loss.template gradients<kFamily, kLanes>(margins + row, labels.rows,
                                                          labels.outcome + row, weights(row),
                                                          out + row, labels.rows);
        }
        for (; kLanes > 1 && row < labels.rows; ++row) {
          loss.template gradients<kFamily, 1>(margins + row, labels.rows, labels.outcome + row,
                                              weights(row), out + row, labels.rows);
        }
      });
}

// For a loss that is a sum over the rows.
template <class Runner>
class PointwiseObjective : public Objective {
 public:
  PointwiseObjective(Runner& runner, const Loss& loss, const Scores& scores)
      : runner_(runner),
        loss_(loss),
        scores_(scores),
        gradients_(runner.template array<Gradient>(scores.labels().rows * loss.outputs)) {}

  const Gradient* gradients(int /*round*/) override {
    with_family(loss_.family, [&](auto family) {
      pointwise_gradients<decltype(family)::value>(runner_, loss_, scores_.labels(),
                                                   scores_.margins(), gradients_.data());
    });
    runner_.wait();
    return gradients_.data();
  }

 private:
  Runner& runner_;
  Loss loss_;
  const Scores& scores_;
  Array<Gradient> gradients_;
};

template <class Runner>
class QuantileObjective final : public PointwiseObjective<Runner> {
 public:
  QuantileObjective(Runner& runner, const Loss& loss, Scores& scores)
      : PointwiseObjective<Runner>(runner, loss, scores), leaves_(runner, loss, scores) {}

  void refit(Forest& forest, int tree, double max_step) override {
    leaves_.refit(forest, tree, max_step);
  }

 private:
  QuantileRefit<Runner> leaves_;
};

template <class Runner>
std::unique_ptr<Objective> objective_on(Runner& runner, const Loss& loss, Scores& scores) {
  if (refits_leaves(loss)) return std::make_unique<QuantileObjective<Runner>>(runner, loss, scores);
  return std::make_unique<PointwiseObjective<Runner>>(runner, loss, scores);
}

}  // namespace ell
