// Gradients of an accelerated failure time model. Rows take different paths by their status, so
// those of each common status are gathered, and go side by side.
#pragma once

#include "cpu/kernels.h"

namespace ell::cpu {
namespace {

template <Distribution kDistribution, double kStatus>
void gradients_of_status(Loss loss, const double* margins, const PageView& page, Gradient* out) {
  constexpr int kAtOnce = 256;
  loss.outputs = 1;
  loss.distribution = kDistribution;
  const double* status = page.outcome + page.outcome_stride;
  for (int next = 0; next < page.rows;) {
    int rows[kAtOnce];
    int count = 0;
    for (; next < page.rows && count < kAtOnce; ++next) {
      rows[count] = next;
      count += status[next] == kStatus ? 1 : 0;
    }
    double margin[kAtOnce];
    double time[kAtOnce];
    double weight[kAtOnce];
    for (int i = 0; i < count; ++i) {
      margin[i] = margins[rows[i]];
      time[i] = page.outcome[rows[i]];
      weight[i] = page.weights != nullptr ? page.weights[rows[i]] : 1;
    }
    Gradient found[kAtOnce];
    for (int i = 0; i < count; ++i) {
      const double life[kSurvivalColumns] = {time[i], kStatus, 0};
      loss.gradients<Family::kAft, 1>(margin + i, 0, life, weight + i, found + i, 1);
    }
    for (int i = 0; i < count; ++i) out[rows[i]] = found[i];
  }
}

template <Distribution kDistribution>
void common_gradients(const Loss& loss, const double* margins, const PageView& page,
                      Gradient* out) {
  gradients_of_status<kDistribution, kEvent>(loss, margins, page, out);
  gradients_of_status<kDistribution, kRightCensored>(loss, margins, page, out);
}

inline void lifetime_gradients(const Loss& loss, const double* margins, const PageView& page,
                               Gradient* out) {
  const auto common =
      loss.distribution == Distribution::kNormal     ? common_gradients<Distribution::kNormal>
      : loss.distribution == Distribution::kLogistic ? common_gradients<Distribution::kLogistic>
                                                     : common_gradients<Distribution::kExtreme>;
  common(loss, margins, page, out);
  for (int row = 0; row < page.rows; ++row) {
    if (page.outcome[page.outcome_stride + row] < kLeftCensored) continue;
    loss.gradients<Family::kAft, 1>(margins + row, 0, page.outcome + row,
                                    page.weights != nullptr ? page.weights + row : nullptr,
                                    out + row, page.outcome_stride);
  }
}

}  // namespace
}  // namespace ell::cpu
