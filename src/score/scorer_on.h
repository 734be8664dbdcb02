// The scorer that each back end builds with its own runner.
#pragma once

#include "score/joint_objectives.h"
#include "score/metrics.h"
#include "score/objectives.h"
#include "score/scores.h"

namespace ell {

template <class Runner>
class ScorerOn final : public Scorer {
 public:
  explicit ScorerOn(Context& context) : runner_(context) {}

  std::unique_ptr<Scores> make_scores(const RowSet& rows, int outputs) override {
    return std::make_unique<WalkedScores<Runner>>(runner_, rows, outputs);
  }

  std::unique_ptr<Objective> make_objective(const Loss& loss, JointLoss joint,
                                            Scores& scores) override {
    if (joint.kind != JointKind::kNone) return joint_objective_on(runner_, loss, joint, scores);
    return objective_on(runner_, loss, scores);
  }

  std::unique_ptr<Metric> make_metric(const MetricSettings& settings, const Loss& loss,
                                      const LabelColumns& labels) override {
    return metric_on(runner_, settings, loss, labels);
  }

  void copy(void* to, const void* from, Index bytes) override { runner_.copy(to, from, bytes); }
  void wait() override { runner_.wait(); }

 private:
  Runner runner_;
};

}  // namespace ell
