#include "data/encoder.h"

#include <algorithm>
#include <array>

namespace ell {
namespace {

constexpr int kTileRows = 2048;
constexpr int kTileColumns = 64;  // a cache line of each row

// Copies one aligned stretch of each row out of the columns.
void transpose(const PageView& page, Index first_column, Index all_columns) {
  const int rows = page.rows;
  using Symbols = Symbol __attribute__((vector_size(kRowAlignment)));
  const Index columns = lesser<Index>(kRowAlignment, all_columns - first_column);
  const Index width = lesser<Index>(kRowAlignment, page.row_stride - first_column);
  const Symbol* from = page.by_column + first_column * page.column_stride;
  Symbol* to = page.by_row + first_column;
  int row = 0;
  for (; row + kRowAlignment <= rows; row += kRowAlignment) {
    Symbols square[kRowAlignment];
    for (Index j = 0; j < kRowAlignment; ++j) {
      square[j] = Symbols{};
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

// The cuts, and a finder's copy of them and table over them.
Index finder_bytes(const std::vector<Feature>& features) {
  Index bytes = 0;
  for (const Feature& feature : features) bytes += 256 + Index{40} * feature.symbols();
  return bytes;
}

}  // namespace

DenseEncoder::DenseEncoder(const std::vector<Feature>& features, const RowFormat& format,
                           const Budget& budget)
    : claim_(budget.claim(Side::kHost, finder_bytes(features))), sources_(format.columns) {
  for (int j = 0; j < static_cast<int>(features.size()); ++j) {
    finders_.emplace_back(features[j].cuts);
    const BandBytes band = format.bands[j / kBandFeatures];
    const int lane = j % kBandFeatures;
    if (band.shift_of(lane) == 0) sources_[band.byte_of(lane)] = {j, band.bits};
  }
}

// Writes one column of the copy by column, or both of a 16-bit feature, and returns how many.
int DenseEncoder::encode_column(const Batch& batch, Index first, Index column,
                                const PageView& tile) const {
  const int rows = tile.rows;
  const auto find = [&](int feature, auto* symbols) {
    std::array<double, kTileRows> buffer;
    finders_[feature].find(batch.features[feature].read(first, rows, buffer.data()), rows, symbols);
  };
  const ByteSource source = sources_[column];
  Symbol* bytes = tile.by_column + column * tile.column_stride;
  if (source.bits == 16) {
    std::array<std::uint16_t, kTileRows> words;
    find(source.feature, words.data());
    Symbol* high_bytes = bytes + tile.column_stride;
    for (int i = 0; i < rows; ++i) bytes[i] = static_cast<Symbol>(words[i]);
    for (int i = 0; i < rows; ++i) high_bytes[i] = static_cast<Symbol>(words[i] >> 8);
    return 2;
  }
  find(source.feature, bytes);
  if (source.bits == 4 && source.feature + 1 < batch.width()) {
    std::array<Symbol, kTileRows> high;
    find(source.feature + 1, high.data());
    for (int i = 0; i < rows; ++i) bytes[i] |= static_cast<Symbol>(high[i] << 4);
  }
  return 1;
}

// A 16-bit symbol starts at an even byte, so no tile parts its halves.
void DenseEncoder::encode(const Batch& batch, Index first, const PageView& page, Team& team) const {
  const auto width = std::ssize(sources_);
  const Index tiles_down = divide_up(page.rows, kTileRows);
  // Threads share a row's cache lines only when there would otherwise be too few tiles.
  const Index lines = divide_up(width, kTileColumns);
  const Index columns = tiles_down * lines < 4 * Index{team.size()} ? kRowAlignment : kTileColumns;
  const Index tiles = tiles_down * divide_up(width, columns);
  team.run(tiles, batch.width() * page.rows * 5, [&](Index task, int) {
    const auto top = static_cast<int>(task % tiles_down * kTileRows);
    const PageView tile = page.narrowed(top, lesser(kTileRows, page.rows - top));
    const Index left = task / tiles_down * columns;
    const Index right = lesser(left + columns, width);
    for (Index j = left; j < right;) j += encode_column(batch, first + top, j, tile);
    for (Index j = left; j < right; j += kRowAlignment) transpose(tile, j, width);
    if (left == 0) encode_labels(batch, first + top, tile);
  });
}

void encode_labels(const Batch& batch, Index first, const PageView& page) {
  if (page.outcome == nullptr) return;
  for (Index k = 0; k < std::ssize(batch.outcomes); ++k) {
    batch.outcomes[k].copy(first, page.rows, page.outcome + k * page.outcome_stride);
  }
  if (page.weights != nullptr) std::copy_n(batch.weights + first, page.rows, page.weights);
  if (page.offset != nullptr) std::copy_n(batch.offset + first, page.rows, page.offset);
}

}  // namespace ell
