#include "data/cuts.h"

#include <algorithm>
#include <functional>

namespace ell {
namespace {

double own_weight(const SummaryEntry& entry) { return entry.least_through - entry.most_below; }

// Halfway where that separates the two, so that new values join the nearer bin.
double cut_between(double low, double high) {
  const double middle = 0.5 * low + 0.5 * high;
  return middle > low && middle <= high ? middle : high;
}

// The least weight that earns a value its own bin: a fair share of what the heavier ones leave.
double heavy_threshold(Entries entries, int bins) {
  std::vector<double> weights(entries.count);
  std::transform(entries.data, entries.data + entries.count, weights.begin(), own_weight);
  double rest = entries.total();
  if (*std::ranges::max_element(weights) * bins < rest) return kInfinity;
  std::partial_sort(weights.begin(), weights.begin() + bins, weights.end(), std::greater<>());
  double threshold = kInfinity;
  for (int taken = 0; taken < bins - 1 && weights[taken] * (bins - taken) >= rest; ++taken) {
    threshold = weights[taken];
    rest -= threshold;
  }
  return threshold;
}

std::vector<double> cuts_by_weight(Entries entries, int bins) {
  const int last = entries.count - 1;
  const double threshold = heavy_threshold(entries, bins);
  const auto heavy = [&](int i) { return own_weight(entries.data[i]) >= threshold; };
  const auto weight = [&](int i) {
    return (i < last ? entries.boundary(i) : entries.total()) -
           (i > 0 ? entries.boundary(i - 1) : 0);
  };
  // The weight and the heavy values that lie after entry i.
  double light_weight = 0;
  int heavy_values = 0;
  for (int i = 0; i <= last; ++i) {
    light_weight += heavy(i) ? 0 : weight(i);
    heavy_values += heavy(i) ? 1 : 0;
  }
  // Light bins aim at even steps, so errors do not add up. The steps are set anew when a heavy
  // value forces a cut, or a cut misses its aim by half a step.
  double step = light_weight / (bins - heavy_values);
  double aim = light_weight - step;
  std::vector<double> cuts;
  for (int i = 0; i < last && bins > 1; ++i) {
    light_weight -= heavy(i) ? 0 : weight(i);
    heavy_values -= heavy(i) ? 1 : 0;
    const bool forced = heavy(i) || heavy(i + 1);
    // Light values open a bin only if that leaves one for each heavy value to come.
    const bool room = bins - heavy_values > (heavy(i + 1) ? 0 : 1);
    if (!room || !(forced || light_weight - 0.5 * weight(i + 1) < aim)) continue;
    const SummaryEntry low = entries.data[i];
    const SummaryEntry high = entries.data[i + 1];
    // Pruned values may lie in the gap; they must not share a heavy value's bin.
    const bool gap = high.most_below > low.least_through;
    cuts.push_back(gap && heavy(i)       ? std::nextafter(low.value, kInfinity)
                   : gap && heavy(i + 1) ? high.value
                                         : cut_between(low.value, high.value));
    --bins;
    if (forced || std::abs(light_weight - aim) > 0.5 * step) {
      step = light_weight / greater(bins - heavy_values, 1);
      aim = light_weight;
    }
    aim -= step;
  }
  return cuts;
}

}  // namespace

std::vector<double> choose_cuts(Entries entries, int bins) {
  if (entries.count > bins) return cuts_by_weight(entries, bins);
  std::vector<double> cuts;
  for (int i = 1; i < entries.count; ++i) {
    cuts.push_back(cut_between(entries.data[i - 1].value, entries.data[i].value));
  }
  return cuts;
}

}  // namespace ell
