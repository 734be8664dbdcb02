// The caller's columns, as the transfer planner takes them.
#pragma once

#include "data/column.h"
#include "memory/transfer.h"

namespace ell {

// A range of rows as doubles, one column after another. `columns` must outlive the result.
inline Packer pack_columns(Span<const Column> columns, Index first, Index rows) {
  constexpr Index kWidth = sizeof(double);
  return {columns.size() * rows * kWidth, [=](Index offset, Index end, char* to) {
            auto* out = reinterpret_cast<double*>(to);
            for (Index at = offset / kWidth; at < end / kWidth;) {
              const Index count = lesser(rows - at % rows, end / kWidth - at);
              columns[at / rows].copy(first + at % rows, count, out);
              at += count;
              out += count;
            }
          }};
}

}  // namespace ell
