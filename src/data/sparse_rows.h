// The rows of a sparse page, as `data/row_format.h` describes them.
#pragma once

#include "base/portable.h"

namespace ell {

constexpr int kSliceRows = 16;

template <class Entry>
struct SparseRow {
  static constexpr Entry kPadding = static_cast<Entry>(~Entry{0});

  const Entry* entries;
  int stride;

  // A feature's symbol. Its band has the cells [start, end), and `lane` is its place among eight.
  ELL_SHARED unsigned symbol(Index start, Index end, int lane, unsigned omitted) const {
    int i = partition_point(stride, [&](int at) { return entries[at] < start; });
    for (; i < stride && entries[i] < end; ++i) {
      if (entries[i] % 8 == static_cast<unsigned>(lane)) {
        return static_cast<unsigned>((entries[i] - start) / 8);
      }
    }
    return omitted;
  }
};

// A view starts at the top of a slice. A last slice that is short is stored whole.
struct SparseRows {
  const std::uint32_t* slice_starts = nullptr;  // in entries, and then the end; null if dense
  const void* entries = nullptr;                // where a start of zero is
  int entry_bytes = 0;

  template <class Entry>
  ELL_SHARED SparseRow<Entry> row(int row) const {
    const std::uint32_t* starts = slice_starts + row / kSliceRows;
    const std::uint32_t stride = (starts[1] - starts[0]) / kSliceRows;
    return {static_cast<const Entry*>(entries) + (starts[0] + row % kSliceRows * stride),
            static_cast<int>(stride)};
  }
};

}  // namespace ell
