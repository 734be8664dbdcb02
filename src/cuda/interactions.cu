// Masks the features that each child's path rules out. One block takes one child of the batch.
#include "cuda/kernels.h"
#include "cuda/launch.cuh"

namespace ell::cuda {
namespace {

constexpr int kThreads = 256;

// Without `is_drawn`, the masks hold nothing yet.
__global__ void interactions_kernel(TreeState tree, NodeBatch batch, bool is_drawn) {
  await_previous();
  const int number = blockIdx.x;
  const int id = tree.child(batch, number).id;
  if (id < 0) return;
  const Interactions& sets = tree.interactions;
  const bool is_root = batch.depth == kAboveRoots;
  const int parent = is_root ? id : tree.nodes_of(batch).first + number / 2;
  const int last = is_root ? kLeaf : tree.nodes[parent].feature;
  SetBits* open = tree.open_sets + Index{id} * sets.words;
  const SetBits* above = tree.open_sets + Index{parent} * sets.words;
  for (int word = threadIdx.x; word < sets.words; word += kThreads) {
    open[word] = is_root ? kEverySet : sets.open_below(above[word], last, word);
  }
  __syncthreads();

  const FormatView& format = tree.format;
  std::uint8_t* masks = format.node_masks + Index{number} * format.used_bands;
  for (int first = 0; first < format.features; first += kThreads) {
    const int feature = first + threadIdx.x;
    const bool allowed = feature < format.features && (is_root || sets.allows(feature, open, last));
    const unsigned lanes = __ballot_sync(kWholeWarp, allowed) >> threadIdx.x % kWarp;
    if (feature >= format.features || feature % kBandFeatures != 0) continue;
    const int band = feature / kBandFeatures;
    const unsigned sampled = is_drawn                       ? masks[band]
                             : format.round_mask != nullptr ? format.round_mask[band]
                                                            : ~0U;
    masks[band] = static_cast<std::uint8_t>(lanes & sampled);
  }
}

}  // namespace

void mask_interactions(const Queue& queue, const TreeState& tree, const NodeBatch& batch,
                       bool is_drawn) {
  launch(interactions_kernel, {blocks_for(TreeState::children_of(batch), 1), kThreads}, queue, tree,
         batch, is_drawn);
}

}  // namespace ell::cuda
