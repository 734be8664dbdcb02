// Breslow's estimate of the cumulative hazard of a Cox model's baseline.
#pragma once

#include <vector>

#include "data/binned_data.h"

namespace ell {

// For each time at which a row with weight fails, in rising order. The hazard is kept as its
// logarithm, which no offset can take out of range.
struct Baseline {
  std::vector<double> time;
  std::vector<double> log_hazard;
};

// `margins` is on the host, and has all ranks' rows. The working space, 48 bytes for each of them,
// is outside the context's budget.
Baseline breslow_baseline(const BinnedData& data, const double* margins, Context& context);

}  // namespace ell
