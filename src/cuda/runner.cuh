// The runner of `score/runner.h` on the card, in a stream of its own.
#pragma once

#include <array>
#include <cub/block/block_reduce.cuh>

#include "cuda/launch.cuh"
#include "cuda/row_reader.h"
#include "score/runner.h"

namespace ell::cuda {

constexpr int kRunnerThreads = 256;

template <class Visit>
__global__ void each_kernel(Index count, Visit visit) {
  const Index i = Index{blockIdx.x} * kRunnerThreads + threadIdx.x;
  if (i < count) visit(i);
}

// Writes [term][block].
template <int kCount, class Terms>
__global__ void sums_kernel(Index count, Terms terms, SteadySum* parts) {
  using Reduce = cub::BlockReduce<SteadySum, kRunnerThreads>;
  __shared__ typename Reduce::TempStorage storage[kCount];
  SteadySum mine[kCount];
  for (Index i = thread_in_grid(); i < count; i += Index{gridDim.x} * kRunnerThreads) {
    double values[kCount];
    terms(i, values);
    for (int k = 0; k < kCount; ++k) mine[k].add(values[k]);
  }
  for (int k = 0; k < kCount; ++k) {
    const SteadySum sum =
        Reduce(storage[k]).Reduce(mine[k], [](SteadySum a, SteadySum b) { return a + b; });
    if (threadIdx.x == 0) parts[k * gridDim.x + blockIdx.x] = sum;
  }
}

class Runner {
 public:
  static constexpr int kLanes = 1;

  class Reader : public RowReader {
   public:
    Reader(Runner& runner, std::vector<Page> pages)
        : RowReader(std::move(pages), runner.stream_, runner.context_) {}
  };

  explicit Runner(Context& context)
      : context_(context), parts_(context.budget(), Place::kDevice, kMostTerms * kMostBlocks) {}

  // Kernels reach pinned memory too, if slowly. The rest of the card's room is the grower's.
  template <class T>
  Array<T> array(Index size) const {
    const Budget& budget = context_.budget();
    const bool fits = size * Index{sizeof(T)} <= budget.room(Side::kDevice) / 4;
    return {budget, fits || !gpu::reach().pinned ? Place::kDevice : Place::kPinned, size};
  }

  void copy(void* to, const void* from, Index bytes) const {
    if (bytes > 0) stream_.copy(to, from, bytes);
    stream_.wait();
  }

  void wait() const { stream_.wait(); }

  template <class Visit>
  void each(Index count, Index /*steps*/, Visit visit) const {
    if (count == 0) return;
    launch(each_kernel<Visit>, {blocks_for(count, kRunnerThreads), kRunnerThreads}, stream_, count,
           visit);
  }

  template <int kCount, class Terms>
  std::array<double, kCount> sums(Index count, Terms terms) const {
    static_assert(kCount <= kMostTerms);
    const auto blocks = static_cast<unsigned>(lesser(count / kRunnerThreads / 4 + 1, kMostBlocks));
    launch(sums_kernel<kCount, Terms>, {blocks, kRunnerThreads}, stream_, count, terms,
           parts_.data());
    std::vector<SteadySum> parts(kCount * blocks);
    copy(parts.data(), parts_.data(), static_cast<Index>(parts.size() * sizeof(SteadySum)));
    std::array<double, kCount> totals{};
    for (int k = 0; k < kCount; ++k) {
      SteadySum total;
      for (unsigned block = 0; block < blocks; ++block) total = total + parts[k * blocks + block];
      totals[k] = total.value();
    }
    return totals;
  }

 private:
  static constexpr Index kMostTerms = 4;
  static constexpr Index kMostBlocks = 512;

  Context& context_;
  Array<SteadySum> parts_;
  gpu::Stream stream_;  // last, so that it drains before the rest is freed
};

}  // namespace ell::cuda
