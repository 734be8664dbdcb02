// The search for any number of targets and symbols, and under monotone constraints. A block takes
// one band of one node, and each of its warps one feature, 32 cuts at a time.
#include <cub/block/block_scan.cuh>

#include "cuda/kernels.h"
#include "cuda/warp.cuh"

namespace ell::cuda {
namespace {

constexpr int kThreads = kBandFeatures * kWarp;
constexpr Index kMostCarryBytes = Index{kMostTargets} * kBandFeatures * sizeof(GradientSum);

// One feature of one node.
struct FeatureCells {
  const GradientSum* first;
  Index target_stride;

  __device__ GradientSum operator()(int target, int symbol) const {
    return first[target * target_stride + symbol * kBandFeatures];
  }
};

struct Found {
  Choice choice;
  Tally tally;
};

static __device__ const VectorRule& directed(const VectorRule& rule, int /*direction*/) {
  return rule;
}
static __device__ MonotoneRule directed(const MonotoneRule& rule, int direction) {
  return rule.along(direction);
}

template <bool kMonotone>
__device__ auto rule_of(const TreeState& tree, const Child& child) {
  if constexpr (kMonotone) {
    return MonotoneRule(tree.rules[child.tree], tree.bounds[child.id], tree.nodes[child.id].sum);
  } else {
    return VectorRule(tree.rules + child.tree, tree.targets);
  }
}

// Tries a cut after each of `count` symbols, taken in the order of `symbol_at`. A choice's position
// is twice the cut's number, plus one if the missing symbol is moved to the right.
template <class SymbolAt, class Rule>
__device__ Found try_cuts(FeatureCells cells, int feature, int count, SymbolAt symbol_at,
                          bool moves_missing, int direction, const Rule& rule,
                          const GradientSum* totals) {
  extern __shared__ GradientSum all_carries[];
  GradientSum* carries = all_carries + threadIdx.x / kWarp * rule.targets();
  const int lane = threadIdx.x % kWarp;
  Found best;
  for (int first = 0; first < count; first += kWarp) {
    const int cut = first + lane;
    const Rule& judge = directed(rule, MonotoneRule::direction_at(direction, cut));
    Tally tallies[2];
    for (int t = 0; t < rule.targets(); ++t) {
      GradientSum left = sum_through_lane(cut < count ? cells(t, symbol_at(cut)) : GradientSum{});
      if (first > 0) left = left + carries[t];
      __syncwarp();
      if (lane == kWarp - 1) carries[t] = left;
      tallies[0] = judge.add(tallies[0], t, left, totals[t]);
      if (moves_missing) tallies[1] = judge.add(tallies[1], t, left - cells(t, 0), totals[t]);
    }
    __syncwarp();
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      const double merit = rule.merit(tallies[side]);
      if (cut < count && merit > best.choice.merit) {
        best = {{merit, feature, 2 * cut + side}, tallies[side]};
      }
    }
  }
  const Choice winner = best_in_warp(best.choice);
  const int holder = winner.position / 2 % kWarp;
  return {winner,
          {winner.merit, __shfl_sync(kWholeWarp, best.tally.left_weight, holder),
           __shfl_sync(kWholeWarp, best.tally.right_weight, holder)}};
}

template <class Rule>
__device__ Split search_numeric(FeatureCells cells, int feature, int symbols, int direction,
                                const Rule& rule, const GradientSum* totals) {
  const bool has_missing = cells(0, 0).h > 0;
  const Found found = try_cuts(
      cells, feature, symbols, [](int cut) { return cut; }, has_missing, direction, rule, totals);
  return rule.numeric_split(found.choice, found.tally, has_missing, totals);
}

template <class Rule>
__device__ __noinline__ Split search_categorical(FeatureCells cells, int feature, int symbols,
                                                 const Rule& rule, const GradientSum* totals) {
  __shared__ double all_keys[kBandFeatures][kSymbols];
  __shared__ std::uint8_t all_orders[kBandFeatures][kSymbols];
  double* keys = all_keys[threadIdx.x / kWarp];
  std::uint8_t* order = all_orders[threadIdx.x / kWarp];
  const int leader = rule.targets() > 1 ? rule.leading_target(cells, symbols, totals) : 0;
  const auto seen = [&](int symbol) { return symbol < symbols && cells(0, symbol).h > 0; };
  int levels = 0;
  for (int symbol = threadIdx.x % kWarp; symbol < kSymbols; symbol += kWarp) {
    keys[symbol] =
        seen(symbol) ? rule[leader].level_key(cells(leader, symbol), totals[leader]) : kInfinity;
    levels += __popc(__ballot_sync(kWholeWarp, seen(symbol)));
  }
  __syncwarp();
  for (int symbol = threadIdx.x % kWarp; symbol < symbols; symbol += kWarp) {
    if (!seen(symbol)) continue;
    int rank = 0;
    for (int other = 0; other < symbols; ++other) {
      rank += keys[other] < keys[symbol] || (keys[other] == keys[symbol] && other < symbol) ? 1 : 0;
    }
    order[rank] = static_cast<std::uint8_t>(symbol);
  }
  __syncwarp();
  const Found found = try_cuts(
      cells, feature, levels - 1, [=](int cut) { return order[cut]; }, false, 0, rule, totals);
  const int taken = found.choice.position / 2 + 1;
  Split split{
      rule.categorical_choice({found.choice.merit, feature, taken}, levels, leader, totals)};
  const bool unseen_left = VectorRule::left_is_heavier(found.tally);
  if (unseen_left) split.goes_left = SymbolSet::up_to(kSymbols, true);
  for (int i = unseen_left ? taken : 0; i < (unseen_left ? levels : lesser(taken, levels)); ++i) {
    split.goes_left.flip(order[i]);
  }
  return split;
}

static __device__ void subtract(GradientSum* __restrict cells, const GradientSum* __restrict other,
                                int count) {
#pragma unroll 8
  for (int i = threadIdx.x; i < count; i += kThreads) cells[i] = cells[i] - other[i];
}

template <bool kMonotone>
__global__ __launch_bounds__(kThreads) void general_kernel(TreeState tree, NodeBatch batch) {
  await_previous();
  __shared__ cub::Uninitialized<Split> splits[kBandFeatures];
  const Child child = tree.child(batch, blockIdx.y);
  if (child.id < 0) return;
  if (thread_in_grid() == 0) tree.nodes[child.id].slot = child.slot;
  const Band band = tree.band_for(blockIdx.y, blockIdx.x);
  GradientSum* histogram = tree.histogram(child.slot) + band.start;
  if (child.slot != child.built_slot && !tree.skips_band(blockIdx.x)) {
    const GradientSum* built = tree.histogram(child.built_slot) + band.start;
    for (Index target = 0; target < tree.targets * tree.cells; target += tree.cells) {
      subtract(histogram + target, built + target, band.cells());
    }
  }
  __syncthreads();

  const int warp = threadIdx.x / kWarp;
  const int feature = blockIdx.x * kBandFeatures + warp;
  const auto rule = rule_of<kMonotone>(tree, child);
  const GradientSum* totals = tree.sums_of(child.id);
  const FeatureCells mine{histogram + warp, tree.cells};
  Split best;
  if ((band.numeric >> warp & 1) != 0) {
    const int direction = kMonotone ? tree.directions[feature] : 0;
    best = search_numeric(mine, feature, band.symbols, direction, rule, totals);
  } else if ((band.categorical >> warp & 1) != 0) {
    best = search_categorical(mine, feature, lesser(band.symbols, kSymbols), rule, totals);
  }
  if (threadIdx.x % kWarp == 0) splits[warp].Alias() = best;
  __syncthreads();
  int winner = 0;
  for (int other = 1; other < kBandFeatures; ++other) {
    if (splits[other].Alias().choice.beats(splits[winner].Alias().choice)) winner = other;
  }

  const Split& split = splits[winner].Alias();
  const Index candidate = Index{blockIdx.y} * tree.format.used_bands + blockIdx.x;
  if (threadIdx.x == 0) tree.candidates[candidate] = split;
  if (split.choice.feature == kLeaf) return;
  const FeatureCells cells{histogram + winner, tree.cells};
  for (int t = warp; t < tree.targets; t += kBandFeatures) {
    GradientSum left{};
    for (int symbol = threadIdx.x % kWarp; symbol < band.symbols; symbol += kWarp) {
      if (symbol < kSymbols ? split.goes_left.contains(symbol)
                            : symbol <= split.choice.position / 2)
        left = left + cells(t, symbol);
    }
    left = sum_in_warp(left);
    if (threadIdx.x % kWarp == 0) tree.candidate_sums[candidate * tree.targets + t] = left;
  }
}

}  // namespace

void search_generally(const Queue& queue, const TreeState& tree, const NodeBatch& batch) {
  const auto kernel = tree.directions != nullptr ? general_kernel<true> : general_kernel<false>;
  const Index carry_bytes = kMostCarryBytes / kMostTargets * tree.targets;
  if (carry_bytes > kMostCarryBytes / 2) {
    gpu::check(
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kMostCarryBytes),
        "preparing the search");
  }
  launch(kernel,
         {dim3(tree.format.used_bands, TreeState::children_of(batch)), kThreads, carry_bytes},
         queue, tree, batch);
}

}  // namespace ell::cuda
