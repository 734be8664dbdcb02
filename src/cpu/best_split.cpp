#include "cpu/best_split.h"

namespace ell::cpu {
namespace {

// One feature's cells.
struct FeatureCells {
  const GradientSum* first;
  Index target_stride;

  FeatureCells(const BandCells& cells, Index band, int feature)
      : first(cells.of(0, band) + feature % kBandFeatures), target_stride(cells.target_stride) {}

  GradientSum operator()(int target, Index symbol) const {
    return first[target * target_stride + symbol * kBandFeatures];
  }

  GradientSum left_of_numeric(int target, int position) const {
    GradientSum sum{};
    for (int symbol = position % 2; symbol <= position / 2; ++symbol) {
      sum = sum + (*this)(target, symbol);
    }
    return sum;
  }
};

// Whether the first target's SplitRule can do the rule's work, which is quicker.
bool is_plain(const VectorRule& rule) { return rule.targets() == 1; }
bool is_plain(const MonotoneRule& /*rule*/) { return false; }

template <class Rule>
Split numeric_split(FeatureCells cells, Choice choice, const Rule& rule,
                    const GradientSum* totals) {
  const auto left = [&](int target) { return cells.left_of_numeric(target, choice.position); };
  if (is_plain(rule)) return rule[0].numeric_split(choice, left(0), cells(0, 0), *totals);
  Split split = rule.numeric_split(choice, rule.tally(left, totals), cells(0, 0).h > 0, totals);
  split.left = left(0);
  return split;
}

template <class Rule>
Split best_categorical(FeatureCells cells, int symbols, int feature, const Rule& rule,
                       const GradientSum* totals) {
  const bool alone = is_plain(rule);
  const int leader = alone ? 0 : rule.leading_target(cells, symbols, totals);
  std::array<std::pair<double, int>, kSymbols> order;
  int levels = 0;
  for (int symbol = 0; symbol < symbols; ++symbol) {
    if (cells(0, symbol).h == 0) continue;
    order[levels++] = {rule[leader].level_key(cells(leader, symbol), totals[leader]), symbol};
  }
  std::sort(order.begin(), order.begin() + levels);

  Split best;
  bool heavier_left = false;
  std::array<GradientSum, kMostTargets> left;
  std::fill_n(left.begin(), rule.targets(), GradientSum{});
  for (int taken = 1; taken < levels; ++taken) {
    const auto with_level = [&](int t) {
      return left[t] = left[t] + cells(t, order[taken - 1].second);
    };
    const Tally tally = alone ? Tally{} : rule.tally(with_level, totals);
    const double merit = alone ? rule[0].merit(with_level(0), *totals) : rule.merit(tally);
    const Choice choice{merit, feature, taken};
    if (!choice.beats(best.choice)) continue;
    best = {choice, left[0], {}};
    heavier_left = alone ? left_is_heavier(left[0], *totals) : VectorRule::left_is_heavier(tally);
  }
  best.choice = rule.categorical_choice(best.choice, levels, leader, totals);
  if (heavier_left) {
    std::fill_n(best.goes_left.words, SymbolSet::kWords, ~0U);
    for (int i = best.choice.position; i < levels; ++i) best.goes_left.flip(order[i].second);
  } else {
    for (int i = 0; i < best.choice.position; ++i) best.goes_left.flip(order[i].second);
  }
  return best;
}

// `scan` gives the best numeric choice of a band.
template <class Rule, class Scan>
Split best_by(const BandCells& cells, Index first_band, const ColumnMask& mask, const Rule& rule,
              const GradientSum* totals, Scan scan) {
  Split best;
  Choice numeric;
  for (Index b = 0; b < cells.bands.size(); ++b) {
    const Band band = mask.empty() ? cells.bands[b] : masked(cells.bands[b], mask[first_band + b]);
    const auto first_feature = static_cast<int>((first_band + b) * kBandFeatures);
    if (band.numeric != 0) {
      const Choice choice = scan(b, band, first_feature);
      if (choice.beats(numeric)) numeric = choice;
    }
    for (int i = 0; band.categorical >> i != 0; ++i) {
      if ((band.categorical >> i & 1) == 0) continue;
      const Split split = best_categorical({cells, b, i}, lesser(band.symbols, kSymbols),
                                           first_feature + i, rule, totals);
      if (split.choice.beats(best.choice)) best = split;
    }
  }
  if (!numeric.beats(best.choice)) return best;
  const Index band = numeric.feature / kBandFeatures - first_band;
  const Split split = numeric_split({cells, band, numeric.feature}, numeric, rule, totals);
  return split.choice.beats(best.choice) ? split : best;
}

}  // namespace

// The children's weights are rounded apart, so with several targets this errs towards yes.
bool can_split(const VectorRule& rule, const GradientSum* totals) {
  if (rule.targets() == 1) return rule[0].can_split(*totals);
  const double half = rule.tally([&](int t) { return totals[t]; }, totals).left_weight * 0.500001;
  return rule.merit({1, half, half}) > 0;
}

Split best_split(const BandCells& cells, const BandCells& next, Index first_band,
                 const ColumnMask& mask, const VectorRule& rule, const GradientSum* totals,
                 const Monotony& monotony, const Kernels& kernels) {
  if (monotony.directions != nullptr) {
    const MonotoneRule bounded(rule[0], monotony.bounds, *totals);
    return best_by(cells, first_band, mask, bounded, totals,
                   [&](Index b, const Band& band, int first_feature) {
                     return kernels.scan_monotone(cells.of(0, b), next.of(0, b), band,
                                                  first_feature, bounded, monotony.directions,
                                                  *totals);
                   });
  }
  return best_by(
      cells, first_band, mask, rule, totals, [&](Index b, const Band& band, int first_feature) {
        return rule.targets() == 1 ? kernels.scan(cells.of(0, b), next.of(0, b), band,
                                                  first_feature, rule[0], *totals)
                                   : kernels.scan_targets(cells.of(0, b), cells.target_stride, band,
                                                          first_feature, rule, totals);
      });
}

GradientSum left_sum(const BandCells& cells, int target, const Split& split) {
  const FeatureCells mine(cells, 0, split.choice.feature);
  const Band& band = cells.bands[0];
  if ((band.numeric >> split.choice.feature % kBandFeatures & 1) != 0) {
    return mine.left_of_numeric(target, split.choice.position);
  }
  GradientSum sum{};
  for (int symbol = 0; symbol < lesser(band.symbols, kSymbols); ++symbol) {
    if (split.goes_left.contains(symbol)) sum = sum + mine(target, symbol);
  }
  return sum;
}

}  // namespace ell::cpu
