// Adds sparse rows to histograms. An entry is the number of its cell.
#pragma once

#include "cpu/histogram_kernel.h"

namespace ell::cpu {
namespace {

// The place of the first entry that is not below `cell`, found without a branch to mispredict.
template <class Entry>
ELL_SHARED const Entry* first_from(const Entry* entries, int count, size_t cell) {
  for (; count > 1; count -= count / 2) entries += entries[count / 2 - 1] < cell ? count / 2 : 0;
  return entries + (count == 1 && *entries < cell ? 1 : 0);
}

template <class Entry>
ELL_SHARED void add_entries(const RowRun& run, const RowRun& next, const Addition& addition) {
  constexpr int kAhead = 8;
  constexpr Index kLine = 64;
  const auto start = static_cast<size_t>(addition.cells.bands[0].start);
  const size_t end =
      lesser<size_t>(start + cells_of(addition.cells.bands), SparseRow<Entry>::kPadding);
  alignas(64) std::array<GradientSum, RowRun::kRows> packed;
  const auto* gradients = reinterpret_cast<const Cell*>(packed.data());
  for (int layer = 0; layer < addition.layers.count(); ++layer) {
    pack_gradients(run, addition, layer, packed.data());
    auto* cells = reinterpret_cast<Cell*>(addition.cells.of(layer));
    const Index offset = addition.layers.first_target(layer) * addition.gradient_stride;
    for (int i = 0; i < run.count; ++i) {
      if (i < next.count) __builtin_prefetch(next.gradients[i] + offset, 0, 2);
      if (i + kAhead < run.count) {
        for (Index line = 0; line < Index{sizeof(Entry)}; ++line) {
          __builtin_prefetch(run.symbols[i + kAhead] + line * kLine);
        }
      }
      const auto* entry = reinterpret_cast<const Entry*>(run.symbols[i]);
      const Entry* row_end = entry + run.entries[i];
      if (start > 0) entry = first_from(entry, run.entries[i], start);
      const Cell gradient = gradients[i];
      for (; entry < row_end && *entry < end; ++entry) cells[*entry - start] += gradient;
    }
  }
}

inline void add_sparse(const RowRun& run, const RowRun& next, const Addition& addition) {
  if (addition.entry_bytes == 2) return add_entries<std::uint16_t>(run, next, addition);
  add_entries<std::uint32_t>(run, next, addition);
}

inline void restore(GradientSum* cells, const Band& band, const std::uint16_t* omitted,
                    GradientSum total) {
  GradientSum listed[kBandFeatures] = {};
  for (Index symbol = 0; symbol < band.symbols; ++symbol) {
    add(listed, cells + symbol * kBandFeatures, kBandFeatures);
  }
  for (int lane = 0; lane < kBandFeatures; ++lane) {
    if ((used_lanes(band) >> lane & 1) == 0) continue;
    cells[omitted[lane] * kBandFeatures + lane] = total - listed[lane];
  }
}

}  // namespace
}  // namespace ell::cpu
