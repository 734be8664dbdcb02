// Finds the best numeric split of a band, with one feature in each vector lane.
#pragma once

#include "cpu/kernels.h"

namespace ell::cpu {
namespace {

ELL_SHARED double to_double(std::int64_t x) {
  if (ELL_VECTOR_LANES != 4) return static_cast<double>(x);
  // AVX2 has no such conversion. Each half is exact as a mantissa, so only their sum rounds.
  const auto bits = static_cast<std::uint64_t>(x);
  const auto high = bit_cast<double>(bits >> 32 ^ 0x4530000080000000);
  const auto low = bit_cast<double>((bits & 0xffffffff) | 0x4330000000000000);
  return (high - (0x1p84 + 0x1p63 + 0x1p52)) + low;
}

ELL_SHARED double merit_of(const SplitRule& rule, std::int64_t g, std::int64_t h,
                           std::int64_t total_g, std::int64_t total_h) {
  return rule.merit(to_double(g), to_double(h), to_double(total_g - g), to_double(total_h - h));
}

struct BandBest {
  double merit[kBandFeatures] = {};
  std::int64_t position[kBandFeatures] = {};

  // Positions come in increasing order. A plain choice would compile to a branch.
  ELL_SHARED void offer(int lane, double other_merit, std::int64_t other_position) {
    position[lane] =
        greater<std::int64_t>(position[lane], other_merit > merit[lane] ? other_position : 0);
    merit[lane] = greater(merit[lane], other_merit);
  }

  ELL_SHARED Choice choice(const Band& band, int first_feature) const {
    Choice best;
    for (int i = 0; i < kBandFeatures; ++i) {
      const Choice mine{merit[i], first_feature + i, static_cast<int>(position[i])};
      if ((band.numeric >> i & 1) != 0 && mine.beats(best)) best = mine;
    }
    return best;
  }
};

template <bool kAnyMissing>
BandBest scan_symbols(const GradientSum* __restrict cells, const GradientSum* next, int symbols,
                      const SplitRule rule, std::int64_t total_g, std::int64_t total_h) {
  BandBest best;
  std::int64_t g[kBandFeatures] = {};
  std::int64_t h[kBandFeatures] = {};
  for (Index symbol = 0; symbol + 1 < symbols; ++symbol) {
    const GradientSum* line = cells + symbol * kBandFeatures;
    __builtin_prefetch(next + symbol * kBandFeatures, 0, 2);
    __builtin_prefetch(next + symbol * kBandFeatures + kBandFeatures / 2, 0, 2);
#pragma omp simd
    for (int i = 0; i < kBandFeatures; ++i) {
      g[i] += line[i].g;
      h[i] += line[i].h;
      double merit = merit_of(rule, g[i], h[i], total_g, total_h);
      std::int64_t position = 2 * symbol;
      if constexpr (kAnyMissing) {
        const double other = merit_of(rule, g[i] - cells[i].g, h[i] - cells[i].h, total_g, total_h);
        position = other > merit ? position + 1 : position;
        merit = greater(merit, other);
      }
      best.offer(i, merit, position);
    }
  }
  return best;
}

ELL_SHARED bool any_missing(const GradientSum* cells, const Band& band) {
  bool found = false;
  for (int i = 0; i < kBandFeatures; ++i) {
    found = found || ((band.numeric >> i & 1) != 0 && cells[i].h > 0);
  }
  return found;
}

inline Choice scan(const GradientSum* cells, const GradientSum* next, const Band& band,
                   int first_feature, const SplitRule& rule, GradientSum total) {
  const BandBest found =
      any_missing(cells, band)
          ? scan_symbols<true>(cells, next, band.symbols, rule, total.g, total.h)
          : scan_symbols<false>(cells, next, band.symbols, rule, total.g, total.h);
  return found.choice(band, first_feature);
}

// A Tally in each lane.
struct Tallies {
  double merit[kBandFeatures];
  double left_weight[kBandFeatures];
  double right_weight[kBandFeatures];

  ELL_SHARED Tally at(int i) const { return {merit[i], left_weight[i], right_weight[i]}; }

  ELL_SHARED void add(int i, const SplitRule& rule, VectorRule::Shares shares, std::int64_t g,
                      std::int64_t h, std::int64_t total_g, std::int64_t total_h) {
    const Tally sum = VectorRule::add(at(i), rule, shares, to_double(g), to_double(h),
                                      to_double(total_g - g), to_double(total_h - h));
    merit[i] = sum.merit;
    left_weight[i] = sum.left_weight;
    right_weight[i] = sum.right_weight;
  }
};

// One target's sums of the symbols so far.
struct RunningSums {
  std::int64_t g[kBandFeatures];
  std::int64_t h[kBandFeatures];
};

// `tallies` has kSides for each symbol: missing values to the left, and then to the right.
template <int kSides>
ELL_SHARED RunningSums tally_symbols(const GradientSum* __restrict cells, Index first, Index count,
                                     const SplitRule rule, VectorRule::Shares shares,
                                     std::int64_t total_g, std::int64_t total_h, RunningSums sums,
                                     Tallies* __restrict tallies) {
  for (Index symbol = first; symbol < first + count; ++symbol, tallies += kSides) {
    const GradientSum* line = cells + symbol * kBandFeatures;
#pragma omp simd
    for (int i = 0; i < kBandFeatures; ++i) {
      const std::int64_t g = sums.g[i] += line[i].g;
      const std::int64_t h = sums.h[i] += line[i].h;
      tallies[0].add(i, rule, shares, g, h, total_g, total_h);
      if constexpr (kSides == 2) {
        tallies[1].add(i, rule, shares, g - cells[i].g, h - cells[i].h, total_g, total_h);
      }
    }
  }
  return sums;
}

// The targets take turns at a block of symbols, whose tallies stay in the first-level cache.
template <int kSides>
BandBest scan_blocks(const GradientSum* cells, Index target_stride, int symbols,
                     const VectorRule rule, const GradientSum* totals) {
  constexpr Index kBlock = 32;
  BandBest best;
  alignas(64) RunningSums sums[kMostTargets];
  alignas(64) Tallies tallies[kBlock * kSides];
  std::fill_n(sums, rule.targets(), RunningSums{});
  for (Index first = 0; first + 1 < symbols; first += kBlock) {
    const Index count = lesser(kBlock, symbols - 1 - first);
    std::memset(tallies, 0, count * kSides * sizeof(Tallies));
    for (int t = 0; t < rule.targets(); ++t) {
      sums[t] = tally_symbols<kSides>(cells + t * target_stride, first, count, rule[t],
                                      rule.shares(t), totals[t].g, totals[t].h, sums[t], tallies);
    }
    for (Index k = 0; k < count * kSides; ++k) {
      const Index position = 2 * first + k * (2 / kSides);
#pragma omp simd
      for (int i = 0; i < kBandFeatures; ++i) best.offer(i, rule.merit(tallies[k].at(i)), position);
    }
  }
  return best;
}

inline Choice scan_targets(const GradientSum* cells, Index target_stride, const Band& band,
                           int first_feature, const VectorRule& rule, const GradientSum* totals) {
  const BandBest found = any_missing(cells, band)
                             ? scan_blocks<2>(cells, target_stride, band.symbols, rule, totals)
                             : scan_blocks<1>(cells, target_stride, band.symbols, rule, totals);
  return found.choice(band, first_feature);
}

}  // namespace
}  // namespace ell::cpu
