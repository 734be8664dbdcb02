// Each family's loss and its derivatives, for both devices.
//
// A row's outputs lie `stride` apart, and its outcome's columns `outcome_stride` apart.
#pragma once

#include <cmath>

#include "base/fixed_point.h"
#include "loss/aft.h"
#include "loss/family.h"

namespace ell {

struct Derivatives {
  double g;
  double h;
};

struct Loss {
  Family family;
  int outputs;
  // Weights, gradients and Hessians are divided by 2 to these powers, which brings them into a
  // float's range.
  int weight_exponent;
  int residual_exponent;
  int hessian_exponent;
  // As in FamilyChoice.
  InverseLink link;
  Distribution distribution;
  double shape;
  double levels[kMostLevels];

  ELL_SHARED Units units() const {
    return {weight_exponent + residual_exponent, weight_exponent + hessian_exponent};
  }

  // A row's derivatives as it stores them. They are in the units of the two exponents already.
  ELL_SHARED Gradient weighted(double g, double h, double weight) const {
    const double scaled = weight * power_of_two(-weight_exponent);
    return narrow(weight > 0 ? g * scaled : 0, h * scaled, weight);
  }

  // One row's unweighted loss, as a mean over its outputs; NaN for kGiven. It is the deviance for
  // gaussian, Poisson, gamma and Tweedie, whose derivatives are those of half of it, and the
  // negative log-likelihood for binomial, multinomial and AFT. Quantiles and expectiles are judged
  // as they are predicted, in rising order.
  ELL_SHARED double value(const double* margins, Index stride, const double* outcome,
                          Index outcome_stride) const {
    if (family == Family::kMultinomial) {
      return Softmax<1>(margins, stride, outputs)
          .surprise(0, margins[static_cast<Index>(*outcome) * stride]);
    }
    if (family == Family::kAft) {
      return aft_loss(distribution, shape, *margins, lifetime_at(outcome, outcome_stride)).value;
    }
    const bool has_levels = family == Family::kQuantile || family == Family::kExpectile;
    double sum = 0;
    for (int k = 0; k < outputs; ++k) {
      sum += has_levels ? value_of(margins[k * stride], *outcome,
                                   levels[sorted_position(margins, stride, outputs, k)])
                        : value_of(margins[k * stride], outcome[k * outcome_stride], 0);
    }
    return outputs > 1 ? sum / outputs : sum;
  }

  // Of one output of one row, unweighted; not for kMultinomial. Where the loss is straight, `h` is
  // a stand-in: for Huber's, that of the least parabola above it, and 1 for quantiles.
  template <Family kFamily>
  ELL_SHARED Derivatives derivatives(int output, double margin, const double* outcome,
                                     Index outcome_stride) const {
    constexpr bool kOwnOutcome = kFamily == Family::kGaussian || kFamily == Family::kBinomial;
    const double y = outcome[kOwnOutcome ? output * outcome_stride : 0];
    const double excess = margin - y;
    if constexpr (kFamily == Family::kBinomial) {
      const Chances p = logistic(margin);
      return {p.yes * (1 - y) - p.no * y, p.yes * p.no};
    } else if constexpr (kFamily == Family::kPoisson) {
      const double mean = exp_of(margin);
      return {mean - y, mean};
    } else if constexpr (kFamily == Family::kGamma) {
      const double ratio = y * exp_of(-margin);
      return {1 - ratio, ratio};
    } else if constexpr (kFamily == Family::kTweedie) {
      const double fitted = exp_of((2 - shape) * margin);
      const double seen = y * exp_of((1 - shape) * margin);
      return {fitted - seen, (2 - shape) * fitted + (shape - 1) * seen};
    } else if constexpr (kFamily == Family::kHuber) {
      return {lesser(greater(excess, -shape), shape), shape / greater(fabs(excess), shape)};
    } else if constexpr (kFamily == Family::kExpectile) {
      const double side = 2 * ((excess > 0 ? 1 : 2 * levels[output]) - levels[output]);
      return {side * excess, side};
    } else if constexpr (kFamily == Family::kQuantile) {
      return {excess == 0 ? 0 : (excess > 0 ? 1 : 0) - levels[output], 1};
    } else if constexpr (kFamily == Family::kAbsolute) {
      return {excess == 0 ? 0 : (excess > 0 ? 1.0 : -1.0), 1};
    } else if constexpr (kFamily == Family::kAft) {
      const Curve curve =
          aft_loss(distribution, shape, margin, lifetime_at(outcome, outcome_stride));
      return {curve.slope, curve.bend};
    } else {
      static_assert(kFamily == Family::kGaussian);
      return {excess, 1};
    }
  }

  // Of kLanes consecutive rows. A GPU thread takes a few; the CPU takes a vector's worth, with the
  // same arithmetic in each lane. `weights` may be null.
  template <Family kFamily, int kLanes>
  ELL_SHARED void gradients(const double* margins, Index stride, const double* outcome,
                            const double* weights, Gradient* out, Index outcome_stride) const {
    double w[kLanes];
    for (int i = 0; i < kLanes; ++i) w[i] = 1;
    if (weights != nullptr) {
      for (int i = 0; i < kLanes; ++i) w[i] = weights[i];
    }
    if constexpr (kFamily == Family::kMultinomial) {
      // Twice the Hessian's diagonal bounds the whole matrix, so the classes may step together.
      const Softmax<kLanes> softmax(margins, stride, outputs);
      for (int k = 0; k < outputs; ++k) {
        for (int i = 0; i < kLanes; ++i) {
          const double p = softmax.probability(i, margins[k * stride + i]);
          out[k * stride + i] = weighted(outcome[i] == k ? p - 1 : p, 2 * p * (1 - p), w[i]);
        }
      }
    } else {
      for (int k = 0; k < outputs; ++k) {
        for (int i = 0; i < kLanes; ++i) {
          const Derivatives d = in_units<kFamily>(
              derivatives<kFamily>(k, margins[k * stride + i], outcome + i, outcome_stride));
          out[k * stride + i] = weighted(d.g, d.h, w[i]);
        }
      }
    }
  }

 private:
  // An exponential can outgrow any unit. Such a row still pulls the right way, with all its force.
  template <Family kFamily>
  ELL_SHARED Derivatives in_units(Derivatives d) const {
    constexpr double kMost = 0x1p100;
    if constexpr (kFamily == Family::kBinomial) {
      return d;
    } else if constexpr (kFamily == Family::kPoisson || kFamily == Family::kGamma ||
                         kFamily == Family::kTweedie || kFamily == Family::kAft) {
      return {lesser(greater(d.g * power_of_two(-residual_exponent), -kMost), kMost),
              lesser(d.h * power_of_two(-hessian_exponent), kMost)};
    } else {
      return {d.g * power_of_two(-residual_exponent), d.h};
    }
  }

  ELL_SHARED double value_of(double margin, double y, double level) const {
    const double size = fabs(margin - y);
    const double side = margin > y ? 1 - level : level;
    switch (family) {
      case Family::kGaussian:
        return size * size;
      case Family::kBinomial:
        return softplus(-fabs(margin)) + margin * (margin > 0 ? 1 - y : -y);
      case Family::kPoisson:
        return 2 * (y * (bounded_log_of(y) - margin) + (exp_of(margin) - y));
      case Family::kGamma:
        return 2 * ((margin - bounded_log_of(y)) + (y * exp_of(-margin) - 1));
      case Family::kTweedie: {
        const double best = y > 0 ? exp_of((2 - shape) * bounded_log_of(y)) : 0;
        return 2 * ((y * exp_of((1 - shape) * margin) - best) / (shape - 1) +
                    (exp_of((2 - shape) * margin) - best) / (2 - shape));
      }
      case Family::kHuber:
        return size > shape ? shape * (size - shape / 2) : size * size / 2;
      case Family::kExpectile:
        return side * size * size;
      case Family::kQuantile:
        return side * size;
      case Family::kAbsolute:
        return size;
      default:
        return kMissing;
    }
  }
};

}  // namespace ell
