// The runner of `score/runner.h` on the card, in a stream of its own.
#pragma once

#include <array>
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_scan.cuh>

#include "cuda/launch.cuh"
#include "cuda/row_reader.h"
#include "cuda/sorter.h"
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

struct Plus {
  template <class T>
  ELL_SHARED T operator()(const T& a, const T& b) const {
    return a + b;
  }
};

class Runner {
 public:
  static constexpr int kLanes = 1;
  static constexpr bool kSharesCells = true;

  __device__ static void add(std::uint64_t* cell, unsigned long long x) {
    if (x > 0) atomicAdd(reinterpret_cast<unsigned long long*>(cell), x);
  }

  // Cells only rise, so a stale reading costs no more than a needless atomic.
  __device__ static void raise(std::uint64_t* cell, unsigned long long x) {
    if (x > *cell) atomicMax(reinterpret_cast<unsigned long long*>(cell), x);
  }

  class Reader : public RowReader {
   public:
    Reader(Runner& runner, std::vector<Page> pages)
        : RowReader(std::move(pages), runner.stream_, runner.context_) {}
  };

  class Sorter : public PairSorter {
   public:
    Sorter(Runner& runner, Index capacity)
        : PairSorter(runner.array<std::uint64_t>(2 * sortable(capacity)),
                     runner.array<std::uint32_t>(2 * sortable(capacity)), runner.context_.budget(),
                     runner.stream_) {}
  };

  template <class T>
  class Scanner {
   public:
    Scanner(Runner& runner, Index capacity)
        : stream_(runner.stream_),
          space_(runner.context_.budget(), Place::kDevice, call(nullptr, 0, nullptr, capacity)) {}

    void scan(T* values, Index count) const {
      if (count > 0) call(space_.data(), space_.size(), values, count);
    }

   private:
    // Without `space`, only gives the bytes that it needs.
    Index call(void* space, size_t bytes, T* values, Index count) const {
      gpu::check(cub::DeviceScan::InclusiveScan(space, bytes, values, values, Plus{},
                                                static_cast<int>(sortable(count)), stream_),
                 "scanning");
      return greater(static_cast<Index>(bytes), Index{1});
    }

    const gpu::Stream& stream_;
    Array<char> space_;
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
  Comm& comm() const { return context_.comm(); }

  template <class Visit>
  void each(Index count, Index /*steps*/, Visit visit) const {
    if (count == 0) return;
    launch(each_kernel<Visit>, {blocks_for(count, kRunnerThreads), kRunnerThreads}, stream_, count,
           visit);
  }

  template <int kCount, class Terms>
  std::array<SteadySum, kCount> sums(Index count, Terms terms) const {
    static_assert(kCount <= kMostTerms);
    const auto blocks = static_cast<unsigned>(lesser(count / kRunnerThreads / 4 + 1, kMostBlocks));
    launch(sums_kernel<kCount, Terms>, {blocks, kRunnerThreads}, stream_, count, terms,
           parts_.data());
    std::vector<SteadySum> parts(kCount * blocks);
    copy(parts.data(), parts_.data(), static_cast<Index>(parts.size() * sizeof(SteadySum)));
    std::array<SteadySum, kCount> totals;
    for (size_t i = 0; i < parts.size(); ++i) totals[i / blocks] = totals[i / blocks] + parts[i];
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
