// A column's values as the symbols of a `SymbolForest`.
#pragma once

#include "cpu/crown_kernel.h"

namespace ell::cpu {
namespace {

inline constexpr int kCountedAtOnce = 4 * ELL_VECTOR_LANES;

// Beyond so many cuts, a table's loads are quicker than comparing with each.
inline constexpr Index kMostCutsCounted = 8 * ELL_VECTOR_LANES;

using Counts = std::int64_t __attribute__((vector_size(8 * ELL_VECTOR_LANES)));

// Each lane has a byte for each of four vectors.
template <size_t... kRow>
ELL_SHARED void store_by_vector(Counts words, Symbol* symbols, std::index_sequence<kRow...>) {
  const auto bytes = UnsignedBytes(words);
  const auto in_order = __builtin_shufflevector(
      bytes, bytes, (kRow % ELL_VECTOR_LANES * 8 + kRow / ELL_VECTOR_LANES)...);
  std::memcpy(symbols, &in_order, sizeof...(kRow));
}

ELL_SHARED void count_cuts(const std::vector<double>& cuts, const double* values,
                           Symbol* __restrict symbols) {
  using Values = double __attribute__((vector_size(8 * ELL_VECTOR_LANES), aligned(8)));
  const auto* x = reinterpret_cast<const Values*>(values);
  // A comparison that holds is -1, and none holds for a missing value.
  Counts counts[4];
  for (int i = 0; i < 4; ++i) counts[i] = -(x[i] >= -kInfinity);
  for (const double cut : cuts) {
    for (int i = 0; i < 4; ++i) counts[i] -= x[i] >= cut;
  }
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
      count_cuts(column.cuts, values + done, symbols + done);
    }
  }
  column.finder->find(values + done, count - done, symbols + done);
}

}  // namespace
}  // namespace ell::cpu
