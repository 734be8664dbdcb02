// A sparse page's copy by column, for routing on the CPU. It lists only the features that have an
// entry in the page, so its size does not depend on how many features there are.
#pragma once

#include "base/portable.h"

namespace ell {

// The rows of a view in which one feature does not have its omitted symbol.
struct SparseColumn {
  const std::uint32_t* rows;  // increasing, and counted from the top of the page
  const std::uint16_t* symbols;
  int count;
  int first_row;  // of the view

  // Counted from the top of the view.
  int row(int entry) const { return static_cast<int>(rows[entry]) - first_row; }
};

struct SparseColumns {
  const std::uint32_t* features = nullptr;  // increasing; null if the page is dense
  const std::uint32_t* starts = nullptr;    // of each listed feature's entries, and then the end
  const std::uint32_t* rows = nullptr;
  const std::uint16_t* symbols = nullptr;
  int listed = 0;
  int first_row = 0;  // of the view

  // It takes three binary searches.
  SparseColumn column(int feature, int view_rows) const {
    const auto wanted = static_cast<std::uint32_t>(feature);
    const int at = partition_point(listed, [&](int i) { return features[i] < wanted; });
    if (at == listed || features[at] != wanted) return {rows, symbols, 0, first_row};
    const auto entries_before = [&](int row) {
      return partition_point(static_cast<int>(starts[at + 1] - starts[at]),
                             [&](int i) { return static_cast<int>(rows[starts[at] + i]) < row; });
    };
    const int skipped = entries_before(first_row);
    return {rows + starts[at] + skipped, symbols + starts[at] + skipped,
            entries_before(first_row + view_rows) - skipped, first_row};
  }
};

}  // namespace ell
