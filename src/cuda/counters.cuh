// How a block adds some rows of one node to its histogram, for one group of their bytes.
//
// Its counters are 32 bits wide and laid out [symbol][g or h][feature], so that a feature owns a
// bank. Two lanes share a row, and each of a warp's 16 rows visits its features in another order:
// no two lanes ever meet in a bank, whatever the symbols are. The rare carry out of a counter goes
// straight to the 64-bit sum. Values too wide for a counter are added digit by digit.
// A byte with two symbols is counted as one feature, and its sums go to both. In a group of at most
// 16 bytes each lane has a row to itself, and a feature owns two banks.
#pragma once

#include "cuda/lists.cuh"

namespace ell::cuda {

constexpr int kLaneBytes = kGroupBytes / 2;
constexpr int kCountersASymbol = 2 * kGroupBytes;
constexpr Index kCounterBytes = Index{kSymbols} * kCountersASymbol * sizeof(unsigned);
static_assert(kCounterBytes <= 64 << 10, "all that the oldest cards give a block");
constexpr unsigned kSignedStart = 1U << 31;  // for g: as far from a carry as from a borrow
constexpr int kDigitBits = 26;
constexpr float kDigitBase = 1 << kDigitBits;
constexpr int kDigits = 3;

// The state of so many rows stays in the card's cache, if their symbols are the first to leave it.
constexpr int kMostCachedRows = 1 << 21;

// What the counters could not hold.
enum Excess : int { kCarry = 1, kHigherDigit = 2 };

// Where a block's counters belong.
struct Target {
  GradientSum* histogram;
  const ByteCells* bytes;  // of the group
  unsigned first_byte;
  unsigned lanes;  // that share a row
  int shift;       // of the digit being added

  __device__ ByteCells cells_of(unsigned counter) const {
    return bytes[counter & (kLaneBytes * lanes - 1)];
  }

  __device__ void add(int first_cell, int symbol, int part, std::int64_t amount) const {
    if (first_cell < 0 || amount == 0) return;
    auto* sum = reinterpret_cast<unsigned long long*>(histogram + first_cell);
    atomicAdd(sum + 2 * symbol * kBandFeatures + part, static_cast<unsigned long long>(amount)
                                                           << shift);
  }

  // The counter at this byte offset has wrapped, upward or downward.
  __device__ void carry(unsigned address, int part, int direction) const {
    const unsigned counter = address / sizeof(unsigned);
    const int symbol = counter / kCountersASymbol;
    const ByteCells cells = cells_of(counter);
    const std::int64_t amount = direction * (std::int64_t{1} << 32);
    add(cells.high, symbol / 16, part, amount);
    add(cells.low, cells.high >= 0 ? symbol % 16 : symbol, part, amount);
  }
};

// A lane's order of visiting its 16 features: at step s it takes feature s ^ turn.
struct Rota {
  unsigned turn = threadIdx.x / 2 % 16;
  unsigned byte_order = 0x3210 ^ turn % 4 * 0x1111;
  // Where in a symbol's counters the first four steps go, one in each byte.
  unsigned banks = (threadIdx.x % 2 * 16 + turn) * 0x04040404 ^ 0x0c080400;
};

// The byte offset of the counter for one of a word's symbols. A symbol's counters take 256 bytes,
// so this only sets the symbol beside the bank, and fills the rest with the bank's zero sign.
__device__ inline unsigned address_of(unsigned symbols, unsigned banks, unsigned byte) {
  unsigned address = 0;
  asm("prmt.b32 %0, %1, %2, %3;"
      : "=r"(address)
      : "r"(banks), "r"(symbols), "r"(0x8840 + byte * 0x11));
  return address;
}

// Integer instructions limit this loop, not the atomics, so the test for a wrap is kept short:
// a negative g mirrors its counters, and then only the greatest of four need be compared.
__device__ inline void add_row(unsigned* counters, const Target& target, const Rota& rota,
                               uint4 symbols, int g, int h, int& excess) {
  if ((rota.turn & 8) != 0) symbols = {symbols.z, symbols.w, symbols.x, symbols.y};
  if ((rota.turn & 4) != 0) symbols = {symbols.y, symbols.x, symbols.w, symbols.z};
  const unsigned words[] = {symbols.x, symbols.y, symbols.z, symbols.w};
  const unsigned mirror = g >> 31;
  const unsigned sign = mirror | 1;
  const unsigned g_limit = ~(g * sign);
  const unsigned h_limit = ~static_cast<unsigned>(h);
#pragma unroll
  for (unsigned word = 0; word < 4; ++word) {
    const unsigned turned = __byte_perm(words[word], 0, rota.byte_order);
    const unsigned banks = rota.banks ^ word * 0x10101010;
    unsigned g_mirrored[4];
    unsigned h_before[4];
    unsigned g_greatest = 0;
    unsigned h_greatest = 0;
#pragma unroll
    for (unsigned byte = 0; byte < 4; ++byte) {
      auto* counter = reinterpret_cast<unsigned*>(reinterpret_cast<char*>(counters) +
                                                  address_of(turned, banks, byte));
      g_mirrored[byte] = atomicAdd(counter, g) * sign + mirror;
      h_before[byte] = atomicAdd(counter + kGroupBytes, h);
      g_greatest = max(g_greatest, g_mirrored[byte]);
      h_greatest = max(h_greatest, h_before[byte]);
    }
    if (g_greatest <= g_limit && h_greatest <= h_limit) continue;
    excess |= kCarry;
#pragma unroll
    for (unsigned byte = 0; byte < 4; ++byte) {
      if (g_mirrored[byte] > g_limit) target.carry(address_of(turned, banks, byte), 0, sign);
      if (h_before[byte] > h_limit) target.carry(address_of(turned, banks, byte), 1, 1);
    }
  }
}

// One digit of an integer held as a float; every step is exact. Notes if there are higher ones.
__device__ inline int digit_of(float whole, int shift, int& excess) {
  const float from_here = truncf(whole * __int_as_float((127 - shift) << 23));
  const float above = truncf(from_here * (1 / kDigitBase));
  excess |= above != 0 ? kHigherDigit : 0;
  return __float2int_rz(from_here - above * kDigitBase);
}

// Sixteen symbols, of which `left` or fewer are in the row. The others are zero.
__device__ inline uint4 load_symbols(const Symbol* symbols, unsigned stride, unsigned left,
                                     bool spares_cache) {
  const auto* whole = reinterpret_cast<const uint4*>(symbols);
  if (stride % sizeof(uint4) == 0) return spares_cache ? __ldcs(whole) : __ldg(whole);
  const auto word = [&](unsigned i) {
    return 4 * i < left ? __ldg(reinterpret_cast<const unsigned*>(symbols) + i) : 0;
  };
  return {word(0), word(1), word(2), word(3)};
}

__device__ inline unsigned* block_counters() {
  extern __shared__ uint4 shared[];
  return reinterpret_cast<unsigned*>(shared);
}

// Counts one digit of entries [begin, end) of the list, and returns this thread's `Excess`.
template <Rows kRows>
__device__ int count_digit(const PageState& state, Quantiser quantiser, const Target& target,
                           int symbols, int begin, int end, bool spares_cache) {
  unsigned* counters = block_counters();
  for (int i = threadIdx.x; i < symbols * kCountersASymbol / 4; i += blockDim.x) {
    const unsigned start = i * 4 % kCountersASymbol < kGroupBytes ? kSignedStart : 0;
    reinterpret_cast<uint4*>(counters)[i] = {start, start, start, start};
  }
  __syncthreads();
  const auto stride = static_cast<unsigned>(state.page.row_stride);
  const unsigned first_byte = target.first_byte + (threadIdx.x & (target.lanes - 1)) * kLaneBytes;
  const Symbol* rows = state.page.by_row + first_byte;
  const Rota rota;
  int excess = 0;
  const int step = blockDim.x / target.lanes;
  int i = begin + threadIdx.x / target.lanes;
  if (i >= end) return excess;
  for (ListedRow next = listed_row<kRows>(state, i); i < end;) {
    const ListedRow listed = next;
    const uint4 row = load_symbols(rows + std::uint64_t{stride} * static_cast<unsigned>(listed.row),
                                   stride, stride - first_byte, spares_cache);
    i += step;
    if (i < end) next = listed_row<kRows>(state, i);
    const Gradient whole = quantiser(listed.gradient);
    int g = __float2int_rz(whole.g);
    int h = __float2int_rz(whole.h);
    if (target.shift > 0 || fmaxf(fabsf(whole.g), whole.h) >= kDigitBase) {
      g = digit_of(whole.g, target.shift, excess);
      h = digit_of(whole.h, target.shift, excess);
      if (g == 0 && h == 0) continue;
    }
    add_row(counters, target, rota, row, g, h, excess);
  }
  return excess;
}

// Global atomics are dear, so a cell's counters are summed first. Neighbouring threads take
// neighbouring sums of the histogram.
__device__ inline void add_counters(const Target& target, int symbols) {
  const int part = threadIdx.x % 2;
  const unsigned threads_a_symbol = 2 * kLaneBytes * target.lanes;
  const int first = threadIdx.x / threads_a_symbol;
  const int step = blockDim.x / threads_a_symbol;
  const unsigned byte = (threadIdx.x & (threads_a_symbol - 1)) / 2;
  const unsigned* counters = block_counters() + part * kGroupBytes + byte;
  const auto sum_of = [&](int symbol) {
    const unsigned* counter = counters + symbol * kCountersASymbol;
    const std::int64_t start = part == 0 ? kSignedStart : 0;
    return counter[0] - start + (target.lanes == 1 ? counter[kLaneBytes] - start : 0);
  };
  const ByteCells cells = target.bytes[byte];
  if (cells.high < 0) {
    for (int symbol = first; symbol < symbols; symbol += step) {
      target.add(cells.low, symbol, part, sum_of(symbol));
    }
    return;
  }
  for (int cell = first; cell < 2 * 16; cell += step) {
    const bool is_high = cell >= 16;
    std::int64_t sum = 0;
#pragma unroll 4
    for (int other = 0; other < 16; ++other) {
      const int symbol = is_high ? cell % 16 * 16 + other : other * 16 + cell;
      if (symbol < symbols) sum += sum_of(symbol);
    }
    target.add(is_high ? cells.high : cells.low, cell % 16, part, sum);
  }
}

// This and the next are for group blockIdx.x, if each feature is one byte.
__device__ inline void store_counters(const TreeState& tree, GradientSum* histogram) {
  const int feature = threadIdx.x % kGroupBytes;
  const int index = (blockIdx.x * kGroupBytes + feature) / kBandFeatures;
  if (index >= tree.format.used_bands) return;
  const Band band = tree.format.bands[index];
  GradientSum* cells = histogram + band.start + feature % kBandFeatures;
  for (int symbol = threadIdx.x / kGroupBytes; symbol < band.symbols;
       symbol += blockDim.x / kGroupBytes) {
    const unsigned* pair = block_counters() + symbol * kCountersASymbol + feature;
    cells[symbol * kBandFeatures] = {std::int64_t{pair[0]} - kSignedStart, pair[kGroupBytes]};
  }
}

__device__ inline void clear_group(const TreeState& tree, GradientSum* histogram) {
  constexpr int kGroupBands = kGroupBytes / kBandFeatures;
  const int first = blockIdx.x * kGroupBands;
  if (first >= tree.format.used_bands) return;
  const Band last = tree.format.bands[lesser(first + kGroupBands, tree.format.used_bands) - 1];
  for (Index i = tree.format.bands[first].start + threadIdx.x; i < last.start + last.cells();
       i += blockDim.x) {
    reinterpret_cast<uint4*>(histogram)[i] = {};
  }
}

// A block that owns the sums stores its counters there, without even clearing them. If one has
// carried it must start again, so later nodes of that size are cleared and added to instead.
template <Rows kRows>
__device__ void add_rows(const PageState& state, const TreeState& tree, const SplitRule& rule,
                         int slot, int begin, int end, bool is_owned) {
  const bool is_halved = gridDim.x > tree.format.groups;
  const unsigned first_byte = blockIdx.x * (is_halved ? kLaneBytes : kGroupBytes);
  Target target{tree.histogram(slot, static_cast<int>(blockIdx.z)),
                tree.format.byte_cells + first_byte, first_byte,
                !is_halved && state.page.row_stride - first_byte > kLaneBytes ? 2U : 1U, 0};
  bool stores = is_owned && target.lanes == 2 && end - begin < tree.carried_rows[blockIdx.x].known;
  if (is_owned && !stores) clear_group(tree, target.histogram);
  const int symbols = target.bytes->group_symbols;
  const Quantiser quantiser = rule.quantiser();
  const bool spares_cache = tree.outputs() == 1 && state.page.rows <= kMostCachedRows;
  for (; symbols > 0 && target.shift < kDigits * kDigitBits; stores = false) {
    const int excess =
        count_digit<kRows>(state, quantiser, target, symbols, begin, end, spares_cache);
    const bool has_carried = __syncthreads_or(excess & kCarry) != 0;
    if (stores && has_carried) {
      if (threadIdx.x == 0) atomicMin(&tree.carried_rows[blockIdx.x].latest, end - begin);
      clear_group(tree, target.histogram);
      continue;
    }
    if (stores) {
      store_counters(tree, target.histogram);
    } else {
      add_counters(target, symbols);
    }
    if (__syncthreads_or(excess & kHigherDigit) == 0) return;
    target.shift += kDigitBits;
  }
}

}  // namespace ell::cuda
