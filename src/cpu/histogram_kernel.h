// Adds dense rows to histograms. A cell's two 64-bit sums take one 128-bit add, so nothing
// overflows and no row is too wide. One band of cells fits in the first-level cache.
#pragma once

#include "cpu/kernels.h"

namespace ell::cpu {
namespace {

using Cell = std::int64_t __attribute__((vector_size(sizeof(GradientSum)), may_alias));

// Adds to a table of [byte][kColumns] cells, for each of the first kBytes bytes. It reads words.
template <int kBytes, int kColumns = kBandFeatures>
ELL_SHARED void add_bytes(const Symbol* symbols, Cell gradient, Cell* table) {
  static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && (kColumns == 8 || kColumns == 4));
  constexpr int kLineBits = kColumns == 8 ? 7 : 6;  // a byte's cells take 128 or 64 bytes
  std::uint64_t word = 0;
  std::memcpy(&word, symbols, round_up(kBytes, 4));
#pragma GCC unroll 8
  for (int column = 0; column < kBytes; ++column) {
    const int turn = (8 * column - kLineBits) & 63;
    std::uint64_t line = (word >> turn | word << (64 - turn)) & 0xff << kLineBits;
    char* cells = reinterpret_cast<char*>(table + column);
    const Cell sum = *reinterpret_cast<Cell*>(cells + line) + gradient;
    asm("" : "+r"(line));  // or the compiler spends an instruction on sharing the address
    *reinterpret_cast<Cell*>(cells + line) = sum;
  }
}

// Adds to those of a band's features that have a bit in `lanes`.
template <int kBits>
ELL_SHARED void add_lanes(const Symbol* symbols, Cell gradient, Cell* band, unsigned lanes) {
  constexpr BandBytes kBytes{0, kBits};
#pragma GCC unroll 8
  for (int lane = 0; lane < kBandFeatures; ++lane) {
    if ((lanes >> lane & 1) == 0) continue;
    std::conditional_t<kBits == 16, std::uint16_t, Symbol> bits;
    std::memcpy(&bits, symbols + kBytes.byte_of(lane), sizeof bits);
    const size_t symbol = bits >> kBytes.shift_of(lane) & ((1 << kBits) - 1);
    band[symbol * kBandFeatures + lane] += gradient;
  }
}

// A run's rows, side by side. Left scattered, each would miss the TLB again in every band's pass.
struct PackedRun {
  alignas(64) std::array<Symbol, size_t{RowRun::kRows} * RowRun::kMostBytes> symbols;
  alignas(64) std::array<GradientSum, RowRun::kRows> gradients;
};

// Two copies of a fixed size, which may overlap, take any width without reading past a row.
template <int kCopy = RowRun::kMostBytes / 2>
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

// A run's quantised gradients and Hessians for one target.
ELL_SHARED void quantise(const RowRun& run, const Addition& addition, int target,
                         Gradient* __restrict whole) {
  const Quantiser quantiser = addition.rule[target].quantiser();
  const Index offset = target * addition.gradient_stride;
  const int count = run.count;
#pragma GCC unroll 4
  for (int i = 0; i < count; ++i) whole[i] = run.gradients[i][offset];
  for (int i = 0; i < count; ++i) whole[i] = quantiser(whole[i]);
}

ELL_SHARED void pack_gradients(const RowRun& run, const Addition& addition, int layer,
                               GradientSum* __restrict packed) {
  const int count = run.count;
  alignas(64) std::array<Gradient, RowRun::kRows> whole;
  quantise(run, addition, addition.layers.first_target(layer), whole.data());
  if (addition.layers.is_pair(layer)) {
    alignas(64) std::array<Gradient, RowRun::kRows> partner;
    quantise(run, addition, addition.layers.last_target(layer), partner.data());
    for (int i = 0; i < count; ++i) whole[i] = {whole[i].g, partner[i].g};
  }
  for (int i = 0; i < count; ++i) {
    packed[i] = {static_cast<std::int64_t>(whole[i].g), static_cast<std::int64_t>(whole[i].h)};
  }
}

// Fetches the next run while this one is added, so that memory is busy during every band's pass.
// A prefetch that misses the TLB stalls the core, so they go in bursts whose misses overlap.
class Fetcher {
 public:
  static constexpr int kBurst = 4;

  // With the first layer come the rows' symbols; with a pair, the second target's gradients.
  Fetcher(const RowRun& run, Index width, const Addition& addition, int layer)
      : run_(run),
        count_(run.count),
        last_symbol_(layer == 0 ? width - 1 : -1),
        first_offset_(addition.layers.first_target(layer) * addition.gradient_stride),
        last_offset_(addition.layers.last_target(layer) * addition.gradient_stride),
        steps_a_burst_(addition.cells.bands.size()) {}

  // Follows the adding of kBurst rows to one band.
  ELL_SHARED void step() {
    if (--steps_left_ > 0) return;
    steps_left_ = steps_a_burst_;
    for (const int end = lesser(done_ + kBurst, count_); done_ < end; ++done_) {
      __builtin_prefetch(run_.gradients[done_] + first_offset_, 0, 2);
      if (last_symbol_ < 0) {
        __builtin_prefetch(run_.gradients[done_] + last_offset_, 0, 2);
      } else {
        __builtin_prefetch(run_.symbols[done_], 0, 2);
        __builtin_prefetch(run_.symbols[done_] + last_symbol_, 0, 2);
      }
    }
  }

 private:
  const RowRun& run_;
  int count_;
  Index last_symbol_;  // negative if the symbols have been fetched
  Index first_offset_;
  Index last_offset_;
  Index steps_a_burst_;
  Index steps_left_ = 0;
  int done_ = 0;
};

// One band's part of a packed run.
struct BandRows {
  const Symbol* symbols;
  Index stride;
  const Cell* gradients;
  Index count;

  template <class Add>
  ELL_SHARED void for_each(Fetcher& fetcher, Add add) const {
    const Symbol* at = symbols;
    Index row = 0;
    for (; row + Fetcher::kBurst <= count; fetcher.step()) {
#pragma GCC unroll 4
      for (int i = 0; i < Fetcher::kBurst; ++i, ++row, at += stride) add(at, gradients[row]);
    }
    for (; row < count; ++row, at += stride) add(at, gradients[row]);
  }
};

// Each byte is added once, to a table of its two symbols' combinations, whose margins are theirs.
ELL_SHARED void add_pairs(BandRows rows, int symbols, Cell* band, Fetcher& fetcher) {
  constexpr Index kPairs = kBandFeatures / 2;
  alignas(64) Cell joint[16][16][kPairs];
  for (int high = 0; high < symbols; ++high) {
    std::memset(joint[high], 0, symbols * sizeof joint[0][0]);
  }
  Cell* table = &joint[0][0][0];
  rows.for_each(fetcher, [=](const Symbol* row, Cell gradient) {
    add_bytes<kPairs, kPairs>(row, gradient, table);
  });
  for (Index symbol = 0; symbol < symbols; ++symbol) {
    Cell as_low[kPairs] = {};
    Cell as_high[kPairs] = {};
    for (int other = 0; other < symbols; ++other) {
      for (int pair = 0; pair < kPairs; ++pair) {
        as_low[pair] += joint[other][symbol][pair];
        as_high[pair] += joint[symbol][other][pair];
      }
    }
    for (int pair = 0; pair < kPairs; ++pair) {
      band[symbol * kBandFeatures + 2 * Index{pair}] += as_low[pair];
      band[symbol * kBandFeatures + 2 * Index{pair} + 1] += as_high[pair];
    }
  }
}

// Up to the last that is used.
ELL_SHARED int lanes_of(const Band& band) { return std::bit_width(used_lanes(band) | 1); }

// The whole words that hold a band's features. A row may end there.
ELL_SHARED int bytes_to_read(const Band& band, int bits) {
  return (lanes_of(band) * bits + 31) / 32 * 4;
}

template <int kLanes = kBandFeatures>
ELL_SHARED void add_first_bytes(BandRows rows, int lanes, Cell* cells, Fetcher& fetcher) {
  if constexpr (kLanes > 1) {
    if (lanes < kLanes) return add_first_bytes<kLanes - 1>(rows, lanes, cells, fetcher);
  }
  rows.for_each(fetcher,
                [=](const Symbol* row, Cell gradient) { add_bytes<kLanes>(row, gradient, cells); });
}

// Where most of a band's features are wanted, taking all of them is quicker than choosing.
ELL_SHARED void add_band(BandRows rows, const Band& band, int bits, Cell* cells, Fetcher& fetcher) {
  const unsigned lanes = used_lanes(band);
  const bool whole = 2 * std::popcount(lanes) > (bits == 8 ? lanes_of(band) : kBandFeatures);
  const auto each = [&](auto add) { rows.for_each(fetcher, add); };
  if (bits == 8 && whole) {
    add_first_bytes(rows, lanes_of(band), cells, fetcher);
  } else if (bits == 8) {
    each([=](const Symbol* row, Cell gradient) { add_lanes<8>(row, gradient, cells, lanes); });
  } else if (bits == 16) {
    each([=](const Symbol* row, Cell gradient) { add_lanes<16>(row, gradient, cells, lanes); });
  } else if (whole && rows.count > Index{2} * band.symbols * band.symbols) {
    add_pairs(rows, band.symbols, cells, fetcher);
  } else {
    each([=](const Symbol* row, Cell gradient) { add_lanes<4>(row, gradient, cells, lanes); });
  }
}

inline void add_dense(const RowRun& run, const RowRun& next, const Addition& addition) {
  const Span<const Band> bands = addition.cells.bands;
  const auto first_byte = [&](Index b) { return addition.bytes[b].first - addition.bytes->first; };
  const Index last = bands.size() - 1;
  const Index width = first_byte(last) + bytes_to_read(bands[last], addition.bytes[last].bits);
  PackedRun packed;
  pack_symbols(run, width, packed.symbols.data());
  const auto* gradients = reinterpret_cast<const Cell*>(packed.gradients.data());
  for (int layer = 0; layer < addition.layers.count(); ++layer) {
    pack_gradients(run, addition, layer, packed.gradients.data());
    Fetcher fetcher(next, width, addition, layer);
    for (Index b = 0; b < bands.size(); ++b) {
      if (used_lanes(bands[b]) == 0) continue;
      add_band({&packed.symbols[first_byte(b)], width, gradients, run.count}, bands[b],
               addition.bytes[b].bits, reinterpret_cast<Cell*>(addition.cells.of(layer, b)),
               fetcher);
    }
  }
}

// From the last layer down, so that none is overwritten before it is read.
inline void unpair(const BandCells& cells, Layers layers) {
  const Index count = cells_of(cells.bands);
  const GradientSum* shared = cells.of(0);
  for (int layer = layers.count() - 1; layers.is_pair(layer); --layer) {
    const GradientSum* pairs = cells.of(layer);
    GradientSum* first = cells.of(layers.first_target(layer));
    GradientSum* last = cells.of(layers.last_target(layer));
#pragma omp simd
    for (Index i = 0; i < count; ++i) {
      const std::int64_t first_g = pairs[i].g;
      const std::int64_t last_g = pairs[i].h;
      const std::int64_t h = shared[i].h;
      first[i].g = first_g, first[i].h = h;
      last[i].g = last_g, last[i].h = h;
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
