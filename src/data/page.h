// An ELLPACK page: the symbols of some rows, as `data/row_format.h` describes them, with the rows'
// labels. Histograms read the symbols by row; routing reads a second copy by column.
#pragma once

#include <array>
#include <memory>

#include "data/sparse_columns.h"
#include "data/sparse_rows.h"
#include "memory/budget.h"

namespace ell {

// A byte of a dense row: one symbol, two, or half of one.
using Symbol = std::uint8_t;

// Kernels take this many symbols of a row at once, which is quickest if rows are aligned to it.
constexpr int kRowAlignment = 16;
constexpr int kMostPageRows = 1 << 24;

// Some rows of a page at some address, on the host or the card.
struct PageView {
  Symbol* by_row;
  Symbol* by_column;
  double* outcome;
  double* weights;      // null if there are none
  double* offset;       // likewise
  Index row_stride;     // in bytes; zero if the page is sparse
  Index column_stride;  // likewise
  int rows;
  Index outcome_stride = 0;        // between the columns of an outcome that has several
  SparseRows sparse{};             // within the part by row
  SparseColumns sparse_columns{};  // within the part by column

  SparseColumn sparse_column(int feature) const { return sparse_columns.column(feature, rows); }

  // In a sparse page, `first` must be the top of a slice.
  PageView narrowed(int first, int count) const {
    const auto from = [first](double* labels) {
      return labels != nullptr ? labels + first : nullptr;
    };
    SparseColumns columns = sparse_columns;
    columns.first_row += first;
    return {by_row + first * row_stride,
            column_stride > 0 ? by_column + first : by_column,
            from(outcome),
            from(weights),
            from(offset),
            row_stride,
            column_stride,
            count,
            outcome_stride,
            {sparse.slice_starts != nullptr ? sparse.slice_starts + first / kSliceRows : nullptr,
             sparse.entries, sparse.entry_bytes},
            columns};
  }
};

// The parts of a page, which may be in different places.
enum PagePart { kByRow, kByColumn, kLabels };
constexpr std::array<PagePart, 3> kPageParts{kByRow, kByColumn, kLabels};

template <class T>
using ByPart = std::array<T, kPageParts.size()>;

struct PageShape {
  Index columns = 0;  // RowFormat::columns; zero if the page is sparse
  bool weighted = false;
  bool has_offset = false;
  int capacity = 0;
  int outcomes = 1;
  Index histogram_cells = 0;  // of a node, so that pages can leave room for training

  // A sparse page is always full. By row it is the slices' starts, then the entries; by column, the
  // four arrays of SparseColumns.
  int entry_bytes = 0;       // RowFormat::entry_bytes
  Index entries = 0;         // by row, with the padding
  Index column_entries = 0;  // without it
  Index listed_features = 0;

  bool is_sparse() const { return entry_bytes > 0; }

  // Rows are aligned where that takes little padding, which is zero, and are else whole words.
  Index row_stride() const {
    const Index aligned = round_up(columns, kRowAlignment);
    return aligned - columns <= 6 ? aligned : round_up(columns, 4);
  }

  Index column_stride() const { return is_sparse() ? 0 : round_up(capacity, kRowAlignment); }
  Index slices() const { return divide_up(capacity, kSliceRows); }
  Index slice_starts_bytes() const { return round_up((slices() + 1) * 4, kRowAlignment); }
  Index labels_a_row() const { return outcomes + (weighted ? 1 : 0) + (has_offset ? 1 : 0); }

  // These two are means, rounded up, if the page is sparse.
  Index row_bytes() const {
    return is_sparse() ? divide_up(bytes(kByRow), greater(capacity, 1)) : row_stride();
  }
  Index bytes_a_row() const {
    return is_sparse() ? divide_up(bytes(), greater(capacity, 1))
                       : row_stride() + columns + labels_a_row() * 8;
  }

  Index bytes(PagePart part) const {
    if (part == kLabels) return labels_a_row() * 8 * capacity;
    if (is_sparse()) {
      return round_up(part == kByRow ? slice_starts_bytes() + entries * entry_bytes
                                     : listed_features * 8 + 4 + column_entries * 6,
                      kRowAlignment);
    }
    return part == kByRow ? round_up(row_stride() * capacity, kRowAlignment)
                          : columns * column_stride();
  }
  Index bytes() const { return bytes(kByRow) + bytes(kByColumn) + bytes(kLabels); }

  PageShape with_capacity(Index rows) const {
    PageShape shape = *this;
    shape.capacity = static_cast<int>(rows);
    return shape;
  }

  // Stands for a sparse table's pages where only the mean row matters.
  PageShape with_mean_row(double padded_entries, double listed_entries) const {
    constexpr int kRows = 4096;
    PageShape shape = with_capacity(kRows);
    shape.entries = static_cast<Index>(padded_entries * kRows);
    shape.column_entries = static_cast<Index>(listed_entries * kRows);
    shape.listed_features = 0;
    return shape;
  }

  // Reads nothing, so the parts may be on a card.
  PageView view(ByPart<void*> parts, int rows) const {
    auto* labels = static_cast<double*>(parts[kLabels]);
    PageView page{static_cast<Symbol*>(parts[kByRow]),
                  static_cast<Symbol*>(parts[kByColumn]),
                  labels,
                  weighted ? labels + Index{outcomes} * capacity : nullptr,
                  has_offset ? labels + (labels_a_row() - 1) * capacity : nullptr,
                  row_stride(),
                  column_stride(),
                  rows,
                  capacity};
    if (!is_sparse()) return page;
    page.sparse = {static_cast<const std::uint32_t*>(parts[kByRow]),
                   page.by_row + slice_starts_bytes(), entry_bytes};
    const auto* features = static_cast<const std::uint32_t*>(parts[kByColumn]);
    const std::uint32_t* row_numbers = features + 2 * listed_features + 1;
    page.sparse_columns = {features, features + listed_features, row_numbers,
                           reinterpret_cast<const std::uint16_t*>(row_numbers + column_entries),
                           static_cast<int>(listed_features)};
    return page;
  }

  // With the parts one after another.
  PageView view(char* start, int rows) const {
    return view({start, start + bytes(kByRow), start + bytes(kByRow) + bytes(kByColumn)}, rows);
  }
};

struct Page {
  PageShape shape;
  ByPart<Place> places;
  ByPart<std::shared_ptr<void>> parts;
  int rows = 0;

  PageView view() const {
    return shape.view({parts[kByRow].get(), parts[kByColumn].get(), parts[kLabels].get()}, rows);
  }
};

// Copies each kind of label that `from` has, by calls of `copy(to, from, bytes)`.
template <class Copy>
void copy_labels(const PageView& from, const PageView& to, int outcomes, Copy copy) {
  if (from.rows == 0) return;
  const Index bytes = from.rows * Index{sizeof(double)};
  for (int k = 0; k < outcomes; ++k) {
    copy(to.outcome + k * to.outcome_stride, from.outcome + k * from.outcome_stride, bytes);
  }
  if (from.weights != nullptr) copy(to.weights, from.weights, bytes);
  if (from.offset != nullptr) copy(to.offset, from.offset, bytes);
}

// On the host, where the two may overlap.
void copy_labels(const PageView& from, const PageView& to, int outcomes);

// An empty page. Neighbouring parts in the same place share one allocation.
Page allocate_page(const PageShape& shape, ByPart<Place> places, const Budget& budget);

}  // namespace ell
