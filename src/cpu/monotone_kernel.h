// The scan of a band under monotone constraints.
#pragma once

#include "cpu/scan_kernel.h"

namespace ell::cpu {
namespace {

ELL_SHARED double merit_of(const MonotoneRule& rule, std::int64_t g, std::int64_t h,
                           std::int64_t total_g, std::int64_t total_h, double direction) {
  return rule.merit(to_double(g), to_double(h), to_double(total_g - g), to_double(total_h - h),
                    direction);
}

template <bool kAnyMissing>
BandBest scan_directed(const GradientSum* __restrict cells, const GradientSum* next, int symbols,
                       const MonotoneRule rule, const std::int8_t* directions, std::int64_t total_g,
                       std::int64_t total_h) {
  BandBest best;
  std::int64_t g[kBandFeatures] = {};
  std::int64_t h[kBandFeatures] = {};
  double ways[kBandFeatures];
  for (Index symbol = 0; symbol + 1 < symbols; ++symbol) {
    const GradientSum* line = cells + symbol * kBandFeatures;
    __builtin_prefetch(next + symbol * kBandFeatures, 0, 2);
    __builtin_prefetch(next + symbol * kBandFeatures + kBandFeatures / 2, 0, 2);
    for (int i = 0; symbol < 2 && i < kBandFeatures; ++i) {
      ways[i] = MonotoneRule::direction_at(directions[i], static_cast<int>(symbol));
    }
#pragma omp simd
    for (int i = 0; i < kBandFeatures; ++i) {
      g[i] += line[i].g;
      h[i] += line[i].h;
      best.offer(i, merit_of(rule, g[i], h[i], total_g, total_h, ways[i]), 2 * symbol);
      if constexpr (kAnyMissing) {
        best.offer(i,
                   merit_of(rule, g[i] - cells[i].g, h[i] - cells[i].h, total_g, total_h, ways[i]),
                   2 * symbol + 1);
      }
    }
  }
  return best;
}

inline Choice scan_monotone(const GradientSum* cells, const GradientSum* next, const Band& band,
                            int first_feature, const MonotoneRule& rule,
                            const std::int8_t* directions, GradientSum total) {
  const auto scanner = any_missing(cells, band) ? scan_directed<true> : scan_directed<false>;
  return scanner(cells, next, band.symbols, rule, directions + first_feature, total.g, total.h)
      .choice(band, first_feature);
}

}  // namespace
}  // namespace ell::cpu
