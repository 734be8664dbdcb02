// The search for one target and at most 256 symbols. One block takes one band of one node.
#include <cub/block/block_scan.cuh>

#include "cuda/kernels.h"
#include "cuda/rough_rule.cuh"
#include "cuda/warp.cuh"

namespace ell::cuda {
namespace {

constexpr int kSearchThreads = kSymbols;
constexpr int kSearchWarps = kSearchThreads / kWarp;
constexpr int kSymbolsAThread = kBandFeatures;

// Whether this thread holds the block's best choice. None does if there is no choice.
static __device__ bool is_best_in_block(Choice mine) {
  __shared__ cub::Uninitialized<Choice> warps[kSearchWarps];
  const Choice warp_best =
      __any_sync(kWholeWarp, mine.feature != kLeaf) ? best_in_warp(mine) : mine;
  __syncthreads();
  if (threadIdx.x % kWarp == 0) warps[threadIdx.x / kWarp].Alias() = warp_best;
  __syncthreads();
  if (mine.feature == kLeaf) return false;
  bool best = true;
  for (auto& other : warps) best = best && !other.Alias().beats(mine);
  return best;
}

// A thread's consecutive symbols of one feature, with the sums around them.
struct Stretch {
  int feature;  // within the band
  int first_symbol;
  GradientSum cells[kSymbolsAThread];
  GradientSum before;
  GradientSum total;
  GradientSum missing;
};

// With a `sibling`, the cells are the parent's, and are turned into the node's if `keep`.
static __device__ Stretch load_stretch(GradientSum* cells, const GradientSum* sibling, int symbols,
                                       bool keep) {
  __shared__ GradientSum warp_sums[kSearchWarps][kBandFeatures];
  __shared__ GradientSum missing[kBandFeatures];
  Stretch mine;
  mine.feature = threadIdx.x % kBandFeatures;
  mine.first_symbol = threadIdx.x / kBandFeatures * kSymbolsAThread;
  // No load is behind a branch of its own, so that they are all in flight at once.
  const auto at = [&](int i) {
    return lesser(mine.first_symbol + i, symbols - 1) * kBandFeatures + mine.feature;
  };
  if (sibling == nullptr) {
#pragma unroll
    for (int i = 0; i < kSymbolsAThread; ++i) mine.cells[i] = cells[at(i)];
  } else {
#pragma unroll
    for (int i = 0; i < kSymbolsAThread; ++i) mine.cells[i] = cells[at(i)] - sibling[at(i)];
  }
  GradientSum own{};
#pragma unroll
  for (int i = 0; i < kSymbolsAThread; ++i) {
    if (mine.first_symbol + i >= symbols) mine.cells[i] = {};
    own = own + mine.cells[i];
  }
  const int lane = threadIdx.x % kWarp;
  const GradientSum through = sum_through_lane(own, kBandFeatures);
  if (lane >= kWarp - kBandFeatures) warp_sums[threadIdx.x / kWarp][mine.feature] = through;
  if (mine.first_symbol == 0) missing[mine.feature] = mine.cells[0];
  __syncthreads();
  if (keep && sibling != nullptr) {
#pragma unroll
    for (int i = 0; i < kSymbolsAThread; ++i) {
      if (mine.first_symbol + i < symbols) cells[at(i)] = mine.cells[i];
    }
  }
  mine.total = {};
#pragma unroll
  for (int warp = 0; warp < kSearchWarps; ++warp) {
    if (warp == threadIdx.x / kWarp) mine.before = mine.total + through - own;
    mine.total = mine.total + warp_sums[warp][mine.feature];
  }
  mine.missing = missing[mine.feature];
  return mine;
}

// Whatever a sparse feature's cells lack of the node's sums belongs to the symbol that rows omit.
struct Remainder {
  GradientSum sum{};
  int symbol = 0;
};

static __device__ Remainder add_remainder(Stretch& mine, GradientSum total, int omitted) {
  const GradientSum rest = total - mine.total;
  mine.total = total;
  if (omitted == 0) mine.missing = mine.missing + rest;
  if (omitted < mine.first_symbol) mine.before = mine.before + rest;
#pragma unroll
  for (int i = 0; i < kSymbolsAThread; ++i) {
    if (mine.first_symbol + i == omitted) mine.cells[i] = mine.cells[i] + rest;
  }
  return {rest, omitted};
}

// A bit for each of this thread's symbols after which a cut may be the block's best.
static __device__ unsigned contenders(const Stretch& mine, bool is_numeric,
                                      const SplitRule& exact) {
  __shared__ float warps[kSearchWarps];
  if (!RoughRule::suits(exact)) return is_numeric ? ~0U : 0;
  const RoughRule rule(exact);
  float merits[kSymbolsAThread] = {};
  float sure = 0;
  const auto pass = [&](GradientSum left) {
#pragma unroll
    for (int i = 0; i < kSymbolsAThread; ++i) {
      left = left + mine.cells[i];
      merits[i] = fmaxf(merits[i], rule.merit(left, mine.total, sure));
    }
  };
  if (is_numeric) pass(mine.before);
  if (is_numeric && mine.missing.h > 0) pass(mine.before - mine.missing);
  for (int lanes = kWarp / 2; lanes > 0; lanes /= 2) {
    sure = fmaxf(sure, __shfl_xor_sync(kWholeWarp, sure, lanes));
  }
  if (threadIdx.x % kWarp == 0) warps[threadIdx.x / kWarp] = sure;
  __syncthreads();
  for (const float other : warps) sure = fmaxf(sure, other);
  unsigned bits = 0;
#pragma unroll
  for (int i = 0; i < kSymbolsAThread; ++i) {
    bits |= is_numeric && merits[i] >= RoughRule::rival_of(sure) ? 1U << i : 0;
  }
  return bits;
}

static __device__ void search_numeric(const Stretch& mine, const Band& band, const SplitRule& rule,
                                      Split& best) {
  const unsigned cuts = contenders(
      mine, (band.numeric >> mine.feature & 1) != 0 && mine.first_symbol < band.symbols, rule);
  Choice choice;
  GradientSum chosen_left{};
  const auto consider = [&](GradientSum left, int position) {
    const double merit = rule.merit(left, mine.total);
    if (!(merit > choice.merit)) return;
    choice = {merit, static_cast<int>(blockIdx.x) * kBandFeatures + mine.feature, position};
    chosen_left = left;
  };
  if (cuts != 0) {
    GradientSum left = mine.before;
#pragma unroll
    for (int i = 0; i < kSymbolsAThread; ++i) {
      left = left + mine.cells[i];
      // A cut after an empty cell could only tie with the one before it.
      if ((cuts >> i & 1) == 0 || mine.cells[i].h == 0) continue;
      consider(left, 2 * (mine.first_symbol + i));
      if (mine.missing.h > 0) consider(left - mine.missing, 2 * (mine.first_symbol + i) + 1);
    }
  }
  if (is_best_in_block(choice)) {
    best = rule.numeric_split(choice, chosen_left, mine.missing, mine.total);
  }
}

// Each thread takes one symbol, and then one cut of the ordered levels.
static __device__ __noinline__ void search_categorical(const GradientSum* cells,
                                                       Remainder remainder, int symbols,
                                                       int feature, const SplitRule& rule,
                                                       GradientSum total, Split& best) {
  using Scan = cub::BlockScan<GradientSum, kSearchThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage storage;
  __shared__ double keys[kSymbols];
  __shared__ GradientSum ordered[kSymbols];
  const int me = threadIdx.x;
  GradientSum cell = me < symbols ? cells[me * kBandFeatures] : GradientSum{};
  if (me == remainder.symbol) cell = cell + remainder.sum;
  const bool seen = cell.h > 0;
  const double key = seen ? rule.level_key(cell, total) : kInfinity;
  keys[me] = key;
  const int levels = __syncthreads_count(seen);
  int rank = 0;
  for (int other = 0; seen && other < symbols; ++other) {
    rank += keys[other] < key || (keys[other] == key && other < me) ? 1 : 0;
  }
  if (seen) ordered[rank] = cell;
  __syncthreads();
  GradientSum left = me < levels ? ordered[me] : GradientSum{};
  Scan(storage).InclusiveScan(left, left, [](GradientSum a, GradientSum b) { return a + b; });
  Choice choice{rule.merit(left, total), feature, me + 1};
  if (me + 1 >= levels || !(choice.merit > 0)) choice = {};
  if (is_best_in_block(choice)) {
    choice = rule.categorical_choice(choice, levels, total);
    if (choice.beats(best.choice)) best = {choice, left, {}};
  }
  __syncthreads();
  if (best.choice.feature != feature) return;
  const bool goes_left = seen ? rank < best.choice.position : left_is_heavier(best.left, total);
  const unsigned word = __ballot_sync(kWholeWarp, goes_left);
  if (me % kWarp == 0) best.goes_left.words[me / kWarp] = word;
}

// `best` is complete after the block's next barrier.
static __device__ void search_child(const TreeState& tree, const NodeBatch& batch, int number,
                                    bool deepest, Split& best) {
  const Child child = tree.child(batch, number);
  const bool is_first = thread_in_grid() == 0;
  if (threadIdx.x == 0) best = {};
  if (is_first) tree.nodes[child.id].slot = child.slot;
  if (tree.skips_band(blockIdx.x)) return;
  const Band band = tree.band_for(number, blockIdx.x);
  const SplitRule& rule = tree.rules[tree.trees > 1 ? child.tree : 0];
  GradientSum* cells = tree.histogram(child.slot) + band.start;
  const GradientSum* built = tree.histogram(child.built_slot) + band.start;
  Stretch mine = load_stretch(cells, child.slot != child.built_slot ? built : nullptr, band.symbols,
                              !deepest || band.categorical != 0);
  Remainder remainder;
  if (const int feature = blockIdx.x * kBandFeatures + mine.feature;
      tree.format.omitted != nullptr && feature < tree.format.features) {
    remainder = add_remainder(mine, tree.nodes[child.id].sum, tree.format.omitted[feature]);
  }
  if (is_first && batch.depth == kAboveRoots && !tree.needs_root_sums()) {
    Node root = rule.leaf(mine.total);
    root.tree = static_cast<std::uint16_t>(child.tree);
    root.slot = child.slot;
    tree.nodes[child.id] = root;
  }
  search_numeric(mine, band, rule, best);
  for (int i = 0; i < kBandFeatures; ++i) {
    if ((band.categorical >> i & 1) == 0) continue;
    // A thread's own feature may be padding, or not sampled, and so have no sums.
    const Remainder its{from_lane(remainder.sum, i), __shfl_sync(kWholeWarp, remainder.symbol, i)};
    search_categorical(cells + i, its, band.symbols, blockIdx.x * kBandFeatures + i, rule,
                       from_lane(mine.total, i), best);
  }
}

// The cells are on their way while the block finds out whose they are.
static __device__ void prefetch_band(const TreeState& tree, int slot) {
  const Band& band = tree.format.bands[blockIdx.x];
  if (static_cast<int>(threadIdx.x) >= band.symbols || tree.skips_band(blockIdx.x)) return;
  asm volatile("prefetch.global.L2 [%0];" ::"l"(tree.histogram(slot) + band.start +
                                                threadIdx.x * kBandFeatures));
}

// A block takes one child or, where there are blocks to spare, two siblings: the second's loads
// then hide the last steps of the first, which one thread takes.
__global__ __launch_bounds__(kSearchThreads, 3) void search_kernel(TreeState tree, NodeBatch batch,
                                                                   int children, bool deepest) {
  await_previous();
  invite_next();
  __shared__ cub::Uninitialized<Split> best[2];
  const int first = blockIdx.y * children;
  if (children == 2) prefetch_band(tree, batch.first_slot + blockIdx.y);
  if (tree.child(batch, first).id < 0) return;
  if (children == 2) prefetch_band(tree, tree.nodes[tree.nodes_of(batch).first + blockIdx.y].slot);
#pragma unroll 1
  for (int i = 0; i < children; ++i) search_child(tree, batch, first + i, deepest, best[i].Alias());
  __syncthreads();
  if (static_cast<int>(threadIdx.x) >= children) return;
  tree.candidates[Index{first + threadIdx.x} * tree.format.used_bands + blockIdx.x] =
      best[threadIdx.x].Alias();
}

}  // namespace

void search_children(const Queue& queue, const TreeState& tree, const NodeBatch& batch,
                     int max_depth) {
  const int bands = tree.format.used_bands;
  const bool is_wide =
      batch.depth != kAboveRoots && Index{batch.width} * bands >= 4 * queue.card.multiprocessors;
  const int children = is_wide ? 2 : 1;
  launch(search_kernel, {dim3(bands, TreeState::children_of(batch) / children), kSearchThreads},
         queue, tree, batch, children, batch.depth + 2 == max_depth);
}

}  // namespace ell::cuda
