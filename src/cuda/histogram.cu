// Histograms. Each block takes one group of a row's bytes, over an equal share of the batch's rows.
#include "cuda/counters.cuh"

namespace ell::cuda {
namespace {

constexpr int kMostThreads = 1024;
constexpr int kLeastRowsABlock = 2048;
constexpr Index kFewRowsABlock = 32768;
constexpr int kRowsAFlush = 2048;  // cost as much as clearing the counters and adding them up

// A node that lists no more rows than this is not worth sharing among blocks.
constexpr int kSmallNodeRows = 2048;

static __device__ int share_of(int total, unsigned block) {
  return static_cast<int>(Index{total} * block / gridDim.y);
}

// What a block takes of the rows that one parent of the batch has listed.
struct Part {
  int parent;  // within the batch
  int begin;
  int end;
  bool is_last;
  bool is_owned;  // no other block adds to the group's sums, and they are not cleared
};

template <class Take>
__device__ void for_each_part(const PageState& state, const TreeState& tree, int depth,
                              NodeRange parents, Take take) {
  const auto rows_of = [&](int k) { return state.rows_of({depth, parents.first + k}); };
  const auto cost_of = [&](int k) {
    const int listed = k < parents.count ? rows_of(k).listed : 0;
    return listed > 0 ? kRowsAFlush + listed : 0;
  };
  // Every warp finds the block's share for itself: the counters leave no shared memory.
  const auto cost_of_range = [&](int first, int end) {
    int cost = 0;
#pragma unroll 4
    for (int k = first + static_cast<int>(threadIdx.x % kWarp); k < end; k += kWarp)
      cost += cost_of(k);
    for (int lanes = kWarp / 2; lanes > 0; lanes /= 2)
      cost += __shfl_xor_sync(kWholeWarp, cost, lanes);
    return cost;
  };
  const int total = cost_of_range(0, parents.count);
  // These count from the start of parent k's cost, where its flush comes before its rows.
  int from = share_of(total, blockIdx.y);
  int to = share_of(total, blockIdx.y + 1);
  int k = 0;
  for (; k + kWarp < parents.count; k += kWarp) {
    const int cost = cost_of_range(k, k + kWarp);
    if (cost > from) break;
    from -= cost;
    to -= cost;
  }
  for (; k < parents.count && to > 0; ++k) {
    const NodeRows node = rows_of(k);
    int begin = greater(from - kRowsAFlush, 0);
    int end = lesser(to - kRowsAFlush, node.listed);
    if (depth >= tree.owned_from && node.listed <= kSmallNodeRows) {
      begin = 0;
      end = from <= 0 ? node.listed : 0;
    }
    if (begin < end) {
      take(Part{k, node.begin + begin, node.begin + end, end == node.listed,
                depth >= tree.owned_from && end - begin == node.listed});
    }
    const int cost = cost_of(k);
    from -= cost;
    to -= cost;
  }
}

// On the grid of `child_histograms`. A split's children both have rows, so none is missed.
__global__ void clear_shared_sums(PageState state, TreeState tree, NodeBatch batch) {
  await_previous();
  CarriedRows& carried = tree.carried_rows[blockIdx.x];
  if (blockIdx.y == 0 && threadIdx.x == 0) carried.known = carried.latest;
  for_each_part(state, tree, batch.depth, tree.nodes_of(batch), [&](Part part) {
    if (part.is_owned || !part.is_last) return;
    clear_group(tree, tree.histogram(batch.first_slot + part.parent));
  });
}

__global__ __launch_bounds__(kMostThreads, 1) void root_histogram(PageState state, TreeState tree) {
  await_previous();
  const int rows = state.page.rows;
  count_children<Rows::kAll>(state, tree, kAboveRoots, {0, tree.trees});
  add_rows<Rows::kAll>(state, tree, tree.rules[blockIdx.z], 0, share_of(rows, blockIdx.y),
                       share_of(rows, blockIdx.y + 1), false);
}

template <Rows kRows>
__global__ __launch_bounds__(kMostThreads, 1) void child_histograms(PageState state, TreeState tree,
                                                                    NodeBatch batch) {
  await_previous();
  const NodeRange parents = tree.nodes_of(batch);
  count_children<kRows>(state, tree, batch.depth, parents);
  for_each_part(state, tree, batch.depth, parents, [&](Part part) {
    add_rows<kRows>(state, tree, rule_of(tree, batch, parents.first + part.parent),
                    batch.first_slot + part.parent, part.begin, part.end, part.is_owned);
  });
}

}  // namespace

CardFacts measure_card() {
  constexpr const char* kAction = "preparing the histogram kernels";
  constexpr auto kLimit = cudaFuncAttributeMaxDynamicSharedMemorySize;
  gpu::check(cudaFuncSetAttribute(root_histogram, kLimit, kCounterBytes), kAction);
  for (const auto kernel :
       {child_histograms<Rows::kListed>, child_histograms<Rows::kListedTarget>}) {
    gpu::check(cudaFuncSetAttribute(kernel, kLimit, kCounterBytes), kAction);
  }
  int device = 0;
  int multiprocessors = 0;
  int blocks = 0;
  gpu::check(cudaGetDevice(&device), kAction);
  gpu::check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device),
             kAction);
  gpu::check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, child_histograms<Rows::kListed>,
                                                           kMostThreads / 2, kCounterBytes),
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
  // Where a block has few rows, the adding up is most of its time. With half a group and twice the
  // rows, it has half as many sums.
  const bool is_halved = batch.depth < tree.owned_from && tree.format.band_bytes == nullptr &&
                         most_rows * groups * layers < blocks * kFewRowsABlock;
  const unsigned width = is_halved ? blocks_for(state.page.row_stride, kLaneBytes) : groups;
  const unsigned shares =
      lesser(greater(blocks / width / layers, 1U), blocks_for(most_rows, kLeastRowsABlock));
  const Grid grid{
      {width, shares, layers}, many_nodes ? kMostThreads / 2 : kMostThreads, kCounterBytes};
  if (batch.depth >= tree.owned_from) {
    launch(clear_shared_sums, {grid.blocks, kMostThreads / 2}, queue, state, tree, batch);
  }
  if (rows == Rows::kAll) return launch(root_histogram, grid, queue, state, tree);
  launch(rows == Rows::kListed ? child_histograms<Rows::kListed>
                               : child_histograms<Rows::kListedTarget>,
         grid, queue, state, tree, batch);
}

}  // namespace ell::cuda
