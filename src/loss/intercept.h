// A family's loss on all ranks' data, and the constant model that boosting starts from.
#pragma once

#include <vector>

#include "data/binned_data.h"
#include "loss/loss.h"

namespace ell {

// With every exponent zero.
Loss unscaled_loss(const FamilyChoice& choice, int outputs);

// Throws if the outcome has the wrong shape for the family. Its range is the caller's to check.
Loss make_loss(const FamilyChoice& choice, const BinnedData& data, Comm& comm);

// The best constant for each output, beside the offset if there is one.
std::vector<double> fit_intercept(const Loss& loss, const BinnedData& data, Context& context);

// The median distance of the outcome, less the offset, from its median. If most rows lie on the
// median, it is that of the others; zero if there are none.
double outcome_spread(const BinnedData& data, Context& context);

}  // namespace ell
