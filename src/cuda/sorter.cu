#include <cub/device/device_radix_sort.cuh>
#include <utility>

#include "cuda/sorter.h"

namespace ell::cuda {

PairSorter::PairSorter(Array<std::uint64_t> keys, Array<std::uint32_t> values, const Budget& budget,
                       const gpu::Stream& stream)
    : stream_(stream),
      keys_(std::move(keys)),
      values_(std::move(values)),
      capacity_(keys_.size() / 2),
      space_(budget, Place::kDevice, call(nullptr, 0, capacity_, 64)) {}

void PairSorter::sort(Index count, int bits) {
  if (count > 1 && bits > 0) call(space_.data(), space_.size(), count, bits);
}

Index PairSorter::call(void* space, size_t bytes, Index count, int bits) {
  const Index other = (1 - half_) * capacity_;
  cub::DoubleBuffer<std::uint64_t> both_keys(keys(), keys_.data() + other);
  cub::DoubleBuffer<std::uint32_t> both_values(values(), values_.data() + other);
  gpu::check(cub::DeviceRadixSort::SortPairs(space, bytes, both_keys, both_values,
                                             static_cast<int>(count), 0, bits, stream_),
             "sorting");
  if (space != nullptr) half_ ^= both_keys.selector;
  return greater(static_cast<Index>(bytes), Index{1});
}

}  // namespace ell::cuda
