// An ELLPACK page: one symbol for each feature of each row, at a fixed stride, with the rows'
// labels. Histograms read the symbols by row; routing reads a second copy by column.
#pragma once

#include <array>
#include <memory>

#include "data/sparse_rows.h"
#include "memory/budget.h"

namespace ell {

using Symbol = std::uint8_t;

// Kernels take this many symbols of a row at once, which is quickest if rows are aligned to it.
constexpr int kRowAlignment = 16;
constexpr int kMostPageRows = 1 << 24;

// Some rows of a page at some address, on the host or the card.
struct PageView {
  Symbol* by_row;
  Symbol* by_column;
  double* outcome;
  double* weights;  // null if there are none
  double* offset;   // likewise
  Index row_stride;
  Index column_stride;
  int rows;
  Index outcome_stride = 0;  // between the columns of an outcome that has several
  SparseRows sparse{};       // within the part by row

  PageView narrowed(int first, int count) const {
    const auto from = [first](double* labels) {
      return labels != nullptr ? labels + first : nullptr;
    };
    return {by_row + first * row_stride,
            by_column + first,
            from(outcome),
            from(weights),
            from(offset),
            row_stride,
            column_stride,
            count,
            outcome_stride,
            {sparse.slice_starts != nullptr ? sparse.slice_starts + first / kSliceRows : nullptr,
             sparse.entries, sparse.entry_bytes}};
  }
};

// The parts of a page, which may be in different places.
enum PagePart { kByRow, kByColumn, kLabels };
constexpr std::array<PagePart, 3> kPageParts{kByRow, kByColumn, kLabels};

template <class T>
using ByPart = std::array<T, kPageParts.size()>;

struct PageShape {
  Index features = 0;
  bool weighted = false;
  bool has_offset = false;
  int capacity = 0;
  int outcomes = 1;

  // Rows are aligned where that takes little padding, which is zero, and are else whole words.
  Index row_stride() const {
    const Index aligned = round_up(features, kRowAlignment);
    return aligned - features <= 6 ? aligned : round_up(features, 4);
  }

  Index column_stride() const { return round_up(capacity, kRowAlignment); }
  Index labels_a_row() const { return outcomes + (weighted ? 1 : 0) + (has_offset ? 1 : 0); }
  Index bytes_a_row() const { return row_stride() + features + labels_a_row() * 8; }

  Index bytes(PagePart part) const {
    return ByPart<Index>{round_up(row_stride() * capacity, kRowAlignment),
                         features * column_stride(), labels_a_row() * 8 * capacity}[part];
  }
  Index bytes() const { return bytes(kByRow) + bytes(kByColumn) + bytes(kLabels); }

  PageShape with_capacity(Index rows) const {
    return {features, weighted, has_offset, static_cast<int>(rows), outcomes};
  }

  PageView view(ByPart<void*> parts, int rows) const {
    auto* labels = static_cast<double*>(parts[kLabels]);
    return {static_cast<Symbol*>(parts[kByRow]),
            static_cast<Symbol*>(parts[kByColumn]),
            labels,
            weighted ? labels + Index{outcomes} * capacity : nullptr,
            has_offset ? labels + (labels_a_row() - 1) * capacity : nullptr,
            row_stride(),
            column_stride(),
            rows,
            capacity};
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

// An empty page. Neighbouring parts in the same place share one allocation.
Page allocate_page(const PageShape& shape, ByPart<Place> places, const Budget& budget);

}  // namespace ell
