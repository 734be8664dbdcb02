// Kept apart from the objectives, so that the training loop need not compile them.
#pragma once

#include "loss/loss.h"

namespace ell {

inline bool refits_leaves(const Loss& loss) {
  return loss.family == Family::kQuantile || loss.family == Family::kAbsolute;
}

// Whether a grower can find a loss's gradients, and its leaves' values, by itself.
inline bool suits_grower(const Loss& loss) {
  return loss.family != Family::kGiven && !refits_leaves(loss);
}

}  // namespace ell
