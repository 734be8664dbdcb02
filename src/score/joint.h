// The losses that are not sums over single rows. Their family is kGiven.
#pragma once

namespace ell {

enum class JointKind { kNone, kCox, kPairwise, kLambdaMart };

struct JointLoss {
  JointKind kind = JointKind::kNone;
  int top = 0;  // for ranking: a pair counts if either row is among so many first ones
};

}  // namespace ell
