#include "data/sparse_page_writer.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.h"

namespace ell {
namespace {

Index slice_entries(const CompressedRows& rows, Index slice) {
  const auto top = static_cast<int>(slice * kSliceRows);
  Index longest = 0;
  for (int row = top; row < lesser(top + kSliceRows, rows.rows()); ++row) {
    longest = greater(longest, rows.entries_in(row, 1));
  }
  return longest * kSliceRows;
}

// So that no stale memory reaches a file.
void clear_padding(void* start, Index bytes) {
  std::memset(static_cast<char*>(start) + bytes - kRowAlignment, 0, kRowAlignment);
}

}  // namespace

SparsePageWriter::SparsePageWriter(CompressedRows rows, Index features, const PageShape& like,
                                   Context& context)
    : rows_(rows), features_(features), shape_(like.with_capacity(rows.rows())) {
  shape_.entries = shape_.listed_features = 0;
  shape_.column_entries = rows.entries_in(0, rows.rows());
  for (Index slice = 0; slice < shape_.slices(); ++slice) {
    shape_.entries += slice_entries(rows, slice);
  }
  if (shape_.entries > std::numeric_limits<std::uint32_t>::max()) {
    fail(Fault::kInput, "A row has too many values that are neither zero nor missing.");
  }
  // Each part has a count for every feature, which its entries must outnumber.
  parts_ = std::clamp<Index>(shape_.column_entries / (4 * features), 1, context.team().size());
  counts_.reserve(context.budget(), Place::kHeap, parts_ * features);
  context.team().run(parts_, shape_.column_entries, [&](Index part, int) {
    std::uint32_t* counts = &counts_[part * features];
    std::fill_n(counts, features, 0);
    const CompressedRows mine = share(part);
    for (Index i = mine.starts[0]; i < mine.starts[mine.rows()]; ++i) {
      ++counts[mine.entries[i].feature];
    }
  });
  for (Index j = 0; j < features; ++j) {
    std::uint32_t any = 0;
    for (Index part = 0; part < parts_; ++part) any |= counts_[part * features + j];
    shape_.listed_features += any != 0 ? 1 : 0;
  }
}

int SparsePageWriter::top_of(Index part) const {
  return static_cast<int>(
      lesser<Index>(shape_.slices() * part / parts_ * kSliceRows, rows_.rows()));
}

CompressedRows SparsePageWriter::share(Index part) const {
  return rows_.narrowed(top_of(part), top_of(part + 1) - top_of(part));
}

void SparsePageWriter::list_features(std::uint32_t* features, std::uint32_t* starts) {
  std::uint32_t end = 0;
  for (Index j = 0; j < features_; ++j) {
    const std::uint32_t start = end;
    for (Index part = 0; part < parts_; ++part) {
      end += std::exchange(counts_[part * features_ + j], end);
    }
    if (end == start) continue;
    *features++ = static_cast<std::uint32_t>(j);
    *starts++ = start;
  }
  *starts = end;
}

template <class Entry>
void SparsePageWriter::write_rows(Index part, const std::uint32_t* slice_starts,
                                  const HistogramLayout& layout, Entry* entries) const {
  for (int top = top_of(part); top < top_of(part + 1); top += kSliceRows) {
    const std::uint32_t* starts = slice_starts + top / kSliceRows;
    const Index stride = (starts[1] - starts[0]) / kSliceRows;
    std::fill(entries + starts[0], entries + starts[1], SparseRow<Entry>::kPadding);
    for (int row = top; row < lesser(top + kSliceRows, rows_.rows()); ++row) {
      Entry* next = entries + starts[0] + (row - top) * stride;
      for (const RowEntry entry : rows_.row(row)) {
        *next++ =
            static_cast<Entry>(layout.bands[entry.feature / kBandFeatures].start +
                               Index{entry.symbol} * kBandFeatures + entry.feature % kBandFeatures);
      }
    }
  }
}

void SparsePageWriter::write(const Page& page, const HistogramLayout& layout, Team& team) {
  const PageView view = page.view();
  clear_padding(view.by_row, shape_.slice_starts_bytes());
  clear_padding(view.by_row, shape_.bytes(kByRow));
  clear_padding(view.by_column, shape_.bytes(kByColumn));
  // The views are for readers, and the memory is the page's own.
  const auto writable = [](const auto* values) {
    return const_cast<std::remove_const_t<std::remove_pointer_t<decltype(values)>>*>(values);
  };
  std::uint32_t* slice_starts = writable(view.sparse.slice_starts);
  slice_starts[0] = 0;
  for (Index slice = 0; slice < shape_.slices(); ++slice) {
    slice_starts[slice + 1] =
        slice_starts[slice] + static_cast<std::uint32_t>(slice_entries(rows_, slice));
  }
  const SparseColumns& columns = view.sparse_columns;
  list_features(writable(columns.features), writable(columns.starts));

  team.run(parts_, 8 * shape_.entries, [&](Index part, int) {
    void* entries = writable(view.sparse.entries);
    if (shape_.entry_bytes == 2) {
      write_rows(part, slice_starts, layout, static_cast<std::uint16_t*>(entries));
    } else {
      write_rows(part, slice_starts, layout, static_cast<std::uint32_t*>(entries));
    }
    std::uint32_t* cursors = &counts_[part * features_];
    for (int row = top_of(part), end = top_of(part + 1); row < end; ++row) {
      for (const RowEntry entry : rows_.row(row)) {
        const std::uint32_t at = cursors[entry.feature]++;
        writable(columns.rows)[at] = row;
        writable(columns.symbols)[at] = entry.symbol;
      }
    }
  });
  copy_labels(rows_.labels, view, shape_.outcomes);
}

}  // namespace ell
