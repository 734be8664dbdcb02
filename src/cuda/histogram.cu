// Histograms. Each block takes one group of a row's bytes, over an equal share of the batch's rows.
#include "cuda/counters.cuh"
#include "cuda/warp.cuh"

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

static __device__ int cost_of(int listed) { return listed > 0 ? kRowsAFlush + listed : 0; }

// A block's stretch of the batch's cost. It counts from the start of one parent's, where the flush
// comes before the rows.
struct Share {
  int parent;
  int from;
  int to;
};

// The first warp finds it, first among 32 runs of parents and then within a run. It tells the
// others through the counters, which leave no other shared memory.
static __device__ Share find_share(const PageState& state, int depth, NodeRange parents) {
  static_assert(kWidestBatch <= kWarp * kWarp);
  auto* found = reinterpret_cast<Share*>(block_counters());
  if (const int lane = threadIdx.x; lane < kWarp) {
    const auto cost_at = [&](int k) {
      return k < parents.count ? cost_of(state.rows_of({depth, parents.first + k}).listed) : 0;
    };
    const int run = (parents.count + kWarp - 1) / kWarp;
    int cost = 0;
#pragma unroll 4
    for (int i = 0; i < run; ++i) cost += cost_at(lane * run + i);
    int through = sum_through_lane(cost);
    const int total = __shfl_sync(kWholeWarp, through, kWarp - 1);
    Share share{0, share_of(total, blockIdx.y), share_of(total, blockIdx.y + 1)};
    const auto skip_earlier = [&](int parents_a_lane) {
      const int lanes = __popc(__ballot_sync(kWholeWarp, through <= share.from));
      const int skipped = lanes > 0 ? __shfl_sync(kWholeWarp, through, lanes - 1) : 0;
      share = {share.parent + lanes * parents_a_lane, share.from - skipped, share.to - skipped};
    };
    skip_earlier(run);
    if (run > 1) {
      through = sum_through_lane(cost_at(share.parent + lane));
      skip_earlier(1);
    }
    if (lane == 0) *found = share;
  }
  __syncthreads();
  const Share share = *found;
  __syncthreads();
  return share;
}

template <class Take>
__device__ void for_each_part(const PageState& state, const TreeState& tree, int depth,
                              NodeRange parents, Take take) {
  auto [k, from, to] = find_share(state, depth, parents);
  for (; k < parents.count && to > 0; ++k) {
    const NodeRows node = state.rows_of({depth, parents.first + k});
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
    from -= cost_of(node.listed);
    to -= cost_of(node.listed);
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
    launch(clear_shared_sums, {grid.blocks, kMostThreads / 4, sizeof(Share)}, queue, state, tree,
           batch);
  }
  if (rows == Rows::kAll) return launch(root_histogram, grid, queue, state, tree);
  launch(rows == Rows::kListed ? child_histograms<Rows::kListed>
                               : child_histograms<Rows::kListedTarget>,
         grid, queue, state, tree, batch);
}

}  // namespace ell::cuda
