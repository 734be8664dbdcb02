// Makes each joint loss's objective for a runner.
#pragma once

#include "score/cox.h"
#include "score/ranking_objective.h"

namespace ell {

template <class Runner>
std::unique_ptr<Objective> joint_objective_on(Runner& runner, const Loss& loss, JointLoss joint,
                                              const Scores& scores) {
  switch (joint.kind) {
    case JointKind::kCox:
      return std::make_unique<CoxObjective<Runner>>(runner, loss, scores);
    case JointKind::kPairwise:
      return std::make_unique<RankingObjective<Runner, false>>(runner, joint.top, loss, scores);
    default:
      return std::make_unique<RankingObjective<Runner, true>>(runner, joint.top, loss, scores);
  }
}

}  // namespace ell
