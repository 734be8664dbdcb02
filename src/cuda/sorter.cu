#include <cub/device/device_radix_sort.cuh>
#include <utility>

#include "cuda/launch.cuh"
#include "cuda/sorter.h"

namespace ell::cuda {
namespace {

constexpr int kLowBits = 24;
constexpr int kLongRun = 8;
constexpr Index kLeastToSortByHighBits = Index{1} << 15;

// The pairs are in the order of their high bits. This orders each short run that shares those, and
// notes whether a long one is out of order.
__global__ void order_runs_kernel(const std::uint64_t* keys, const std::uint32_t* values,
                                  Index count, std::uint64_t* new_keys, std::uint32_t* new_values,
                                  int* is_unsorted) {
  const Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const std::uint64_t key = keys[i];
  const auto is_in_run = [&](Index j) {
    return j >= 0 && j < count && (keys[j] ^ key) >> kLowBits == 0;
  };
  int others = 0;
  int shift = 0;
  for (Index j = i - 1; others < kLongRun && is_in_run(j); --j, ++others) shift -= keys[j] > key;
  for (Index j = i + 1; others < kLongRun && is_in_run(j); ++j, ++others) shift += keys[j] < key;
  if (others == kLongRun) {
    shift = 0;
    if (is_in_run(i + 1) && keys[i + 1] < key) *is_unsorted = 1;
  }
  new_keys[i + shift] = key;
  new_values[i + shift] = values[i];
}

}  // namespace

PairSorter::PairSorter(Array<std::uint64_t> keys, Array<std::uint32_t> values, const Budget& budget,
                       const gpu::Stream& stream)
    : stream_(stream),
      keys_(std::move(keys)),
      values_(std::move(values)),
      capacity_(keys_.size() / 2),
      space_(budget, Place::kDevice, call(nullptr, 0, capacity_, 0, 64)) {}

void PairSorter::sort(Index count, int bits) {
  if (bits == 64 && count >= kLeastToSortByHighBits && sorts_by_high_bits(count)) return;
  if (count > 1 && bits > 0) call(space_.data(), space_.size(), count, 0, bits);
}

// Numbers that differ seldom share their first 40 bits, so five passes nearly do the work of eight.
bool PairSorter::sorts_by_high_bits(Index count) {
  constexpr int kThreads = 256;
  call(space_.data(), space_.size(), count, kLowBits, 64);
  const std::uint64_t* old_keys = keys();
  const std::uint32_t* old_values = values();
  half_ ^= 1;
  int is_unsorted = 0;
  auto* on_card = reinterpret_cast<int*>(space_.data());
  stream_.zero(on_card, sizeof is_unsorted);
  launch(order_runs_kernel, {blocks_for(count, kThreads), kThreads}, stream_, old_keys, old_values,
         count, keys(), values(), on_card);
  stream_.copy(&is_unsorted, on_card, sizeof is_unsorted);
  stream_.wait();
  return is_unsorted == 0;
}

Index PairSorter::call(void* space, size_t bytes, Index count, int first_bit, int end_bit) {
  const Index other = (1 - half_) * capacity_;
  cub::DoubleBuffer<std::uint64_t> both_keys(keys(), keys_.data() + other);
  cub::DoubleBuffer<std::uint32_t> both_values(values(), values_.data() + other);
  gpu::check(cub::DeviceRadixSort::SortPairs(space, bytes, both_keys, both_values,
                                             static_cast<int>(count), first_bit, end_bit, stream_),
             "sorting");
  if (space != nullptr) half_ ^= both_keys.selector;
  return greater(static_cast<Index>(bytes), Index{1});
}

}  // namespace ell::cuda
