// A column's values as the symbols of a `SymbolForest`.
#pragma once

#include "cpu/crown_kernel.h"

namespace ell::cpu {
namespace {

inline constexpr int kCountedAtOnce = 4 * ELL_VECTOR_LANES;

using Values = double __attribute__((vector_size(8 * ELL_VECTOR_LANES), aligned(8)));
using Counts = std::int64_t __attribute__((vector_size(8 * ELL_VECTOR_LANES)));

// Each lane has a byte for each of four vectors.
template <size_t... kRow>
ELL_SHARED void store_by_vector(Counts words, Symbol* symbols, std::index_sequence<kRow...>) {
  const auto bytes = UnsignedBytes(words);
  const auto in_order = __builtin_shufflevector(
      bytes, bytes, (kRow % ELL_VECTOR_LANES * 8 + kRow / ELL_VECTOR_LANES)...);
  std::memcpy(symbols, &in_order, sizeof...(kRow));
}

// In what follows, a comparison that holds is -1, and none holds for a missing value.
#if ELL_VECTOR_LANES == 8

inline constexpr Index kMostCutsCounted = kSymbols;

template <int kEntries>
ELL_SHARED Values entries_at(const double* table, Counts at) {
  if constexpr (kEntries <= SymbolColumn::kSearchPadding) {
    return _mm512_permutex2var_pd(_mm512_loadu_pd(table), __m512i(at), _mm512_loadu_pd(table + 8));
  } else {
    constexpr int kHalf = kEntries / 2;
    return (at & kHalf) != 0 ? entries_at<kHalf>(table + kHalf, at) : entries_at<kHalf>(table, at);
  }
}

// A binary search, whose cuts a shuffle brings to each lane.
template <int kEntries = 1>
ELL_SHARED void count_cuts(const SymbolColumn& column, const Values* x, Counts* counts) {
  if constexpr (kEntries < kSymbols) {
    if (std::ssize(column.cuts) < kEntries) return;
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const Values cuts = entries_at<kEntries>(&column.search_tree[kEntries], counts[i]);
      const Counts twice = counts[i] + counts[i];
      counts[i] = x[i] >= cuts ? twice + 1 : twice;
    }
    count_cuts<2 * kEntries>(column, x, counts);
  }
}

#else

// Beyond so many cuts, a table's loads are quicker than comparing with each.
inline constexpr Index kMostCutsCounted = 8 * ELL_VECTOR_LANES;

ELL_SHARED void count_cuts(const SymbolColumn& column, const Values* x, Counts* counts) {
  for (const double cut : column.cuts) {
    for (int i = 0; i < 4; ++i) counts[i] -= x[i] >= cut;
  }
}

#endif

ELL_SHARED void rank_values(const SymbolColumn& column, const double* values,
                            Symbol* __restrict symbols) {
  const auto* x = reinterpret_cast<const Values*>(values);
  Counts counts[4] = {};
  count_cuts(column, x, counts);
  for (int i = 0; i < 4; ++i) counts[i] -= x[i] >= -kInfinity;
  const Counts words = counts[0] | counts[1] << 8 | counts[2] << 16 | counts[3] << 24;
  store_by_vector(words, symbols, std::make_index_sequence<kCountedAtOnce>());
}

inline void find_symbols(const SymbolColumn& column, const double* __restrict values, int count,
                         Symbol* __restrict symbols) {
  if (!column.finder) {
    for (int i = 0; i < count; ++i) symbols[i] = static_cast<Symbol>(level_symbol(values[i]));
    return;
  }
  int done = 0;
  if (std::ssize(column.cuts) <= kMostCutsCounted) {
    for (; done + kCountedAtOnce <= count; done += kCountedAtOnce) {
      for (int i = 0; i < kCountedAtOnce; i += 8) {
        __builtin_prefetch(values + lesser(done + i + 256, count));
      }
      rank_values(column, values + done, symbols + done);
    }
  }
  column.finder->find(values + done, count - done, symbols + done);
}

}  // namespace
}  // namespace ell::cpu
