// The start of a tree: its rule, its sums and, if they are sampled, its rows.
#include <cub/block/block_scan.cuh>

#include "cuda/kernels.h"
#include "cuda/warp.cuh"

namespace ell::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kRowsAThread = 8;
static_assert(kMostTrees <= kThreads);

// A block takes an output. One half of it measures the gradients, the other the Hessians.
__global__ void plant_kernel(TreeState tree, TreeSettings settings, Units units) {
  await_previous();
  __shared__ ExponentCounts counts;
  __shared__ int lowest[2];
  __shared__ int highest[2];
  __shared__ Magnitudes sizes[2];
  const int part = threadIdx.x / kExponentSlots;
  const int slot = threadIdx.x % kExponentSlots;
  if (slot == 0) lowest[part] = kExponentSlots, highest[part] = 0;
  counts[part][slot] = tree.exponents[blockIdx.x][part][slot];
  tree.exponents[blockIdx.x][part][slot] = 0;
  __syncthreads();
  if (slot > 0 && counts[part][slot] > 0) {
    atomicMin(&lowest[part], slot);
    atomicMax(&highest[part], slot);
  }
  __syncthreads();
  if (slot == 0) sizes[part] = measure(counts[part], lowest[part], highest[part]);
  __syncthreads();
  if (threadIdx.x > 0) return;
  tree.rules[blockIdx.x] = SplitRule(settings, units, sizes[0], sizes[1]);
  tree.sums[blockIdx.x] = {};
  if (blockIdx.x > 0) return;
  tree.header->nodes = tree.trees;
  ++tree.header->planted;
}

__global__ void sum_kernel(PageState state, TreeState tree) {
  await_previous();
  const Gradient* gradients = state.gradients + blockIdx.y * state.output_stride;
  const Quantiser quantiser = tree.rules[blockIdx.y].quantiser();
  GradientSum sum{};
#pragma unroll 8
  for (int row = thread_in_grid(); row < state.page.rows; row += gridDim.x * kThreads) {
    const Gradient whole = quantiser(gradients[row]);
    sum = sum + GradientSum{static_cast<std::int64_t>(whole.g), static_cast<std::int64_t>(whole.h)};
  }
  sum = sum_in_warp(sum);
  if (threadIdx.x % kWarp >= 2) return;
  atomicAdd(reinterpret_cast<unsigned long long*>(&tree.sums[blockIdx.y]) + threadIdx.x % 2,
            static_cast<unsigned long long>(threadIdx.x % 2 == 0 ? sum.g : sum.h));
}

__global__ void make_roots_kernel(TreeState tree) {
  await_previous();
  const int id = threadIdx.x;
  tree.nodes[id] = tree.targets > 1
                       ? VectorRule(tree.rules, tree.targets).leaf(tree.sums, tree.values)
                       : tree.rules[id].leaf(tree.sums[id]);
  tree.nodes[id].tree = static_cast<std::uint16_t>(id);
  if (tree.directions != nullptr) tree.bounds[id] = {};
}

__global__ void clear_lists_kernel(PageState state) {
  await_previous();
  const int id = threadIdx.x;
  state.rows_of({kAboveRoots, id}) = {0, id * state.page.rows, 0};
}

// The trees share their sample, so a row has the same place in each one's list.
__global__ __launch_bounds__(kThreads) void list_roots_kernel(PageState state, int trees) {
  await_previous();
  using Scan = cub::BlockScan<int, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage storage;
  __shared__ int block_start;
  const int first = blockIdx.x * kThreads * kRowsAThread + threadIdx.x;
  unsigned sampled = 0;
#pragma unroll
  for (int i = 0; i < kRowsAThread; ++i) {
    const int row = first + i * kThreads;
    if (row < state.page.rows && state.gradients[row].h > 0) sampled |= 1U << i;
  }
  int at = 0;
  int total = 0;
  Scan(storage).ExclusiveSum(__popc(sampled), at, total);
  if (static_cast<int>(threadIdx.x) < trees) {
    const int before =
        atomicAdd(&state.rows_of({kAboveRoots, static_cast<int>(threadIdx.x)}).listed, total);
    if (threadIdx.x == 0) block_start = before;
  }
  __syncthreads();
  at += block_start;
  for (int i = 0; i < kRowsAThread; ++i) {
    const int row = first + i * kThreads;
    const bool listed = (sampled >> i & 1) != 0;
    if (state.marks != nullptr) {
      const unsigned word = __ballot_sync(kWholeWarp, listed);
      if (row % kWarp == 0 && row < state.page.rows) state.marks[row / kWarp] = word;
    }
    if (!listed) continue;
    for (int id = 0; id < trees; ++id) {
      state.list[id * state.page.rows + at] = {state.gradients[id * state.output_stride + row], row,
                                               row};
    }
    ++at;
  }
}

}  // namespace

void plant(const Queue& queue, const TreeState& tree, const TreeSettings& settings, Units units) {
  launch(plant_kernel, {blocks_for(tree.outputs(), 1), 2 * kExponentSlots}, queue, tree, settings,
         units);
}

void sum_gradients(const Queue& queue, const PageState& state, const TreeState& tree) {
  const unsigned blocks = lesser(blocks_for(state.page.rows, kThreads * kRowsAThread),
                                 blocks_for(queue.card.multiprocessors * 4, tree.outputs()));
  launch(sum_kernel, {dim3(blocks, tree.outputs()), kThreads}, queue, state, tree);
}

void make_roots(const Queue& queue, const TreeState& tree) {
  launch(make_roots_kernel, {1, tree.trees}, queue, tree);
}

void list_roots(const Queue& queue, const PageState& state, const TreeState& tree) {
  launch(clear_lists_kernel, {1, tree.trees}, queue, state);
  launch(list_roots_kernel, {blocks_for(state.page.rows, kThreads * kRowsAThread), kThreads}, queue,
         state, tree.trees);
}

}  // namespace ell::cuda
