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
  const Symbol* column;  // null for a leaf
  int left_and_built;    // twice the left child, plus the side that is built
  int listed;            // in this tile
};

// Two small numbers in one register.
__device__ int pack(int fork, int number) { return fork << 16 | number; }
__device__ int fork_of(int packed) { return packed >> 16; }
__device__ int number_of(int packed) { return packed & 0xffff; }

// Moves this thread's rows of a tile. Leaves each one's fork and rank there, or -1 if not listed.
template <class Place, bool kList, int kRowsAThread>
__device__ void move_rows(const PageState& state, Fork* forks, NodeRange range, int tile,
                          int (&moved)[kRowsAThread]) {
  const bool at_root = range.first == 0;
  const int rows = state.page.rows - tile - static_cast<int>(threadIdx.x);
  auto* places = static_cast<Place*>(state.places) + tile + threadIdx.x;
  int symbols[kRowsAThread];
#pragma unroll
  for (int i = 0; i < kRowsAThread; ++i) {
    moved[i] = i * kThreads >= rows ? -1
               : at_root            ? 0
                                    : static_cast<int>(places[i * kThreads]) - range.first;
  }
#pragma unroll
  for (int i = 0; i < kRowsAThread; ++i) {
    const bool in_batch = static_cast<unsigned>(moved[i]) < static_cast<unsigned>(range.count);
    const Symbol* column = in_batch ? forks[moved[i]].column : nullptr;
    if (column != nullptr) {
      symbols[i] =
          __ldg(column + std::uint64_t{state.row_step} * (tile + threadIdx.x + i * kThreads));
    } else {
      if (at_root && moved[i] == 0) places[i * kThreads] = 0;
      moved[i] = -1;
    }
  }
#pragma unroll
  for (int i = 0; i < kRowsAThread; ++i) {
    if (moved[i] < 0) continue;
    Fork& fork = forks[moved[i]];
    const int side = fork.goes_left.contains(symbols[i]) ? 0 : 1;
    places[i * kThreads] = static_cast<Place>((fork.left_and_built >> 1) + side);
    const bool listed = kList && side == (fork.left_and_built & 1);
    moved[i] = listed ? pack(moved[i], atomicAdd(&fork.listed, 1)) : -1;
  }
}

template <int kRowsAThread>
__device__ void mark_rows(const PageState& state, int tile, const int (&moved)[kRowsAThread]) {
#pragma unroll
  for (int i = 0; i < kRowsAThread; ++i) {
    const int row = tile + i * kThreads + threadIdx.x;
    const unsigned word = __ballot_sync(kWholeWarp, moved[i] >= 0);
    if (row % kWarp == 0 && row < state.page.rows) state.marks[row / kWarp] = word;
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
#pragma unroll 4
  for (int i = k; i < total; i += kThreads) {
    const int row = tile + number_of(grouped[i]);
    const int2 gradient = __ldg(reinterpret_cast<const int2*>(state.gradients + row));
    // One 16-byte store, which a ListedRow's padding would not allow.
    *reinterpret_cast<int4*>(state.list + list_shift[fork_of(grouped[i])] + i) = {
        gradient.x, gradient.y, row, 0};
  }
}

template <class Place, bool kList, int kRowsAThread>
__global__ __launch_bounds__(kThreads, kBlocksAMultiprocessor) void route_kernel(PageState state,
                                                                                 TreeState tree,
                                                                                 NodeBatch batch) {
  await_previous();
  constexpr int kTileRows = kThreads * kRowsAThread;
  extern __shared__ Fork forks[];
  const NodeRange range = tree.nodes_of(batch);
  if (range.count <= 0) return;
  for (int k = threadIdx.x; k < range.count; k += kThreads) {
    const Node& node = tree.nodes[range.first + k];
    const int built = kList && node.is_split() ? tree.built_side(node) : 0;
    forks[k] = {node.goes_left, node.is_split() ? state.column(node.feature) : nullptr,
                2 * node.left + built, 0};
  }
  __syncthreads();
  for (int tile = blockIdx.x * kTileRows; tile < state.page.rows; tile += gridDim.x * kTileRows) {
    int moved[kRowsAThread];
    move_rows<Place, kList>(state, forks, range, tile, moved);
    if (kList && state.marks != nullptr) mark_rows(state, tile, moved);
    if (kList) list_rows(state, forks, range, batch.depth, tile, moved);
  }
}

template <class Place, int kRowsAThread>
void launch_route(const Queue& queue, const PageState& state, const TreeState& tree,
                  const NodeBatch& batch) {
  const unsigned blocks = lesser<unsigned>(blocks_for(state.page.rows, kThreads * kRowsAThread),
                                           queue.card.multiprocessors * kBlocksAMultiprocessor);
  launch(batch.last ? route_kernel<Place, false, kRowsAThread>
                    : route_kernel<Place, true, kRowsAThread>,
         {blocks, kThreads, batch.width * static_cast<Index>(sizeof(Fork))}, queue, state, tree,
         batch);
}

}  // namespace

// A page too small to fill the card is cut into smaller tiles.
void route(const Queue& queue, const PageState& state, const TreeState& tree,
           const NodeBatch& batch) {
  if (state.wide_places) {
    launch_route<std::uint32_t, 8>(queue, state, tree, batch);
  } else if (state.page.rows > queue.card.multiprocessors * kThreads * 4) {
    launch_route<std::uint16_t, 8>(queue, state, tree, batch);
  } else {
    launch_route<std::uint16_t, 2>(queue, state, tree, batch);
  }
}

}  // namespace ell::cuda
