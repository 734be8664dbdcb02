#include "data/encoder.h"

#include <algorithm>
#include <array>

namespace ell {
namespace {

constexpr int kTileRows = 2048;
constexpr int kTileColumns = 64;  // a cache line of each row

// Copies one aligned stretch of each row out of the columns.
void transpose(const PageView& page, Index first_column, Index features, int first_row, int rows) {
  using Bytes = Symbol __attribute__((vector_size(kRowAlignment)));
  const Index columns = lesser<Index>(kRowAlignment, features - first_column);
  const Index width = lesser<Index>(kRowAlignment, page.row_stride - first_column);
  const Symbol* from = page.by_column + first_column * page.column_stride + first_row;
  Symbol* to = page.by_row + first_row * page.row_stride + first_column;
  int row = 0;
  for (; row + kRowAlignment <= rows; row += kRowAlignment) {
    Bytes square[kRowAlignment];
    for (Index j = 0; j < kRowAlignment; ++j) {
      square[j] = Bytes{};
      if (j < columns) std::memcpy(&square[j], from + j * page.column_stride + row, kRowAlignment);
    }
    // Four perfect shuffles transpose 16 by 16.
    for (int pass = 0; pass < 4; ++pass) {
      Symbol shuffled[kRowAlignment * kRowAlignment];
      const auto* halves = reinterpret_cast<const Symbol*>(square);
      for (size_t i = 0; i < sizeof shuffled / 2; ++i) {
        shuffled[2 * i] = halves[i];
        shuffled[2 * i + 1] = halves[sizeof shuffled / 2 + i];
      }
      std::memcpy(square, shuffled, sizeof square);
    }
    for (int i = 0; i < kRowAlignment; ++i) {
      if (width == kRowAlignment) {
        std::memcpy(to + (row + i) * page.row_stride, &square[i], kRowAlignment);
        continue;
      }
      for (Index j = 0; j < width; j += 4) {
        std::memcpy(to + (row + i) * page.row_stride + j, reinterpret_cast<Symbol*>(&square[i]) + j,
                    4);
      }
    }
  }
  for (; row < rows; ++row) {
    for (Index j = 0; j < width; ++j) {
      to[row * page.row_stride + j] = j < columns ? from[j * page.column_stride + row] : 0;
    }
  }
}

}  // namespace

void encode_rows(const Batch& batch, Index first, const std::vector<SymbolFinder>& finders,
                 const PageView& page, Team& team) {
  const int count = page.rows;
  const Index tiles_down = divide_up(count, kTileRows);
  // Threads share a row's cache lines only when there would otherwise be too few tiles.
  const Index lines = divide_up(batch.width(), kTileColumns);
  const Index columns = tiles_down * lines < 4 * Index{team.size()} ? kRowAlignment : kTileColumns;
  const Index tiles = tiles_down * divide_up(batch.width(), columns);
  team.run(tiles, batch.width() * count * 5, [&](Index tile, int) {
    const auto top = static_cast<int>(tile % tiles_down * kTileRows);
    const int rows = lesser(kTileRows, count - top);
    const Index left = tile / tiles_down * columns;
    const Index right = lesser(left + columns, batch.width());
    std::array<double, kTileRows> buffer;
    for (Index j = left; j < right; ++j) {
      finders[j].find(batch.features[j].read(first + top, rows, buffer.data()), rows,
                      page.by_column + j * page.column_stride + top);
    }
    for (Index j = left; j < right; j += kRowAlignment) {
      transpose(page, j, batch.width(), top, rows);
    }
    if (left > 0) return;
    for (Index k = 0; k < static_cast<Index>(batch.outcomes.size()); ++k) {
      batch.outcomes[k].copy(first + top, rows, page.outcome + k * page.outcome_stride + top);
    }
    if (page.weights != nullptr) {
      std::copy_n(batch.weights + first + top, rows, page.weights + top);
    }
    if (page.offset != nullptr) {
      std::copy_n(batch.offset + first + top, rows, page.offset + top);
    }
  });
}

}  // namespace ell
