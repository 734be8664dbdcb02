#include "data/symbol_finder.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/maths.h"

namespace ell {
namespace {

// Each step runs over a stretch of values, so that no search waits for its own last load.
constexpr int kStretch = 64;

}  // namespace

inline int SymbolFinder::Buckets::of(double x) const {
  const double bucket = (lesser(greater(x, low), high) - low) * per_unit + 1;
  return static_cast<int>(bucket > 0 ? bucket : 0);
}

SymbolFinder::SymbolFinder(const std::vector<double>& cuts) : ceilings_{-kInfinity} {
  constexpr double kBucketsACut = 8;
  const auto finite = [](double x) { return std::isfinite(x); };
  if (const auto low = std::ranges::find_if(cuts, finite); low != cuts.end()) {
    const double high = *std::find_if(cuts.rbegin(), cuts.rend(), finite);
    const double per_unit = kBucketsACut * static_cast<double>(cuts.size()) / (high - *low);
    if (std::isnormal(per_unit)) buckets_ = {*low, high, per_unit};
  }
  std::vector<int> cuts_within(buckets_.of(kInfinity) + 1);
  for (const double cut : cuts) ++cuts_within[buckets_.of(cut)];
  first_symbol_.resize(cuts_within.size());
  for (size_t bucket = 1, symbol = 1; bucket < cuts_within.size(); ++bucket) {
    first_symbol_[bucket] = static_cast<std::uint16_t>(symbol);
    symbol += cuts_within[bucket];
    while (2 * first_step_ <= cuts_within[bucket]) first_step_ *= 2;
  }
  ceilings_.insert(ceilings_.end(), cuts.begin(), cuts.end());
  ceilings_.resize(ceilings_.size() + first_step_, kMissing);
}

template <class Out>
void SymbolFinder::find(const double* __restrict values, int count, Out* __restrict symbols) const {
  const Buckets buckets = buckets_;
  const std::uint16_t* first_symbol = first_symbol_.data();
  const double* ceilings = ceilings_.data();
  std::array<unsigned, kStretch> at;
  for (int first = 0; first < count; first += kStretch) {
    const int rows = lesser(kStretch, count - first);
    const double* x = values + first;
    for (int i = first + 4 * kStretch; i < lesser(first + 5 * kStretch, count); i += 8) {
      __builtin_prefetch(values + i);
    }
    for (int i = 0; i < rows; ++i) at[i] = buckets.of(x[i]);
#pragma GCC unroll 4
    for (int i = 0; i < rows; ++i) at[i] = first_symbol[at[i]];
    for (unsigned step = first_step_; step > 1; step /= 2) {
      for (int i = 0; i < rows; ++i) {
        at[i] += step * static_cast<unsigned>(x[i] >= ceilings[at[i] + step - 1]);
      }
    }
#pragma GCC unroll 4
    for (int i = 0; i < rows; ++i) {
      symbols[first + i] = static_cast<Out>(at[i] + static_cast<unsigned>(x[i] >= ceilings[at[i]]));
    }
  }
}

template void SymbolFinder::find(const double*, int, std::uint8_t*) const;
template void SymbolFinder::find(const double*, int, std::uint16_t*) const;

void search_symbols(const std::vector<double>& cuts, const double* __restrict values, int count,
                    std::uint16_t* __restrict symbols) {
  std::array<unsigned, kStretch> at;  // cuts that are known not to be above each value
  for (int first = 0; first < count; first += kStretch) {
    const int rows = lesser(kStretch, count - first);
    const double* x = values + first;
    std::fill_n(at.begin(), rows, 0);
    for (auto left = static_cast<unsigned>(cuts.size()); left > 0; left /= 2) {
      const unsigned step = left - left / 2;
      const double* probes = cuts.data() + step - 1;
#pragma GCC unroll 4
      for (int i = 0; i < rows; ++i) at[i] += step * static_cast<unsigned>(x[i] >= probes[at[i]]);
    }
    for (int i = 0; i < rows; ++i) {
      symbols[first + i] = static_cast<std::uint16_t>(is_missing(x[i]) ? 0 : at[i] + 1);
    }
  }
}

}  // namespace ell
