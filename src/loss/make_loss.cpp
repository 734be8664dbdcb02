// The number of a loss's outputs, and the units of its gradients.
#include <algorithm>

#include "base/error.h"
#include "loss/intercept.h"

namespace ell {
namespace {

int usable_exponent(double x) { return std::clamp(exponent_of(x), -1000, 1000); }

// One power of two must bring every outcome's residuals into a float's range. It is the smallest
// outcome's, if that leaves the largest room to grow; the smallest needs room to shrink.
int residual_exponent(const std::vector<ResidualTotals>& residuals) {
  constexpr int kMostAbove = 90;
  constexpr int kMostBelow = 45;
  std::vector<std::pair<int, size_t>> sizes;
  for (size_t k = 0; k < residuals.size(); ++k) {
    if (residuals[k].largest > 0) sizes.emplace_back(usable_exponent(residuals[k].largest), k);
  }
  if (sizes.empty()) return 0;
  const auto [least, most] = std::minmax_element(sizes.begin(), sizes.end());
  if (most->first - least->first > kMostAbove + kMostBelow) {
    fail(Fault::kInput, "Outcome ", most->second + 1, " is over 1e40 times the size of outcome ",
         least->second + 1, ". Rescale one of them, or fit them apart.");
  }
  return greater(least->first, most->first - kMostAbove);
}

int count_outputs(const FamilyChoice& choice, const BinnedData& data) {
  const int outcomes = data.totals.outcomes();
  const auto classes = static_cast<int>(data.totals.class_weights.size());
  const Family family = choice.family;
  if (family == Family::kGiven) return choice.given_outputs;
  if (family == Family::kGaussian || family == Family::kBinomial) return outcomes;
  if ((family == Family::kAft) != (outcomes > 1)) {
    fail(Fault::kInput, "The outcome has the wrong number of columns for the family.");
  }
  if (family != Family::kMultinomial) return greater(static_cast<int>(choice.levels.size()), 1);
  if (classes < 2 || data.pages.front().shape.has_offset) {
    fail(Fault::kInput, "A multinomial outcome needs two or more classes, and takes no offset.");
  }
  return classes;
}

}  // namespace

Loss unscaled_loss(const FamilyChoice& choice, int outputs) {
  if (choice.levels.size() > kMostLevels) fail(Fault::kInput, "There are too many levels.");
  Loss loss{choice.family, outputs, 0, 0, 0, choice.link, choice.distribution, choice.shape, {}};
  std::ranges::copy(choice.levels, loss.levels);
  return loss;
}

Loss make_loss(const FamilyChoice& choice, const BinnedData& data, Comm& comm) {
  const LabelTotals totals = data.totals.of_all_ranks(comm);
  if (totals.weighted_rows == 0) fail(Fault::kInput, "No row has a positive weight.");
  Loss loss = unscaled_loss(choice, count_outputs(choice, data));
  loss.weight_exponent = usable_exponent(totals.largest_weight);
  const Family family = loss.family;
  if (family == Family::kGaussian || family == Family::kExpectile) {
    loss.residual_exponent = residual_exponent(totals.residuals);
  } else if (family == Family::kHuber) {
    loss.residual_exponent =
        lesser(residual_exponent(totals.residuals), usable_exponent(loss.shape));
  } else if (family == Family::kPoisson || family == Family::kTweedie) {
    const double largest = totals.largest_outcome > 0 ? totals.largest_outcome : 1;
    const double power = family == Family::kPoisson ? 1 : 2 - loss.shape;
    // Small means need more of a float's range than overshooting ones do.
    loss.residual_exponent = loss.hessian_exponent =
        static_cast<int>(usable_exponent(largest) * power) - 20;
  }
  return loss;
}

}  // namespace ell
