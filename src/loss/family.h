// The families, as the user chooses them.
#pragma once

#include <type_traits>
#include <vector>

#include "loss/link.h"

namespace ell {

// Several binomial outcomes are multi-label. The gradients of kGiven come from outside the grower,
// and its intercept is zero.
enum class Family {
  kGaussian,
  kBinomial,
  kMultinomial,
  kGiven,
  kPoisson,
  kGamma,
  kTweedie,
  kHuber,
  kExpectile,
  kQuantile,
  kAbsolute,
  kAft
};

// Of the errors in log time, for kAft.
enum class Distribution { kNormal, kLogistic, kExtreme };

constexpr int kMostLevels = 100;

struct FamilyChoice {
  Family family = Family::kGaussian;
  InverseLink link = InverseLink::kIdentity;
  int given_outputs = 1;       // for kGiven
  double shape = 0;            // Tweedie's power, Huber's delta, or the scale of kAft
  std::vector<double> levels;  // of quantiles or expectiles, rising
  Distribution distribution = Distribution::kNormal;
};

template <Family kFamily>
using FamilyConstant = std::integral_constant<Family, kFamily>;

// Calls `visit` with the family as a constant, so that each has loops and kernels of its own.
// It is not called for kGiven.
template <class Visit>
void with_family(Family family, Visit visit) {
  const auto offer = [&](auto... constants) {
    ((family == decltype(constants)::value ? visit(constants) : void()), ...);
  };
  offer(FamilyConstant<Family::kGaussian>{}, FamilyConstant<Family::kBinomial>{},
        FamilyConstant<Family::kMultinomial>{}, FamilyConstant<Family::kPoisson>{},
        FamilyConstant<Family::kGamma>{}, FamilyConstant<Family::kTweedie>{},
        FamilyConstant<Family::kHuber>{}, FamilyConstant<Family::kExpectile>{},
        FamilyConstant<Family::kQuantile>{}, FamilyConstant<Family::kAbsolute>{},
        FamilyConstant<Family::kAft>{});
}

}  // namespace ell
