// What the histogram kernels share: which rows a node has, and their gradients.
#pragma once

#include "cuda/kernels.h"
#include "cuda/launch.cuh"

namespace ell::cuda {

enum class Rows {
  kAll,           // of the page, for a root
  kListed,        // with their gradients beside them
  kListedTarget,  // with the gradients of one of several targets
};

inline Rows rows_for(const PageState& state, const TreeState& tree, const NodeBatch& batch) {
  if (batch.depth == kAboveRoots && !state.is_sampled) return Rows::kAll;
  return tree.targets > 1 ? Rows::kListedTarget : Rows::kListed;
}

// blockIdx.z is the output of a root with all rows, or else the target.
template <Rows kRows>
__device__ ListedRow listed_row(const PageState& state, int i) {
  const Gradient* gradients = state.gradients + blockIdx.z * state.output_stride;
  if (kRows == Rows::kAll) return {gradients[i], i, i};
  auto listed = bit_cast<ListedRow>(__ldg(reinterpret_cast<const int4*>(state.list + i)));
  if (kRows == Rows::kListedTarget) listed.gradient = gradients[listed.home];
  return listed;
}

__device__ inline const SplitRule& rule_of(const TreeState& tree, const NodeBatch& batch,
                                           int node) {
  if (tree.trees == 1) return tree.rules[blockIdx.z];
  return tree.rules[batch.depth == kAboveRoots ? node : tree.nodes[node].tree];
}

// Gives each child its stretch of the list, for the next level. One block does this.
template <Rows kRows>
__device__ void count_children(const PageState& state, const TreeState& tree, int depth,
                               NodeRange parents) {
  if ((blockIdx.x | blockIdx.y | blockIdx.z) != 0) return;
  for (int k = threadIdx.x; k < parents.count; k += blockDim.x) {
    if (depth == kAboveRoots) {
      const int rows = kRows == Rows::kAll ? state.page.rows : state.rows_of({depth, k}).listed;
      state.rows_of({0, k}) = {rows, k * state.page.rows, 0};
      continue;
    }
    const Node& parent = tree.nodes[parents.first + k];
    if (!parent.is_split()) continue;
    const NodeRows all = state.rows_of({depth, parents.first + k});
    const int left = tree.built_side(parent) == 0 ? all.listed : all.rows - all.listed;
    state.rows_of({depth + 1, parent.left}) = {left, all.begin, 0};
    state.rows_of({depth + 1, parent.left + 1}) = {all.rows - left, all.begin + left, 0};
  }
}

}  // namespace ell::cuda
