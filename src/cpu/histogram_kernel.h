// Adds rows to histograms. A cell's two 64-bit sums take one 128-bit add, so nothing overflows and
// no row is too wide. One band of cells fits in the first-level cache.
#pragma once

#include "cpu/kernels.h"

namespace ell::cpu {
namespace {

using Cell = std::int64_t __attribute__((vector_size(sizeof(GradientSum)), may_alias));

template <int kFeatures>
ELL_SHARED void add_row(const Symbol* symbols, Cell gradient, Cell* band) {
  static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && kBandFeatures == 8);
  constexpr int kLineBits = 7;  // a symbol's cells take 128 bytes
  std::uint64_t word = 0;
  std::memcpy(&word, symbols, kFeatures);
#pragma GCC unroll 8
  for (int feature = 0; feature < kFeatures; ++feature) {
    const int turn = (8 * feature - kLineBits) & 63;
    std::uint64_t line = (word >> turn | word << (64 - turn)) & 0xff << kLineBits;
    char* cells = reinterpret_cast<char*>(band + feature);
    const Cell sum = *reinterpret_cast<Cell*>(cells + line) + gradient;
    asm("" : "+r"(line));  // or the compiler spends an instruction on sharing the address
    *reinterpret_cast<Cell*>(cells + line) = sum;
  }
}

// A run's rows, side by side. Left scattered, each would miss the TLB again in every band's pass.
struct PackedRun {
  alignas(64) std::array<Symbol, size_t{RowRun::kRows} * RowRun::kMostSymbols> symbols;
  alignas(64) std::array<GradientSum, RowRun::kRows> gradients;
};

// Two copies of a fixed size, which may overlap, take any width without reading past a row.
template <int kCopy = RowRun::kMostSymbols / 2>
ELL_SHARED void pack_symbols(const RowRun& run, Index width, Symbol* packed) {
  if constexpr (kCopy > kBandFeatures / 2) {
    if (width < kCopy) return pack_symbols<kCopy / 2>(run, width, packed);
  }
  for (const Symbol* row : Span<const Symbol* const>(run.symbols.data(), run.count)) {
    std::memcpy(packed, row, kCopy);
    std::memcpy(packed + width - kCopy, row + width - kCopy, kCopy);
    packed += width;
  }
}

ELL_SHARED void pack_gradients(const RowRun& run, Quantiser quantiser, GradientSum* packed) {
  const int count = run.count;
  alignas(64) std::array<Gradient, RowRun::kRows> raw;
#pragma GCC unroll 4
  for (int i = 0; i < count; ++i) raw[i] = *run.gradients[i];
  for (int i = 0; i < count; ++i) {
    const Gradient whole = quantiser(raw[i]);
    packed[i] = {static_cast<std::int64_t>(whole.g), static_cast<std::int64_t>(whole.h)};
  }
}

// Fetches the next run while this one is added, so that memory is busy during every band's pass.
// A prefetch that misses the TLB stalls the core, so they go in bursts whose misses overlap.
class Fetcher {
 public:
  static constexpr int kBurst = 4;

  Fetcher(const RowRun& run, Index width, Index bands)
      : run_(run), count_(run.count), last_symbol_(width - 1), steps_a_burst_(bands) {}

  // Follows the adding of kBurst rows to one band.
  ELL_SHARED void step() {
    if (--steps_left_ > 0) return;
    steps_left_ = steps_a_burst_;
    for (const int end = lesser(done_ + kBurst, count_); done_ < end; ++done_) {
      __builtin_prefetch(run_.symbols[done_], 0, 2);
      __builtin_prefetch(run_.symbols[done_] + last_symbol_, 0, 2);
      __builtin_prefetch(run_.gradients[done_], 0, 2);
    }
  }

 private:
  const RowRun& run_;
  int count_;
  Index last_symbol_;
  Index steps_a_burst_;
  Index steps_left_ = 0;
  int done_ = 0;
};

template <int kFeatures>
ELL_SHARED void add_band(const Symbol* symbols, Index stride, const Cell* gradients, Index rows,
                         Cell* band, Fetcher& fetcher) {
  Index row = 0;
  for (; row + Fetcher::kBurst <= rows; fetcher.step()) {
#pragma GCC unroll 4
    for (int i = 0; i < Fetcher::kBurst; ++i, ++row, symbols += stride) {
      add_row<kFeatures>(symbols, gradients[row], band);
    }
  }
  for (; row < rows; ++row, symbols += stride) {
    add_row<kFeatures>(symbols, gradients[row], band);
  }
}

// A row may end in the middle of its last band, if the rest of that is padding.
ELL_SHARED int symbols_to_read(const Band& band) {
  constexpr int kHalf = kBandFeatures / 2;
  return (band.numeric | band.categorical) >> kHalf == 0 ? kHalf : kBandFeatures;
}

inline void accumulate(const RowRun& run, const RowRun& next, Quantiser quantiser,
                       Span<const Band> bands, GradientSum* cells) {
  const Index last = bands.size() - 1;
  const Index width = last * kBandFeatures + symbols_to_read(bands[last]);
  PackedRun packed;
  pack_symbols(run, width, packed.symbols.data());
  pack_gradients(run, quantiser, packed.gradients.data());
  const auto* gradients = reinterpret_cast<const Cell*>(packed.gradients.data());
  Fetcher fetcher(next, width, bands.size());
  for (Index b = 0; b < bands.size(); ++b) {
    const Symbol* symbols = &packed.symbols[b * kBandFeatures];
    auto* band = reinterpret_cast<Cell*>(cells + (bands[b].start - bands[0].start));
    if (symbols_to_read(bands[b]) == kBandFeatures) {
      add_band<kBandFeatures>(symbols, width, gradients, run.count, band, fetcher);
    } else {
      add_band<kBandFeatures / 2>(symbols, width, gradients, run.count, band, fetcher);
    }
  }
}

inline void add(GradientSum* __restrict cells, const GradientSum* __restrict more, Index count) {
  for (Index i = 0; i < count; ++i) cells[i].g += more[i].g, cells[i].h += more[i].h;
}

inline void subtract(GradientSum* __restrict cells, const GradientSum* __restrict part,
                     Index count) {
  for (Index i = 0; i < count; ++i) cells[i].g -= part[i].g, cells[i].h -= part[i].h;
}

}  // namespace
}  // namespace ell::cpu
