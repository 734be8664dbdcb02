#include "loss/intercept.h"

#include <algorithm>

#include "base/error.h"

namespace ell {
namespace {

// A class with no rows counts as half a row, which keeps its margin finite.
double log_share(double class_weight, const LabelTotals& totals) {
  const double share = class_weight > 0 ? class_weight / totals.weight.value()
                                        : 0.5 / static_cast<double>(totals.weighted_rows);
  return log_of(greater(share, std::numeric_limits<double>::min()));
}

// Sums of a binomial outcome's weights, and of its derivatives at one intercept.
struct BinomialSums {
  ExactSum events;
  ExactSum slope;
  ExactSum curvature;
};

BinomialSums sum_binomial(const std::vector<Page>& pages, double intercept, Context& context) {
  constexpr int kRowsATask = 65536;
  std::vector<BinomialSums> parts(context.team().size());
  for (const Page& page : pages) {
    const PageView view = page.view();
    context.team().run(divide_up(view.rows, kRowsATask), Index{view.rows} * 50,
                       [&](Index task, int worker) {
                         BinomialSums& sums = parts[worker];
                         const auto end = lesser<Index>((task + 1) * kRowsATask, view.rows);
                         for (Index i = task * kRowsATask; i < end; ++i) {
                           const double w = view.weights != nullptr ? view.weights[i] : 1;
                           const Chances p = logistic(starting_margin(intercept, view.offset, i));
                           sums.events.add(w * view.outcome[i]);
                           sums.slope.add(w * (view.outcome[i] > 0 ? -p.no : p.yes));
                           sums.curvature.add(w * p.yes * p.no);
                         }
                       });
  }
  for (size_t i = 1; i < parts.size(); ++i) {
    parts[0].events.add(parts[i].events);
    parts[0].slope.add(parts[i].slope);
    parts[0].curvature.add(parts[i].curvature);
  }
  return parts[0];
}

// Newton's method, kept inside a bracket of the root and to steps that at most double its reach.
double binomial_beside_offset(const BinnedData& data, Context& context) {
  constexpr int kMostSteps = 100;
  std::vector<Page> pages = data.pages;
  for (Page& page : pages) page = on_host(page, context.budget(), {false, false, true});
  const double total = data.totals.weight.value();
  const double half_row = 0.5 * total / static_cast<double>(data.totals.weighted_rows + 1);
  double low = -kInfinity;
  double high = kInfinity;
  double intercept = 0;
  for (int step = 0; step < kMostSteps; ++step) {
    const BinomialSums sums = sum_binomial(pages, intercept, context);
    const bool no_events = sums.events.value() == 0;
    const bool all_events = (data.totals.weight - sums.events).value() == 0;
    const double slope = sums.slope.value() + (all_events ? half_row : no_events ? -half_row : 0);
    if (slope == 0) break;
    (slope > 0 ? high : low) = intercept;
    const double reach = 1 + std::abs(intercept);
    const double change = std::clamp(-slope / sums.curvature.value(), -reach, reach);
    if (std::abs(change) < reach * 0x1p-40) break;
    const double next = intercept + change;
    intercept = next > low && next < high ? next : 0.5 * (low + high);
  }
  return intercept;
}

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

}  // namespace

Loss make_loss(Family family, const BinnedData& data) {
  const LabelTotals& totals = data.totals;
  const auto classes = static_cast<int>(totals.class_weights.size());
  if (totals.weighted_rows == 0) fail(Fault::kInput, "No row has a positive weight.");
  if (family == Family::kBinomial && totals.first_non_binary_row) {
    fail(Fault::kInput, "A binomial outcome must be 0 or 1; row ", *totals.first_non_binary_row + 1,
         " is not.");
  }
  if (family == Family::kMultinomial && (classes < 2 || data.pages.front().shape.has_offset)) {
    fail(Fault::kInput, "A multinomial outcome needs two or more classes, and takes no offset.");
  }
  if (family != Family::kGaussian && totals.outcomes() > 1) {
    fail(Fault::kInput, "Only a gaussian model can have several outcomes.");
  }
  return {family, family == Family::kMultinomial ? classes : totals.outcomes(),
          usable_exponent(totals.largest_weight),
          family == Family::kGaussian ? residual_exponent(totals.residuals) : 0};
}

std::vector<double> fit_intercept(const Loss& loss, const BinnedData& data, Context& context) {
  const LabelTotals& totals = data.totals;
  if (loss.family == Family::kBinomial) {
    if (data.pages.front().shape.has_offset) return {binomial_beside_offset(data, context)};
    const ExactSum& events = totals.residuals[0].weighted;
    return {log_share(events.value(), totals) -
            log_share((totals.weight - events).value(), totals)};
  }
  std::vector<double> intercept;
  intercept.reserve(loss.outputs);
  for (int k = 0; k < loss.outputs; ++k) {
    intercept.push_back(loss.family == Family::kGaussian
                            ? totals.residuals[k].weighted.value() / totals.weight.value()
                            : log_share(totals.class_weights[k].value(), totals));
  }
  return intercept;
}

}  // namespace ell
