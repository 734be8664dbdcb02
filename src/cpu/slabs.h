// The pages, cut into slabs of rows that are small enough to stay in cache and to be numbered in
// 16 bits. Threads take whole slabs, so they never share a row.
#pragma once

#include <vector>

#include "tree/grower.h"

namespace ell::cpu {

struct Slab {
  static constexpr int kMostRows = 32768;

  PageView page;  // narrowed to the slab's rows
  Index first;    // among all rows
  bool mapped;
  bool starts_page;
};

std::vector<Slab> cut_into_slabs(const TrainingJob& job, int threads);

// Of a sparse view, with their padding.
Index entries_of(const PageView& rows);

// Asks the disk for the rows of the slabs in [first, end).
void prefetch_rows(const std::vector<Slab>& slabs, Index first, Index end);

// To be called for each slab of a pass. It keeps the disk at work on the features' columns in the
// slabs that follow.
void prefetch_columns(const std::vector<Slab>& slabs, Index slab, const RowFormat& format,
                      const std::vector<int>& features);

}  // namespace ell::cpu
