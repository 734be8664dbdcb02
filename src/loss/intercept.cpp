#include "loss/intercept.h"

#include <algorithm>

#include "base/error.h"
#include "loss/labels.h"

namespace ell {
namespace {

// A class with no rows counts as half a row, which keeps its margin finite.
double log_share(double class_weight, const LabelTotals& totals) {
  const double share = class_weight > 0 ? class_weight / totals.weight.value()
                                        : 0.5 / static_cast<double>(totals.weighted_rows);
  return log_of(greater(share, std::numeric_limits<double>::min()));
}

double half_a_row(const LabelTotals& totals) {
  return 0.5 * totals.weight.value() / static_cast<double>(totals.weighted_rows + 1);
}

// The root of a rising function, which gives its value and slope, by Newton's method. Steps at most
// double the reach, which starts at `unit`; those that leave the bracket or stall halve it instead.
template <class Function>
double find_root(double start, double unit, Function function) {
  constexpr int kMostSteps = 200;
  double low = -kInfinity;
  double high = kInfinity;
  double x = start;
  double last_change = kInfinity;
  for (int step = 0; step < kMostSteps; ++step) {
    const auto [value, slope] = function(x);
    if (value == 0) break;
    (value > 0 ? high : low) = x;
    const double reach = unit + std::abs(x - start);
    const double change = std::clamp(-value / slope, -reach, reach);
    if (std::abs(change) < reach * 0x1p-40 || x + change == x) break;
    // The error is squared at each step, so one more pass would only confirm this one.
    const double gain = change / last_change;
    if (step > 0 && std::abs(gain) < 0x1p-6 && std::abs(change) * gain * gain < reach * 0x1p-40) {
      return x + change;
    }
    const bool stalls = step > 8 && std::abs(change) > last_change / 2;
    last_change = std::abs(change);
    const double next = x + (stalls ? std::copysign(reach, change) : change);
    x = next > low && next < high ? next : 0.5 * (low + high);
    if (x == low || x == high) break;
  }
  return x;
}

template <Family kFamily>
std::array<double, 2> sum_derivatives(const Loss& loss, int output, double intercept,
                                      const Labels& labels) {
  return labels.sums([&](const RowLabels& row) {
    Derivatives d =
        loss.derivatives<kFamily>(output, intercept + row.offset, row.outcome, row.outcome_stride);
    // The true curvature gets there in fewer passes.
    if (kFamily == Family::kHuber && d.h < 1) d.h = 0;
    return d;
  });
}

template <Family kFamily>
double minimise(const Loss& loss, int output, double start, double unit, const Labels& labels) {
  return find_root(start, unit, [&](double intercept) {
    return sum_derivatives<kFamily>(loss, output, intercept, labels);
  });
}

double binomial_beside_offset(const Loss& loss, int output, const Labels& labels,
                              const LabelTotals& totals) {
  const auto [events, others] = labels.sums([&](const RowLabels& row) {
    const double y = row.outcome[output * row.outcome_stride];
    return std::array{y, 1 - y};
  });
  const double pull = others == 0 ? half_a_row(totals) : events == 0 ? -half_a_row(totals) : 0;
  return find_root(0, 1, [&](double intercept) {
    const auto [g, h] = sum_derivatives<Family::kBinomial>(loss, output, intercept, labels);
    return std::array{g + pull, h};
  });
}

// An outcome of all zeros counts half a row.
double log_ratio(double seen, double fitted, const LabelTotals& totals) {
  if (!std::isfinite(seen)) return seen;
  return bounded_log_of((seen > 0 ? seen : half_a_row(totals)) / fitted);
}

// With the log link and a variance of mean^power, the best constant is a ratio of two sums. Each
// is taken relative to its largest exponential.
double log_mean(double power, const Labels& labels, const LabelTotals& totals) {
  const auto seen_exponent = [&](const RowLabels& row) {
    return *row.outcome > 0 ? (1 - power) * row.offset : -kInfinity;
  };
  const auto fitted_exponent = [&](const RowLabels& row) { return (2 - power) * row.offset; };
  const double seen_top = labels.largest(seen_exponent);
  const double fitted_top = labels.largest(fitted_exponent);
  const auto [seen, fitted] = labels.sums([&](const RowLabels& row) {
    return std::array{*row.outcome > 0 ? *row.outcome * exp_of(seen_exponent(row) - seen_top) : 0,
                      exp_of(fitted_exponent(row) - fitted_top)};
  });
  return log_ratio(seen, fitted, totals) +
         (seen == 0 ? -fitted_top / (2 - power) : seen_top - fitted_top);
}

double aft_intercept(const Loss& loss, const Labels& labels) {
  const auto [bounded_above, bounded_below] = labels.sums([](const RowLabels& row) {
    const double status = row.outcome[row.outcome_stride];
    return std::array{status != kRightCensored ? 1.0 : 0.0, status != kLeftCensored ? 1.0 : 0.0};
  });
  if (bounded_above == 0 || bounded_below == 0) {
    fail(Fault::kInput, "The outcome has no event: every time with a weight is ",
         bounded_above == 0 ? "right" : "left", "-censored.");
  }
  const auto [log_times, weight] = labels.sums([](const RowLabels& row) {
    return std::array{bounded_log_of(*row.outcome) - row.offset, 1.0};
  });
  return minimise<Family::kAft>(loss, 0, log_times / weight, loss.shape, labels);
}

double residual_quantile(double level, const Labels& labels) {
  return labels.quantile(level, [](const RowLabels& row) { return row.residual(); });
}

double mean_residual(int outcome, const LabelTotals& totals) {
  return totals.residuals[outcome].weighted.value() / totals.weight.value();
}

// For the families that need no pass over the rows.
std::optional<double> intercept_from_totals(const Loss& loss, int output, const LabelTotals& totals,
                                            bool has_offset) {
  if (loss.family == Family::kGiven) return 0;
  if (loss.family == Family::kGaussian) return mean_residual(output, totals);
  if (loss.family == Family::kMultinomial) {
    return log_share(totals.class_weights[output].value(), totals);
  }
  if (has_offset) return {};
  if (loss.family == Family::kPoisson || loss.family == Family::kGamma ||
      loss.family == Family::kTweedie) {
    return log_ratio(totals.residuals[0].weighted.value(), totals.weight.value(), totals);
  }
  if (loss.family != Family::kBinomial) return {};
  const ExactSum& events = totals.residuals[output].weighted;
  return log_share(events.value(), totals) - log_share((totals.weight - events).value(), totals);
}

double intercept_from_rows(const Loss& loss, int output, const Labels& labels,
                           const LabelTotals& totals) {
  switch (loss.family) {
    case Family::kBinomial:
      return binomial_beside_offset(loss, output, labels, totals);
    case Family::kPoisson:
      return log_mean(1, labels, totals);
    case Family::kGamma:
      return log_mean(2, labels, totals);
    case Family::kTweedie:
      return log_mean(loss.shape, labels, totals);
    case Family::kHuber:
      return minimise<Family::kHuber>(loss, 0, residual_quantile(0.5, labels),
                                      lesser(loss.shape, totals.residuals[0].largest), labels);
    case Family::kExpectile:
      return minimise<Family::kExpectile>(loss, output, mean_residual(0, totals),
                                          totals.residuals[0].largest, labels);
    case Family::kAft:
      return aft_intercept(loss, labels);
    default:
      return residual_quantile(loss.family == Family::kQuantile ? loss.levels[output] : 0.5,
                               labels);
  }
}

}  // namespace

std::vector<double> fit_intercept(const Loss& loss, const BinnedData& data, Context& context) {
  const LabelTotals totals = data.totals.of_all_ranks(context.comm());
  const bool has_offset = data.pages.front().shape.has_offset;
  std::optional<Labels> labels;
  std::vector<double> intercept(loss.outputs);
  for (int k = 0; k < loss.outputs; ++k) {
    const std::optional<double> known = intercept_from_totals(loss, k, totals, has_offset);
    if (!known && !labels) labels.emplace(data, totals, context);
    intercept[k] = known ? *known : intercept_from_rows(loss, k, *labels, totals);
  }
  return intercept;
}

double outcome_spread(const BinnedData& data, Context& context) {
  const Labels labels(data, data.totals.of_all_ranks(context.comm()), context);
  const double median = residual_quantile(0.5, labels);
  const auto distance = [&](const RowLabels& row) { return std::abs(row.residual() - median); };
  if (const double spread = labels.quantile(0.5, distance); spread > 0) return spread;
  const double spread = labels.quantile(
      0.5, [&](const RowLabels& row) { return distance(row) > 0 ? distance(row) : kMissing; });
  return is_missing(spread) ? 0 : spread;
}

}  // namespace ell
