// The negative log-likelihood of an accelerated failure time model: log(time) is the margin plus
// `scale` times an error z. Tails are taken in logarithms, so that none underflows.
#pragma once

#include "loss/family.h"

namespace ell {

// A survival outcome's columns are time and status, then the upper end if any row can have one.
constexpr int kSurvivalColumns = 3;
constexpr double kRightCensored = 0;
constexpr double kEvent = 1;
constexpr double kLeftCensored = 2;
constexpr double kIntervalCensored = 3;

struct Lifetime {
  double time;
  double status;
  double upper;
};

ELL_SHARED Lifetime lifetime_at(const double* outcome, Index stride) {
  const double status = outcome[stride];
  return {outcome[0], status, status == kIntervalCensored ? outcome[2 * stride] : 0};
}

// A loss and its first two derivatives.
struct Curve {
  double value;
  double slope;
  double bend;
};

// Beyond this, e^z would overflow in the products that follow.
ELL_SHARED double tame_exp_of(double z) { return exp_of(lesser(z, 300.0)); }

// Minus the logarithm of the density.
ELL_SHARED Curve density_loss(Distribution distribution, double z) {
  constexpr double kLogRootTwoPi = 0.9189385332046728;
  if (distribution == Distribution::kNormal) return {z * z / 2 + kLogRootTwoPi, z, 1};
  if (distribution == Distribution::kLogistic) {
    const Chances p = logistic(z);
    return {2 * softplus(z) - z, p.yes - p.no, 2 * p.yes * p.no};
  }
  const double hazard = tame_exp_of(z);
  return {hazard - z, hazard - 1, hazard};
}

ELL_SHARED Curve normal_upper_tail_loss(double z) {
  const double surprise = density_loss(Distribution::kNormal, z).value;
  const double ratio = mills_ratio(fabs(z));
  if (z < 0) {
    const double density = exp_of_negative(-surprise);
    const double hazard = density / (1 - density * ratio);
    return {-log_of_one_plus(-density * ratio), hazard, hazard * (hazard - z)};
  }
  const double hazard = 1 / ratio;
  return {surprise - bounded_log_of(ratio), hazard, z < 1e4 ? hazard * (hazard - z) : 1};
}

ELL_SHARED Curve extreme_lower_tail_loss(double z) {
  const double hazard = tame_exp_of(z);
  if (hazard < 1e-6) return {hazard / 2 - z, hazard / 2 - 1, hazard / 2};
  const double below = one_less_exp_of_minus(hazard);
  const double rate = hazard * exp_of_negative(-hazard) / below;
  return {-log_of(below), -rate, rate * (rate + hazard - 1)};
}

// Minus the logarithm of the chance of an error above z, or below it.
ELL_SHARED Curve tail_loss(Distribution distribution, double z, bool above) {
  if (distribution == Distribution::kExtreme) {
    if (!above) return extreme_lower_tail_loss(z);
    const double hazard = tame_exp_of(z);
    return {hazard, hazard, hazard};
  }
  const double sign = above ? 1 : -1;
  if (distribution == Distribution::kLogistic) {
    const Chances p = logistic(sign * z);
    return {softplus(sign * z), sign * p.yes, p.yes * p.no};
  }
  const Curve tail = normal_upper_tail_loss(sign * z);
  return {tail.value, sign * tail.slope, tail.bend};
}

// The chance of an interval is a difference of two tails, taken on the side where they are small.
ELL_SHARED Curve interval_loss(Distribution distribution, double low, double high) {
  const double middle = (low + high) / 2;
  if (high - low < 1e-4) {
    const Curve point = density_loss(distribution, middle);
    return {point.value - bounded_log_of(high - low), point.slope, point.bend};
  }
  const bool above = middle > 0;
  const Curve wide = tail_loss(distribution, above ? low : high, above);
  const Curve slim = tail_loss(distribution, above ? high : low, above);
  const double gap = slim.value - wide.value;
  if (!(gap > 0 && gap < 700)) return wide;
  const double share = one_less_exp_of_minus(gap);
  const double odds = exp_of_negative(-gap) / share;
  const double parting = slim.slope - wide.slope;
  return {wide.value - bounded_log_of(share), wide.slope - odds * parting,
          wide.bend - odds * (slim.bend - wide.bend) + odds * parting * parting / share};
}

// As a function of the margin.
ELL_SHARED Curve aft_loss(Distribution distribution, double scale, double margin, Lifetime life) {
  const double per_scale = 1 / scale;
  const double log_time = bounded_log_of(life.time);
  const double z = (log_time - margin) * per_scale;
  Curve curve{};
  if (life.status == kEvent) {
    curve = density_loss(distribution, z);
    curve.value += log_time + bounded_log_of(scale);
  } else if (life.status == kIntervalCensored) {
    curve = interval_loss(distribution, z, (bounded_log_of(life.upper) - margin) * per_scale);
  } else {
    curve = tail_loss(distribution, z, life.status == kRightCensored);
  }
  return {curve.value, -curve.slope * per_scale, greater(curve.bend, 0.0) * per_scale * per_scale};
}

}  // namespace ell
