// A single block picks each child's best candidate, and adds the next frontier's children to the
// trees. Many children are written by a second launch, since one block's stores are too slow.
#include <cub/block/block_scan.cuh>

#include "cuda/kernels.h"
#include "cuda/warp.cuh"

namespace ell::cuda {
namespace {

constexpr int kThreads = 2 * kWidestBatch;
constexpr int kMostTakenAtOnce = 128;

enum class Rule { kScalar, kVector, kMonotone };

// Gives the node its gain and feature, and its children too if it has a place for them.
template <Rule kRule>
__device__ void take_candidate(const TreeState& tree, int id, int number, int feature) {
  const Index candidate = Index{number} * tree.format.used_bands + feature / kBandFeatures;
  Node& node = tree.nodes[id];
  Split split = tree.candidates[candidate];
  const auto left = [&](int t) { return tree.candidate_sums[candidate * tree.targets + t]; };
  node.feature = split.choice.feature;
  if constexpr (kRule == Rule::kVector) {
    const VectorRule rule(tree.rules, tree.targets);
    if (node.left != 0) return rule.apply(split, left, id, tree.nodes, tree.sums, tree.values);
    node.gain = rule.gain(rule.tally(left, tree.sums_of(id)), tree.sums_of(id));
  } else if constexpr (kRule == Rule::kMonotone) {
    split.left = left(0);
    const MonotoneRule rule(tree.rules[tree.trees > 1 ? node.tree : 0], tree.bounds[id], node.sum);
    if (node.left == 0) {
      node.gain = rule.gain(split.left, node.sum);
      return;
    }
    rule[0].apply(split, node, tree.nodes);
    rule.hand_down(tree.directions[node.feature], node, tree.nodes, tree.bounds);
  } else {
    if (tree.searches_generally()) split.left = left(0);
    const SplitRule rule = tree.rules[tree.trees > 1 ? node.tree : 0];
    if (node.left != 0) return rule.apply(split, node, tree.nodes);
    node.gain = rule.gain(split.left, node.sum);
  }
}

// Thread j takes child j of the batch.
template <Rule kRule>
__global__ __launch_bounds__(kThreads) void choose_kernel(TreeState tree, NodeBatch batch,
                                                          Choosing choosing) {
  await_previous();
  invite_next();
  using Scan = cub::BlockScan<int, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage storage;
  __shared__ int children[kThreads];  // negative where the parent is a leaf
  __shared__ int features[kThreads];
  const int j = threadIdx.x;
  const int child = children[j] = tree.child(batch, j).id;
  const int first_new = tree.header->nodes;
  const int bands = tree.format.used_bands;
  if (choosing == Choosing::kProposed && child >= 0) features[j] = tree.nodes[child].feature;
  const int count = __syncthreads_count(child >= 0);
  if (choosing != Choosing::kProposed) {
    int lanes = kWarp;  // that share a child's candidates
    while (lanes * TreeState::children_of(batch) > kThreads) lanes /= 2;
    const int of = j / lanes;
    const int candidates = children[of] >= 0 ? bands : 0;
    Choice choice;
#pragma unroll 4
    for (int band = j % lanes; band < candidates; band += lanes) {
      const Choice other = tree.candidates[Index{of} * bands + band].choice;
      if (other.beats(choice)) choice = other;
    }
    choice = best_in_warp(choice, lanes);
    if (j % lanes == 0) features[of] = choice.feature;
  }
  __syncthreads();
  const bool splits = child >= 0 && features[j] != kLeaf;
  if (choosing != Choosing::kPropose) {
    // One scan counts the children in the low half of a word and the splits in the high half.
    int before = 0;
    int total = 0;
    Scan(storage).ExclusiveSum((child >= 0 ? 1 : 0) + (splits ? 1 << 16 : 0), before, total);
    if (child >= 0 ? before == 0 : j == 0 && count == 0) {
      tree.header->frontiers[batch.depth + 1] = {greater(child, 0), count};
      tree.header->nodes = first_new + 2 * (total >> 16);
    }
    if (splits) tree.nodes[child].left = first_new + 2 * (before >> 16);
  }
  if (!splits) return;
  if (TreeState::children_of(batch) > kMostTakenAtOnce) {
    tree.nodes[child].feature = features[j];
  } else {
    take_candidate<kRule>(tree, child, j, features[j]);
  }
}

template <Rule kRule>
__global__ void take_kernel(TreeState tree, NodeBatch batch) {
  await_previous();
  invite_next();
  const int j = thread_in_grid();
  const int child = tree.child(batch, j).id;
  if (child < 0 || !tree.nodes[child].is_split()) return;
  take_candidate<kRule>(tree, child, j, tree.nodes[child].feature);
}

template <Rule kRule>
void choose_by(const Queue& queue, const TreeState& tree, const NodeBatch& batch,
               Choosing choosing) {
  launch(choose_kernel<kRule>, {1, kThreads}, queue, tree, batch, choosing);
  const int children = TreeState::children_of(batch);
  if (children <= kMostTakenAtOnce) return;
  launch(take_kernel<kRule>, {blocks_for(children, kWarp), kWarp}, queue, tree, batch);
}

}  // namespace

void choose_splits(const Queue& queue, const TreeState& tree, const NodeBatch& batch,
                   Choosing choosing) {
  const auto choose = tree.targets > 1             ? choose_by<Rule::kVector>
                      : tree.directions != nullptr ? choose_by<Rule::kMonotone>
                                                   : choose_by<Rule::kScalar>;
  choose(queue, tree, batch, choosing);
}

}  // namespace ell::cuda
