// Takes what the ranks exchange off the card, and brings the result back. It all passes through the
// host's memory, so MPI need not know of CUDA.
#pragma once

#include "cuda/state.h"
#include "memory/gpu.h"
#include "tree/histogram_exchange.h"

namespace ell::cuda {

class Relay {
 public:
  Relay(const TrainingJob& job, const HistogramLayout& layout, const gpu::Stream& stream,
        Context& context);

  void start_round(int round) { exchange_.start_round(round); }
  const OwnFeatures& own() const { return exchange_.own(); }

  // Returns whether every rank's gradients are finite.
  bool sum_exponents(const TreeState& tree);
  void sum_roots(const TreeState& tree);

  // `live` has the places in the batch of the nodes that are split, or of all the roots.
  void sum_histograms(const TreeState& tree, const NodeBatch& batch, const std::vector<int>& live);

  // Puts each child's best split, of any rank's, among its candidates.
  void agree(const TreeState& tree, const NodeBatch& batch, const std::vector<int>& live);

 private:
  template <class T>
  std::vector<T> download(const T* from, Index count) const;
  template <class T>
  void upload(T* to, const std::vector<T>& values) const;

  const HistogramLayout& layout_;
  const gpu::Stream& stream_;
  HistogramExchange exchange_;
  Array<GradientSum> staged_;  // [lane][node of a leg][target][cell]
};

}  // namespace ell::cuda
