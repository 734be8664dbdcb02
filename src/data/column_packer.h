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
            for_each_run(offset / kWidth, end / kWidth, rows, [&](Index j, Index top, Index count) {
              columns[j].copy(first + top, count, out);
              out += count;
            });
          }};
}

}  // namespace ell
