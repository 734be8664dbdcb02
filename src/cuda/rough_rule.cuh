// Merits in floats, which take a third of the instructions. They only say which few cuts are worth
// judging exactly, so they cannot change a tree.
#pragma once

#include "tree/split_rule.h"

namespace ell {

class RoughRule {
 public:
  __device__ explicit RoughRule(const SplitRule& rule)
      : lambda_(static_cast<float>(rule.lambda_)),
        enough_hessian_(static_cast<float>(rule.min_hessian_) * (1 + kSlack)) {}

  // Taking `alpha` from a gradient could cancel all the bits that a float has of it.
  __device__ static bool suits(const SplitRule& rule) { return rule.alpha_ == 0; }

  // Raises `sure` to the cut's merit, unless a child may be too light.
  __device__ float merit(GradientSum left, GradientSum total, float& sure) const {
    const GradientSum right = total - left;
    const auto left_h = static_cast<float>(left.h);
    const auto right_h = static_cast<float>(right.h);
    const float sum = score(left.g, left_h) + score(right.g, right_h);
    if (fminf(left_h, right_h) >= enough_hessian_) sure = fmaxf(sure, sum);
    return sum;
  }

  // A cut with less than this cannot equal one that has `merit`.
  __device__ static float rival_of(float merit) { return merit * (1 - kSlack) - 0x1p-100F; }

 private:
  static constexpr float kSlack = 0x1p-18F;  // the roundings come to less than 2^-20

  __device__ float score(std::int64_t g, float h) const {
    const auto rough_g = static_cast<float>(g);
    return __fdividef(rough_g * rough_g, h + lambda_);
  }

  float lambda_;
  float enough_hessian_;
};

}  // namespace ell
