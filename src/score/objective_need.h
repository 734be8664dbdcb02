// Kept apart from the objectives, so that the training loop need not compile them.
#pragma once

#include "loss/loss.h"

namespace ell {

// Whether a grower can find a loss's gradients, and its leaves' values, by itself.
inline bool suits_grower(const Loss& loss) { return loss.family != Family::kGiven; }

}  // namespace ell
