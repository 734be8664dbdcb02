// A column's values as the symbols of a `SymbolForest`.
#pragma once

#include "cpu/kernels.h"

namespace ell::cpu {
namespace {

#if ELL_VECTOR_LANES == 8

// Each lane's entry of a table of kCount, which may be read up to eight.
template <int kCount>
ELL_SHARED __m512d entries(const double* table, __m512i at) {
  if constexpr (kCount <= 8) {
    return _mm512_maskz_permutexvar_pd(0xff, at, _mm512_loadu_pd(table));
  } else if constexpr (kCount == 16) {
    return _mm512_permutex2var_pd(_mm512_loadu_pd(table), at, _mm512_loadu_pd(table + 8));
  } else {
    return _mm512_mask_blend_pd(_mm512_test_epi64_mask(at, _mm512_set1_epi64(kCount / 2)),
                                entries<kCount / 2>(table, at),
                                entries<kCount / 2>(table + kCount / 2, at));
  }
}

// How many cuts are not above each value, in a search tree whose last level has kWidth.
template <int kWidth>
ELL_SHARED __m512i ranks(const double* tree, __m512d x) {
  __m512i at{};
  if constexpr (kWidth > 1) at = ranks<kWidth / 2>(tree, x);
  const __mmask8 is_above = _mm512_cmp_pd_mask(x, entries<kWidth>(tree + kWidth, at), _CMP_GE_OQ);
  return _mm512_mask_add_epi64(at + at, is_above, at + at, _mm512_set1_epi64(1));
}

// A search within registers keeps up with memory, which a table's loads do not.
template <int kWidth = SymbolColumn::kMostInTree / 2 + 1>
void search_tree(Span<const double> tree, const double* values, int count, Symbol* symbols) {
  if constexpr (kWidth > SymbolColumn::kLeastInTree / 2 + 1) {
    if (tree.size() < 2 * kWidth) return search_tree<kWidth / 2>(tree, values, count, symbols);
  }
  for (int i = 0; i < count; i += 8) {
    __builtin_prefetch(values + lesser(i + 256, count));
    const auto lanes = static_cast<__mmask8>(_bzhi_u32(0xff, lesser(count - i, 8)));
    const __m512d x = _mm512_maskz_loadu_pd(lanes, values + i);
    const __m512i found = _mm512_maskz_add_epi64(
        _mm512_cmp_pd_mask(x, x, _CMP_ORD_Q), ranks<kWidth>(tree.data(), x), _mm512_set1_epi64(1));
    _mm_mask_storeu_epi8(symbols + i, lanes, _mm512_maskz_cvtepi64_epi8(lanes, found));
  }
}

#endif

inline void find_symbols(const SymbolColumn& column, const double* __restrict values, int count,
                         Symbol* __restrict symbols) {
#if ELL_VECTOR_LANES == 8
  if (!column.tree.empty()) return search_tree(column.tree, values, count, symbols);
#endif
  if (column.finder) return column.finder->find(values, count, symbols);
  for (int i = 0; i < count; ++i) symbols[i] = static_cast<Symbol>(level_symbol(values[i]));
}

}  // namespace
}  // namespace ell::cpu
