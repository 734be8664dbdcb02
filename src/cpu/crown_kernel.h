// Runs a tree's crown over a tile of rows: see `model/symbol_forest.h`.
#pragma once

#include "cpu/kernels.h"

namespace ell::cpu {
namespace {

inline constexpr int kVectorBytes = 8 * ELL_VECTOR_LANES;
inline constexpr int kCrownVectors = 8;

// A level is worth testing whole while that is quicker than one step of a walk. Without a shuffle,
// a set of levels is looked up a row at a time.
inline constexpr CrownLimit kCrownLimit =
    ELL_VECTOR_LANES >= 4 ? CrownLimit{255, 1} : CrownLimit{63, 16};

using Bytes = std::int8_t __attribute__((vector_size(kVectorBytes), may_alias, aligned(1)));
using UnsignedBytes = std::uint8_t __attribute__((vector_size(kVectorBytes)));

ELL_SHARED Bytes repeated(int byte) { return Bytes{} + static_cast<std::int8_t>(byte); }

#if ELL_VECTOR_LANES >= 4

// The entries of a table of 16 bytes.
ELL_SHARED Bytes look_up(const void* table, Bytes at) {
  const __m128i entries = _mm_loadu_si128(static_cast<const __m128i*>(table));
#if ELL_VECTOR_LANES == 8
  return Bytes(_mm512_shuffle_epi8(_mm512_maskz_broadcast_i32x4(0xffff, entries), __m512i(at)));
#else
  return Bytes(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), __m256i(at)));
#endif
}

// Not zero for the symbols that are in the set.
ELL_SHARED Bytes members(const SymbolSet& set, Bytes symbols) {
  using Pairs = std::uint16_t __attribute__((vector_size(kVectorBytes)));
  static constexpr std::uint8_t kBits[16] = {1, 2, 4, 8, 16, 32, 64, 128};
  const Bytes at = Bytes(Pairs(symbols) >> 3) & 15;
  const Bytes low = look_up(set.words, at);
  const Bytes high = look_up(set.words + SymbolSet::kWords / 2, at);
  return (symbols < 0 ? high : low) & look_up(kBits, symbols & 7);
}

#else

ELL_SHARED Bytes members(const SymbolSet& set, Bytes symbols) {
  for (int i = 0; i < kVectorBytes; ++i) {
    symbols[i] = set.contains(static_cast<std::uint8_t>(symbols[i])) ? 1 : 0;
  }
  return symbols;
}

#endif

// Keeps the compiler from testing every vector ahead of a branch, which takes too many registers.
ELL_SHARED const Bytes* read_from_here(const Bytes* symbols) {
  asm volatile("" : "+r"(symbols));
  return symbols;
}

// `choose(symbols, passed, failed)` picks between two vectors by the step's test.
template <class Choose>
ELL_SHARED void take_step(const CrownStep& step, const Bytes* x, Bytes* top, Bytes*& stack,
                          Choose choose) {
  if (step.children == CrownStep::Children::kTwoExits) {
    const Bytes passed = repeated(step.passed);
    const Bytes failed = repeated(step.failed);
    x = read_from_here(x);
#pragma GCC unroll 8
    for (int i = 0; i < kCrownVectors; ++i) {
      stack[i] = top[i];
      top[i] = choose(x[i], passed, failed);
    }
    stack += kCrownVectors;
  } else if (step.children == CrownStep::Children::kNoExit) {
    stack -= kCrownVectors;
    x = read_from_here(x);
#pragma GCC unroll 8
    for (int i = 0; i < kCrownVectors; ++i) top[i] = choose(x[i], top[i], stack[i]);
  } else {
    const Bytes failed = repeated(step.failed);
    x = read_from_here(x);
#pragma GCC unroll 8
    for (int i = 0; i < kCrownVectors; ++i) top[i] = choose(x[i], top[i], failed);
  }
}

inline void find_exits(Span<const CrownStep> steps, const SymbolSet* sets, const Symbol* symbols,
                       Index stride, int rows, std::uint8_t* exits) {
  alignas(64) Bytes stacked[(SymbolForest::kMostStacked + 1) * kCrownVectors];
  for (int first = 0; first < rows; first += kCrownVectors * kVectorBytes) {
    Bytes top[kCrownVectors] = {};
    Bytes* stack = stacked;
    for (const CrownStep& step : steps) {
      const auto* x = reinterpret_cast<const Bytes*>(symbols + step.test.column * stride + first);
      if (step.test.level_set == kNoLevelSet) {
        // The run is moved to the least signed bytes, because AVX2 compares no others.
        const auto shift = UnsignedBytes(repeated(128 - step.test.first));
        const Bytes end = repeated(step.test.length - 128);
        take_step(step, x, top, stack, [&](Bytes own, Bytes passed, Bytes failed) {
          return Bytes(UnsignedBytes(own) + shift) < end ? passed : failed;
        });
      } else {
        const SymbolSet& set = sets[step.test.level_set];
        take_step(step, x, top, stack, [&](Bytes own, Bytes passed, Bytes failed) {
          return members(set, own) != 0 ? passed : failed;
        });
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kCrownVectors; ++i) reinterpret_cast<Bytes*>(exits + first)[i] = top[i];
  }
}

}  // namespace
}  // namespace ell::cpu
