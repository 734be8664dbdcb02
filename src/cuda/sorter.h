// A stable sort of pairs by their keys, on the card.
#pragma once

#include "memory/array.h"
#include "memory/gpu.h"

namespace ell::cuda {

class PairSorter {
 public:
  // The pairs lie in one half of each array, and the other is working space.
  PairSorter(Array<std::uint64_t> keys, Array<std::uint32_t> values, const Budget& budget,
             const gpu::Stream& stream);

  std::uint64_t* keys() const { return keys_.data() + half_ * capacity_; }
  std::uint32_t* values() const { return values_.data() + half_ * capacity_; }

  void sort(Index count, int bits = 64);

 private:
  // Returns whether that was enough. If not, ties are still in their first order.
  bool sorts_by_high_bits(Index count);

  // Without `space`, only gives the bytes that it needs.
  Index call(void* space, size_t bytes, Index count, int first_bit, int end_bit);

  const gpu::Stream& stream_;
  Array<std::uint64_t> keys_;
  Array<std::uint32_t> values_;
  Index capacity_;
  int half_ = 0;
  Array<char> space_;
};

}  // namespace ell::cuda
