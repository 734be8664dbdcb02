// Each family's inverse link and derivatives, for both devices.
//
// The functions take kLanes consecutive rows, whose outputs lie `stride` apart. A GPU thread takes
// one row; the CPU takes a vector's worth, with the same arithmetic in each lane.
#pragma once

#include <cmath>

#include "base/fixed_point.h"

namespace ell {

enum class Family { kGaussian, kBinomial, kMultinomial };

// The probability of an event and its complement, each accurate when small.
struct Chances {
  double yes;
  double no;
};

ELL_SHARED Chances logistic(double margin) {
  const double odds = exp_of_negative(-fabs(margin));
  const double likelier = 1 / (1 + odds);
  const double rarer = odds * likelier;
  return {margin < 0 ? rarer : likelier, margin < 0 ? likelier : rarer};
}

template <int kLanes>
class Softmax {
 public:
  ELL_SHARED Softmax(const double* margins, Index stride, int classes) {
    double sum[kLanes] = {};
    for (int i = 0; i < kLanes; ++i) top_[i] = margins[i];
    for (int k = 1; k < classes; ++k) {
      for (int i = 0; i < kLanes; ++i) top_[i] = greater(top_[i], margins[k * stride + i]);
    }
    for (int k = 0; k < classes; ++k) {
      for (int i = 0; i < kLanes; ++i) sum[i] += exp_of_negative(margins[k * stride + i] - top_[i]);
    }
    for (int i = 0; i < kLanes; ++i) share_[i] = 1 / sum[i];
  }

  ELL_SHARED double probability(int lane, double margin) const {
    return exp_of_negative(margin - top_[lane]) * share_[lane];
  }

 private:
  double top_[kLanes];
  double share_[kLanes];
};

// Replaces one row's margins with its predictions on the scale of the outcome.
ELL_SHARED void to_response(Family family, double* margins, Index stride, int outputs) {
  if (family == Family::kBinomial && !is_missing(*margins)) *margins = logistic(*margins).yes;
  if (family != Family::kMultinomial) return;
  const Softmax<1> softmax(margins, stride, outputs);
  for (int k = 0; k < outputs; ++k) {
    margins[k * stride] = softmax.probability(0, margins[k * stride]);
  }
}

ELL_SHARED double starting_margin(double intercept, const double* offset, Index row) {
  return offset != nullptr ? intercept + offset[row] : intercept;
}

struct Loss {
  Family family;
  int outputs;
  // Weights and residuals are divided by 2 to these powers, which brings any into a float's range.
  int weight_exponent;
  int residual_exponent;

  ELL_SHARED Units units() const { return {weight_exponent + residual_exponent, weight_exponent}; }

  // `weights` may be null. A gaussian loss has an outcome for each output, `outcome_stride` apart.
  template <int kLanes>
  ELL_SHARED void gradients(const double* margins, Index stride, const double* outcome,
                            const double* weights, Gradient* out, Index outcome_stride = 0) const {
    double w[kLanes];
    for (int i = 0; i < kLanes; ++i) w[i] = 1;
    if (weights != nullptr) {
      for (int i = 0; i < kLanes; ++i) w[i] = weights[i];
    }
    const double per_weight = power_of_two(-weight_exponent);
    const auto weighted = [&](int i, double g, double h) {
      const double scaled = w[i] * per_weight;
      return narrow(w[i] > 0 ? g * scaled : 0, h * scaled, w[i]);
    };
    if (family == Family::kGaussian) {
      const double per_residual = power_of_two(-residual_exponent);
      for (int k = 0; k < outputs; ++k) {
        for (int i = 0; i < kLanes; ++i) {
          const double residual = margins[k * stride + i] - outcome[k * outcome_stride + i];
          out[k * stride + i] = weighted(i, residual * per_residual, 1);
        }
      }
    } else if (family == Family::kBinomial) {
      for (int i = 0; i < kLanes; ++i) {
        const Chances p = logistic(margins[i]);
        out[i] = weighted(i, p.yes * (1 - outcome[i]) - p.no * outcome[i], p.yes * p.no);
      }
    } else {
      // Twice the Hessian's diagonal bounds the whole matrix, so the classes may step together.
      const Softmax<kLanes> softmax(margins, stride, outputs);
      for (int k = 0; k < outputs; ++k) {
        for (int i = 0; i < kLanes; ++i) {
          const double p = softmax.probability(i, margins[k * stride + i]);
          out[k * stride + i] = weighted(i, outcome[i] == k ? p - 1 : p, 2 * p * (1 - p));
        }
      }
    }
  }
};

}  // namespace ell
