// Routing: one sequential pass moves each row to its child, and lists the rows of the children
// whose histograms are built. Rows are never permuted, and the sums do not mind the lists' order.
#include "cuda/kernels.h"
#include "cuda/launch.cuh"

namespace ell::cuda {
namespace {

constexpr int kThreads = 512;
constexpr int kBlocksAMultiprocessor = 3;

// What a block keeps of each node.
struct Fork {
  SymbolSet goes_left;
  const Symbol* column;  // null for a leaf; the node itself, unless symbols are read by byte
  int left_and_built;    // twice the left child, plus the side that is built
  int listed;            // in this tile
};

// Two small numbers in one register.
static __device__ int pack(int fork, int number) { return fork << 16 | number; }
static __device__ int fork_of(int packed) { return packed >> 16; }
static __device__ int number_of(int packed) { return packed & 0xffff; }

// The bytes that have a symbol of the set in their low or high half.
static __device__ SymbolSet bytes_with(const SymbolSet& symbols, int shift) {
  const unsigned bits = symbols.words[0] & 0xffff;
  SymbolSet bytes;
  for (int word = 0; word < SymbolSet::kWords; ++word) {
    const unsigned pair = bits >> 2 * word;
    bytes.words[word] = shift == 0 ? bits * 0x10001 : ((pair & 1) | (pair & 2) << 15) * 0xffff;
  }
  return bytes;
}

// Rows whose symbols are not all within a byte each are read with the node at hand.
static __device__ Fork fork_for(const PageState& state, const TreeState& tree, const Node& node,
                                bool by_byte, int built) {
  Fork fork{node.goes_left, nullptr, 2 * node.left + built, 0};
  if (!node.is_split()) return fork;
  if (!by_byte) {
    fork.column = reinterpret_cast<const Symbol*>(&node);
  } else if (tree.format.band_bytes == nullptr) {
    fork.column = state.column(node.feature);
  } else {
    const BandBytes band = tree.format.band_bytes[node.feature / kBandFeatures];
    const int lane = node.feature % kBandFeatures;
    fork.column = state.column(band.byte_of(lane));
    if (band.bits == 4) fork.goes_left = bytes_with(node.goes_left, band.shift_of(lane));
  }
  return fork;
}

static __device__ unsigned symbol_of(const PageState& state, const FormatView& format, int feature,
                                     int row) {
  const int lane = feature % kBandFeatures;
  const SparseRows& sparse = state.page.sparse;
  if (sparse.entry_bytes > 0) {
    const Band band = format.bands[feature / kBandFeatures];
    const Index end = band.start + band.cells();
    const unsigned omitted = format.omitted[feature];
    return sparse.entry_bytes == 2
               ? sparse.row<std::uint16_t>(row).symbol(band.start, end, lane, omitted)
               : sparse.row<std::uint32_t>(row).symbol(band.start, end, lane, omitted);
  }
  const BandBytes band = format.band_bytes[feature / kBandFeatures];
  const auto byte = [&](int after) -> unsigned {
    return state.column(band.byte_of(lane) + after)[std::uint64_t{state.row_step} * row];
  };
  if (band.bits == 16) return byte(0) | byte(1) << 8;
  return byte(0) >> band.shift_of(lane) & ((1U << band.bits) - 1);
}

// Moves this thread's rows of a tile. Leaves each one's fork and rank there, or -1 if not listed.
template <class NodeNumber, bool kList, bool kByByte, int kRowsAThread>
__device__ void move_rows(const PageState& state, const FormatView& format, Fork* forks,
                          NodeRange range, bool at_root, int tile, int (&moved)[kRowsAThread]) {
  const int first = tile + static_cast<int>(threadIdx.x);
  const int rows = state.page.rows - first;
  auto* places = static_cast<NodeNumber*>(state.places) + blockIdx.y * state.output_stride + first;
  int symbols[kRowsAThread];
#pragma unroll
  for (int i = 0; i < kRowsAThread; ++i) {
    moved[i] = i * kThreads >= rows
                   ? -1
                   : static_cast<int>(at_root ? blockIdx.y : places[i * kThreads]) - range.first;
  }
#pragma unroll
  for (int i = 0; i < kRowsAThread; ++i) {
    const bool in_batch = static_cast<unsigned>(moved[i]) < static_cast<unsigned>(range.count);
    const Symbol* column = in_batch ? forks[moved[i]].column : nullptr;
    if (column == nullptr) {
      if (at_root && in_batch) places[i * kThreads] = static_cast<NodeNumber>(blockIdx.y);
      moved[i] = -1;
    } else if (kByByte) {
      symbols[i] = __ldg(column + std::uint64_t{state.row_step} * (first + i * kThreads));
    } else {
      const Node& node = *reinterpret_cast<const Node*>(column);
      symbols[i] = node.sends_left(symbol_of(state, format, node.feature, first + i * kThreads));
    }
  }
  unsigned left_out = 0;
  if (kList && state.is_sampled) {
#pragma unroll
    for (int i = 0; i < kRowsAThread; ++i) {
      const int row = lesser(first + i * kThreads, state.page.rows - 1);
      left_out |= __ldg(&state.gradients[row].h) > 0 ? 0 : 1U << i;
    }
  }
#pragma unroll
  for (int i = 0; i < kRowsAThread; ++i) {
    if (moved[i] < 0) continue;
    Fork& fork = forks[moved[i]];
    const int side = (kByByte ? fork.goes_left.contains(symbols[i]) : symbols[i] != 0) ? 0 : 1;
    places[i * kThreads] = static_cast<NodeNumber>((fork.left_and_built >> 1) + side);
    const bool listed = kList && side == (fork.left_and_built & 1) && (left_out >> i & 1) == 0;
    moved[i] = listed ? pack(moved[i], atomicAdd(&fork.listed, 1)) : -1;
  }
}

template <int kRowsAThread>
__device__ void mark_rows(const PageState& state, int tile, const int (&moved)[kRowsAThread]) {
#pragma unroll
  for (int i = 0; i < kRowsAThread; ++i) {
    const int row = tile + i * kThreads + threadIdx.x;
    const unsigned word = __ballot_sync(kWholeWarp, moved[i] >= 0);
    if (row % kWarp != 0 || row >= state.page.rows) continue;
    if (gridDim.y == 1) {
      state.marks[row / kWarp] = word;
    } else {
      atomicOr(&state.marks[row / kWarp], word);
    }
  }
}

// Groups a tile's listed rows by node in shared memory, so that they are written side by side.
// Thread k looks after node k.
template <int kRowsAThread>
__device__ void list_rows(const PageState& state, Fork* forks, NodeRange range, int depth, int tile,
                          const int (&moved)[kRowsAThread]) {
  static_assert(kWidestBatch <= kThreads);
  __shared__ int grouped[kThreads * kRowsAThread];
  __shared__ int group_start[kWidestBatch];
  __shared__ int list_shift[kWidestBatch];  // from a place in `grouped` to one in the list
  __shared__ int total;
  const int k = threadIdx.x;
  __syncthreads();
  if (k == 0) total = 0;
  const int count = k < range.count ? forks[k].listed : 0;
  int list_start = 0;
  if (count > 0) {
    NodeRows& node = state.rows_of({depth, range.first + k});
    list_start = node.begin + atomicAdd(&node.listed, count);
    forks[k].listed = 0;
  }
  __syncthreads();
  if (count > 0) group_start[k] = atomicAdd(&total, count);
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kRowsAThread; ++i) {
    if (moved[i] < 0) continue;
    const int fork = fork_of(moved[i]);
    grouped[group_start[fork] + number_of(moved[i])] = pack(fork, i * kThreads + k);
  }
  if (count > 0) list_shift[k] = list_start - group_start[k];
  __syncthreads();
  const Gradient* gradients = state.gradients + blockIdx.y * state.output_stride;
#pragma unroll 4
  for (int i = k; i < total; i += kThreads) {
    const int row = tile + number_of(grouped[i]);
    const int2 gradient = __ldg(reinterpret_cast<const int2*>(gradients + row));
    *reinterpret_cast<int4*>(state.list + list_shift[fork_of(grouped[i])] + i) = {
        gradient.x, gradient.y, row, row};
  }
}

// blockIdx.y is the tree.
template <class NodeNumber, bool kList, bool kByByte, int kRowsAThread>
__global__ __launch_bounds__(kThreads, kBlocksAMultiprocessor) void route_kernel(PageState state,
                                                                                 TreeState tree,
                                                                                 NodeBatch batch) {
  await_previous();
  constexpr int kTileRows = kThreads * kRowsAThread;
  extern __shared__ Fork forks[];
  const NodeRange range = tree.nodes_of(batch);
  if (range.count <= 0) return;
  if (gridDim.y > 1 && (blockIdx.y < tree.nodes[range.first].tree ||
                        blockIdx.y > tree.nodes[range.first + range.count - 1].tree)) {
    return;
  }
  for (int k = threadIdx.x; k < range.count; k += kThreads) {
    const Node& node = tree.nodes[range.first + k];
    const int built = kList && node.is_split() ? tree.built_side(node) : 0;
    forks[k] = fork_for(state, tree, node, kByByte, built);
  }
  __syncthreads();
  for (int tile = blockIdx.x * kTileRows; tile < state.page.rows; tile += gridDim.x * kTileRows) {
    int moved[kRowsAThread];
    move_rows<NodeNumber, kList, kByByte>(state, tree.format, forks, range, batch.depth == 0, tile,
                                          moved);
    if (kList && state.marks != nullptr) mark_rows(state, tile, moved);
    if (kList) list_rows(state, forks, range, batch.depth, tile, moved);
  }
}

template <class NodeNumber, bool kByByte, int kRowsAThread>
void launch_route(const Queue& queue, const PageState& state, const TreeState& tree,
                  const NodeBatch& batch) {
  const unsigned blocks = lesser(
      blocks_for(state.page.rows, kThreads * kRowsAThread),
      blocks_for(queue.card.multiprocessors * kBlocksAMultiprocessor, lesser(tree.trees, 4)));
  launch(batch.last ? route_kernel<NodeNumber, false, kByByte, kRowsAThread>
                    : route_kernel<NodeNumber, true, kByByte, kRowsAThread>,
         {dim3(blocks, tree.trees), kThreads, batch.width * static_cast<Index>(sizeof(Fork))},
         queue, state, tree, batch);
}

}  // namespace

// A page too small to fill the card is cut into smaller tiles.
void route(const Queue& queue, const PageState& state, const TreeState& tree,
           const NodeBatch& batch) {
  const bool fills_card =
      Index{state.page.rows} * tree.trees > Index{queue.card.multiprocessors} * kThreads * 4;
  const bool wide = state.wide_places;
  if (tree.format.scatters()) {
    (wide ? launch_route<std::uint32_t, false, 2>
          : launch_route<std::uint16_t, false, 2>)(queue, state, tree, batch);
  } else {
    (wide         ? launch_route<std::uint32_t, true, 8>
     : fills_card ? launch_route<std::uint16_t, true, 8>
                  : launch_route<std::uint16_t, true, 2>)(queue, state, tree, batch);
  }
}

}  // namespace ell::cuda
