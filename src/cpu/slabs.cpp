#include "cpu/slabs.h"

#include <algorithm>

#include "memory/file.h"

namespace ell::cpu {
namespace {

// Calls `visit` with a view of each run of mapped slabs in [first, end) that share a page.
template <class Visit>
void for_each_mapped_run(const std::vector<Slab>& slabs, Index first, Index end, Visit visit) {
  end = lesser(end, std::ssize(slabs));
  while (first < end) {
    const bool mapped = slabs[first].mapped;
    PageView run = slabs[first].page;
    while (++first < end && !slabs[first].starts_page) run.rows += slabs[first].page.rows;
    if (mapped) visit(run);
  }
}

}  // namespace

std::vector<Slab> cut_into_slabs(const TrainingJob& job, int threads) {
  const auto slab_rows = static_cast<int>(
      std::clamp<Index>(round_up(job.rows / (Index{4} * threads), 64), 2048, Slab::kMostRows));
  std::vector<Slab> slabs;
  Index first = 0;
  for (const Page& page : job.pages) {
    for (int top = 0; top < page.rows; top += slab_rows) {
      const int rows = lesser(slab_rows, page.rows - top);
      slabs.push_back({page.view().narrowed(top, rows), first,
                       page.places[kByRow] == Place::kMapped, top == 0});
      first += rows;
    }
  }
  return slabs;
}

Index entries_of(const PageView& rows) {
  return rows.sparse.slice_starts[divide_up(rows.rows, kSliceRows)] - rows.sparse.slice_starts[0];
}

void prefetch_rows(const std::vector<Slab>& slabs, Index first, Index end) {
  for_each_mapped_run(slabs, first, end, [](const PageView& rows) {
    const SparseRows& sparse = rows.sparse;
    if (sparse.entry_bytes == 0) return prefetch_mapped(rows.by_row, rows.rows * rows.row_stride);
    prefetch_mapped(static_cast<const char*>(sparse.entries) +
                        Index{sparse.slice_starts[0]} * sparse.entry_bytes,
                    entries_of(rows) * sparse.entry_bytes);
  });
}

// Finding a sparse column takes most of the reads that it needs, so none is asked for early.
void prefetch_columns(const std::vector<Slab>& slabs, Index slab, const RowFormat& format,
                      const std::vector<int>& features) {
  constexpr Index kSlabsAFetch = 32;
  if (slab % kSlabsAFetch != 0 || format.is_sparse()) return;
  const Index first = slab == 0 ? 0 : slab + kSlabsAFetch;
  for_each_mapped_run(slabs, first, slab + 2 * kSlabsAFetch, [&](const PageView& rows) {
    for (const int feature : features) {
      const BandBytes band = format.bands[feature / kBandFeatures];
      for (Index byte = 0; byte < divide_up(band.bits, 8); ++byte) {
        const Index column = band.byte_of(feature % kBandFeatures) + byte;
        prefetch_mapped(rows.by_column + column * rows.column_stride, rows.rows);
      }
    }
  });
}

}  // namespace ell::cpu
