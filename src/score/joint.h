// The losses that are not sums over single rows. Their family is kGiven.
#pragma once

#include "base/maths.h"

namespace ell {

enum class JointKind { kNone, kCox, kPairwise, kLambdaMart };

struct JointLoss {
  JointKind kind = JointKind::kNone;
  int top = 0;  // for ranking: a pair counts if either row is among so many first ones
};

// Only differences of Cox's margins matter. They are centred, and bounded so that the square of a
// sum of risks stays in range.
ELL_SHARED double risk_of(double centred_margin) {
  constexpr double kBound = 250;
  return exp_of(lesser(greater(centred_margin, -kBound), kBound));
}

}  // namespace ell
