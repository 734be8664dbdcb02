#include <cub/device/device_radix_sort.cuh>
#include <utility>

#include "cuda/launch.cuh"
#include "cuda/sorter.h"

namespace ell::cuda {
namespace {

constexpr int kLowBits = 24;
constexpr int kLongRun = 1024;
constexpr int kSlotBits = 16;
constexpr Index kLeastToSortByHighBits = Index{1} << 15;

// Of the runs of pairs whose keys share their high bits.
struct RunNotes {
  bool may_be_unsorted[1 << kSlotBits];  // by a hash of those bits
  bool has_long_unsorted;
};

static __device__ unsigned slot_of(std::uint64_t key) {
  return static_cast<unsigned>((key >> kLowBits) * 0x9e3779b97f4a7c15 >> (64 - kSlotBits));
}

__global__ void note_runs_kernel(const std::uint64_t* keys, Index count, RunNotes* notes) {
  const Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i + 1 < count && keys[i + 1] < keys[i]) notes->may_be_unsorted[slot_of(keys[i])] = true;
}

// Each pair finds its place in its run by counting. Long runs stay as they are.
__global__ void order_runs_kernel(const std::uint64_t* keys, const std::uint32_t* values,
                                  Index count, std::uint64_t* new_keys, std::uint32_t* new_values,
                                  RunNotes* notes) {
  const Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const std::uint64_t key = keys[i];
  const auto is_in_run = [&](Index j) {
    return j >= 0 && j < count && (keys[j] ^ key) >> kLowBits == 0;
  };
  int others = notes->may_be_unsorted[slot_of(key)] ? 0 : kLongRun;
  int shift = 0;
  for (Index j = i - 1; others < kLongRun && is_in_run(j); --j, ++others) shift -= keys[j] > key;
  for (Index j = i + 1; others < kLongRun && is_in_run(j); ++j, ++others) shift += keys[j] < key;
  if (others == kLongRun) {
    shift = 0;
    if (i + 1 < count && keys[i + 1] < key) notes->has_long_unsorted = true;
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
      space_(budget, Place::kDevice,
             greater<Index>(call(nullptr, 0, capacity_, 0, 64), sizeof(RunNotes))) {}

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
  auto* notes = reinterpret_cast<RunNotes*>(space_.data());
  const Grid grid{blocks_for(count, kThreads), kThreads};
  stream_.zero(notes, sizeof *notes);
  launch(note_runs_kernel, grid, stream_, old_keys, count, notes);
  launch(order_runs_kernel, grid, stream_, old_keys, old_values, count, keys(), values(), notes);
  bool has_failed = false;
  stream_.copy(&has_failed, &notes->has_long_unsorted, sizeof has_failed);
  stream_.wait();
  return !has_failed;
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
