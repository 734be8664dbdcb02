// Histograms. A block adds a group of 32 bytes of a row over an equal share of the batch's rows.
//
// Its counters are 32 bits wide and laid out [symbol][g or h][feature], so that a feature owns a
// bank. Two lanes share a row, and each of a warp's 16 rows visits its features in another order:
// no two lanes ever meet in a bank, whatever the symbols are. The rare carry out of a counter goes
// straight to the 64-bit sum. Values too wide for a counter are added digit by digit.
// A byte with two symbols is counted as one feature, and its sums go to both. In a group of at most
// 16 bytes each lane has a row to itself, and a feature owns two banks.
#include "cuda/lists.cuh"

namespace ell::cuda {
namespace {

constexpr int kMostThreads = 1024;
constexpr int kGroupFeatures = kGroupBytes;
constexpr int kCountersASymbol = 2 * kGroupFeatures;
constexpr Index kSharedBytes = Index{kSymbols} * kCountersASymbol * sizeof(unsigned);
static_assert(kSharedBytes <= 64 << 10, "all that the oldest cards give a block");
constexpr unsigned kSignedStart = 1U << 31;  // for g: as far from a carry as from a borrow
constexpr int kDigitBits = 26;
constexpr float kDigitBase = 1 << kDigitBits;
constexpr int kDigits = 3;
constexpr int kLeastRowsABlock = 1024;
constexpr int kRowsAFlush = 2048;  // cost as much as clearing the counters and adding them up

// Where a block's counters belong.
struct Target {
  GradientSum* histogram;
  const ByteCells* bytes;  // of the group
  unsigned lanes;          // that share a row
  int shift;               // of the digit being added
  bool is_stored;          // the counters replace the sums, unless any overflows

  __device__ ByteCells cells_of(unsigned counter) const {
    return bytes[counter & (16 * lanes - 1)];
  }

  __device__ void add(int symbol, ByteCells cells, int part, std::int64_t amount) const {
    const auto add_to = [&](int first, int its_symbol) {
      atomicAdd(
          reinterpret_cast<unsigned long long*>(histogram + first + its_symbol * kBandFeatures) +
              part,
          static_cast<unsigned long long>(amount) << shift);
    };
    if (cells.high >= 0) add_to(cells.high, symbol / 16);
    if (cells.low >= 0) add_to(cells.low, cells.high >= 0 ? symbol % 16 : symbol);
  }

  // The counter at this byte offset has wrapped, upward or downward.
  __device__ void carry(unsigned address, int part, int direction) const {
    const unsigned counter = address / sizeof(unsigned);
    add(counter / kCountersASymbol, cells_of(counter), part, direction * (std::int64_t{1} << 32));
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
__device__ unsigned address_of(unsigned symbols, unsigned banks, unsigned byte) {
  unsigned address = 0;
  asm("prmt.b32 %0, %1, %2, %3;"
      : "=r"(address)
      : "r"(banks), "r"(symbols), "r"(0x8840 + byte * 0x11));
  return address;
}

// Integer instructions limit this loop, not the atomics, so the test for a wrap is kept short:
// a negative g mirrors its counters, and then only the greatest of four need be compared.
__device__ void add_row(unsigned* counters, const Target& target, const Rota& rota, uint4 symbols,
                        int g, int h, int& more) {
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
      h_before[byte] = atomicAdd(counter + kGroupFeatures, h);
      g_greatest = max(g_greatest, g_mirrored[byte]);
      h_greatest = max(h_greatest, h_before[byte]);
    }
    if (g_greatest <= g_limit && h_greatest <= h_limit) continue;
    more |= static_cast<int>(target.is_stored);
#pragma unroll
    for (unsigned byte = 0; byte < 4; ++byte) {
      if (g_mirrored[byte] > g_limit) target.carry(address_of(turned, banks, byte), 0, sign);
      if (h_before[byte] > h_limit) target.carry(address_of(turned, banks, byte), 1, 1);
    }
  }
}

// One digit of an integer held as a float; every step is exact. Notes if there are higher ones.
__device__ int digit_of(float whole, int shift, int& more) {
  const float from_here = truncf(whole * __int_as_float((127 - shift) << 23));
  const float above = truncf(from_here * (1 / kDigitBase));
  more |= static_cast<int>(above != 0);
  return __float2int_rz(from_here - above * kDigitBase);
}

// Sixteen symbols, of which `left` or fewer are in the row. The others are zero.
__device__ uint4 load_symbols(const Symbol* symbols, unsigned stride, unsigned left) {
  if (stride % sizeof(uint4) == 0) return __ldg(reinterpret_cast<const uint4*>(symbols));
  const auto word = [&](unsigned i) {
    return 4 * i < left ? __ldg(reinterpret_cast<const unsigned*>(symbols) + i) : 0;
  };
  return {word(0), word(1), word(2), word(3)};
}

// For a group of 32 features, each of which is one byte.
__device__ void store_counters(const TreeState& tree, const Target& target,
                               const unsigned* counters) {
  const int feature = threadIdx.x % kGroupFeatures;
  const int index = (blockIdx.x * kGroupFeatures + feature) / kBandFeatures;
  if (index >= tree.format.used_bands) return;
  const Band band = tree.format.bands[index];
  GradientSum* cells = target.histogram + band.start + feature % kBandFeatures;
  for (int symbol = threadIdx.x / kGroupFeatures; symbol < band.symbols;
       symbol += blockDim.x / kGroupFeatures) {
    const unsigned* pair = counters + symbol * kCountersASymbol + feature;
    cells[symbol * kBandFeatures] = {std::int64_t{pair[0]} - kSignedStart, pair[kGroupFeatures]};
  }
}

// Adds entries [begin, end) of the list to the target, and returns whether any has higher digits.
template <Rows kRows>
__device__ bool add_digit(const PageState& state, const TreeState& tree, Quantiser quantiser,
                          const Target& target, int symbols, int begin, int end) {
  extern __shared__ uint4 shared[];
  auto* counters = reinterpret_cast<unsigned*>(shared);
  for (int i = threadIdx.x; i < symbols * kCountersASymbol / 4; i += blockDim.x) {
    const unsigned start = i * 4 % kCountersASymbol < kGroupFeatures ? kSignedStart : 0;
    shared[i] = {start, start, start, start};
  }
  __syncthreads();
  const auto stride = static_cast<unsigned>(state.page.row_stride);
  const unsigned first_feature =
      blockIdx.x * kGroupFeatures + (threadIdx.x & (target.lanes - 1)) * 16;
  const Symbol* rows = state.page.by_row + first_feature;
  const Rota rota;
  int more = 0;
  const int step = blockDim.x / target.lanes;
  int i = begin + threadIdx.x / target.lanes;
  if (i < end) {
    for (ListedRow next = listed_row<kRows>(state, i); i < end;) {
      const ListedRow listed = next;
      const uint4 row =
          load_symbols(rows + std::uint64_t{stride} * static_cast<unsigned>(listed.row), stride,
                       stride - first_feature);
      i += step;
      if (i < end) next = listed_row<kRows>(state, i);
      const Gradient whole = quantiser(listed.gradient);
      int g = __float2int_rz(whole.g);
      int h = __float2int_rz(whole.h);
      if (target.shift > 0 || fmaxf(fabsf(whole.g), whole.h) >= kDigitBase) {
        g = digit_of(whole.g, target.shift, more);
        h = digit_of(whole.h, target.shift, more);
        if (g == 0 && h == 0) continue;
      }
      add_row(counters, target, rota, row, g, h, more);
    }
  }
  more = __syncthreads_or(more);
  if (target.is_stored) {
    store_counters(tree, target, counters);
    __syncthreads();
    return more != 0;
  }
  // Neighbouring threads take neighbouring sums of the histogram.
  const int part = threadIdx.x % 2;
  const int feature = threadIdx.x / 2 % kGroupFeatures;
  const ByteCells cells = target.cells_of(feature);
  for (int symbol = threadIdx.x / kCountersASymbol; symbol < symbols;
       symbol += blockDim.x / kCountersASymbol) {
    const std::int64_t sum =
        std::int64_t{counters[symbol * kCountersASymbol + part * kGroupFeatures + feature]} -
        (part == 0 ? kSignedStart : 0);
    if (sum != 0) target.add(symbol, cells, part, sum);
  }
  __syncthreads();
  return more != 0;
}

// One block builds a small node, so it need not be cleared beforehand.
__device__ bool is_small(const NodeRows& node) {
  return node.listed > 0 && node.listed <= kSmallNodeRows;
}

__device__ void clear_group(const TreeState& tree, int slot) {
  constexpr int kGroupBands = kGroupFeatures / kBandFeatures;
  const int first = blockIdx.x * kGroupBands;
  if (first >= tree.format.used_bands) return;
  const Band last = tree.format.bands[lesser(first + kGroupBands, tree.format.used_bands) - 1];
  auto* cells = reinterpret_cast<uint4*>(tree.histogram(slot));
  for (Index i = tree.format.bands[first].start + threadIdx.x; i < last.start + last.cells();
       i += blockDim.x) {
    cells[i] = {};
  }
}

template <Rows kRows>
__device__ void add_rows(const PageState& state, const TreeState& tree, const SplitRule& rule,
                         int slot, int begin, int end, bool is_alone = false) {
  Target target{tree.histogram(slot, static_cast<int>(blockIdx.z)),
                tree.format.byte_cells + blockIdx.x * kGroupBytes,
                state.page.row_stride - blockIdx.x * kGroupBytes > 16 ? 2U : 1U, 0, false};
  target.is_stored = is_alone && target.lanes == 2;
  if (is_alone && !target.is_stored) clear_group(tree, slot);
  const int symbols = target.bytes->group_symbols;
  const Quantiser quantiser = rule.quantiser();
  while (symbols > 0 && target.shift < kDigits * kDigitBits &&
         add_digit<kRows>(state, tree, quantiser, target, symbols, begin, end)) {
    if (target.is_stored) {
      clear_group(tree, slot);
      target.is_stored = false;
    } else {
      target.shift += kDigitBits;
    }
  }
}

// blockIdx.y is the parent's place in the batch.
__global__ void clear_other_nodes(PageState state, TreeState tree, NodeBatch batch) {
  await_previous();
  const NodeRange parents = tree.nodes_of(batch);
  const int k = blockIdx.y;
  if (k >= parents.count || is_small(state.rows_of({batch.depth, parents.first + k}))) return;
  if (tree.nodes[parents.first + k].is_split()) clear_group(tree, batch.first_slot + k);
}

__device__ int share_of(int total, unsigned block) {
  return static_cast<int>(Index{total} * block / gridDim.y);
}

__global__ __launch_bounds__(kMostThreads, 1) void root_histogram(PageState state, TreeState tree) {
  await_previous();
  const int rows = state.page.rows;
  count_children<Rows::kAll>(state, tree, kAboveRoots, {0, tree.trees});
  add_rows<Rows::kAll>(state, tree, tree.rules[blockIdx.z], 0, share_of(rows, blockIdx.y),
                       share_of(rows, blockIdx.y + 1));
}

template <Rows kRows>
__global__ __launch_bounds__(kMostThreads, 1) void child_histograms(PageState state, TreeState tree,
                                                                    NodeBatch batch) {
  await_previous();
  const NodeRange parents = tree.nodes_of(batch);
  count_children<kRows>(state, tree, batch.depth, parents);
  const auto rows_of = [&](int k) { return state.rows_of({batch.depth, parents.first + k}); };
  const auto cost_of = [&](int k) {
    const int listed = k < parents.count ? rows_of(k).listed : 0;
    return listed > 0 ? kRowsAFlush + listed : 0;
  };
  // Every warp finds the block's share for itself: the counters leave no shared memory.
  const auto cost_of_32 = [&](int first) {
    int cost = cost_of(first + static_cast<int>(threadIdx.x % kWarp));
    for (int lanes = kWarp / 2; lanes > 0; lanes /= 2)
      cost += __shfl_xor_sync(kWholeWarp, cost, lanes);
    return cost;
  };
  int total = 0;
  for (int k = 0; k < parents.count; k += kWarp) total += cost_of_32(k);
  // These count from the start of parent k's cost, where its flush comes before its rows.
  int from = share_of(total, blockIdx.y);
  int to = share_of(total, blockIdx.y + 1);
  int k = 0;
  for (; k + kWarp < parents.count; k += kWarp) {
    const int cost = cost_of_32(k);
    if (cost > from) break;
    from -= cost;
    to -= cost;
  }
  for (; k < parents.count && to > 0; ++k) {
    const NodeRows node = rows_of(k);
    int begin = greater(from - kRowsAFlush, 0);
    int end = lesser(to - kRowsAFlush, node.listed);
    const bool is_alone = batch.depth >= tree.small_from && is_small(node);
    if (is_alone) {
      begin = 0;
      end = from <= 0 ? node.listed : 0;
    }
    if (begin < end) {
      add_rows<kRows>(state, tree, rule_of(tree, batch, parents.first + k), batch.first_slot + k,
                      node.begin + begin, node.begin + end, is_alone);
    }
    const int cost = cost_of(k);
    from -= cost;
    to -= cost;
  }
}

}  // namespace

CardFacts measure_card() {
  constexpr const char* kAction = "preparing the histogram kernels";
  constexpr auto kLimit = cudaFuncAttributeMaxDynamicSharedMemorySize;
  gpu::check(cudaFuncSetAttribute(root_histogram, kLimit, kSharedBytes), kAction);
  for (const auto kernel :
       {child_histograms<Rows::kListed>, child_histograms<Rows::kListedTarget>}) {
    gpu::check(cudaFuncSetAttribute(kernel, kLimit, kSharedBytes), kAction);
  }
  int device = 0;
  int multiprocessors = 0;
  int blocks = 0;
  gpu::check(cudaGetDevice(&device), kAction);
  gpu::check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device),
             kAction);
  gpu::check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, child_histograms<Rows::kListed>,
                                                           kMostThreads / 2, kSharedBytes),
             kAction);
  // What counts is what the kernels were compiled for, since only then do they wait.
  cudaFuncAttributes compiled{};
  gpu::check(cudaFuncGetAttributes(&compiled, root_histogram), kAction);
  return {multiprocessors, multiprocessors * blocks, compiled.ptxVersion >= 90};
}

void build_histograms(const Queue& queue, const PageState& state, const TreeState& tree,
                      const NodeBatch& batch) {
  if (tree.format.scatters()) scatter_rows(queue, state, tree, batch);
  const unsigned groups = tree.format.groups;
  if (groups == 0) return;
  const Rows rows = rows_for(state, tree, batch);
  const unsigned layers = rows == Rows::kAll ? tree.outputs() : tree.targets;
  // A block adds all its counters to the sums after each node. One large block a multiprocessor
  // does that least often; but if each has many nodes anyway, two hide each other's pauses.
  const bool many_nodes =
      static_cast<int>(groups) * tree.targets * batch.width >= queue.card.multiprocessors;
  const unsigned blocks = many_nodes ? queue.card.histogram_blocks : queue.card.multiprocessors;
  const Index most_rows = Index{state.page.rows} * (rows == Rows::kAll ? 1 : tree.trees);
  const unsigned shares =
      lesser(greater(blocks / groups / layers, 1U), blocks_for(most_rows, kLeastRowsABlock));
  const Grid grid{
      {groups, shares, layers}, many_nodes ? kMostThreads / 2 : kMostThreads, kSharedBytes};
  if (batch.depth >= tree.small_from) {
    launch(clear_other_nodes, {dim3(groups, batch.width), kMostThreads / 4}, queue, state, tree,
           batch);
  }
  if (rows == Rows::kAll) return launch(root_histogram, grid, queue, state, tree);
  launch(rows == Rows::kListed ? child_histograms<Rows::kListed>
                               : child_histograms<Rows::kListedTarget>,
         grid, queue, state, tree, batch);
}

}  // namespace ell::cuda
