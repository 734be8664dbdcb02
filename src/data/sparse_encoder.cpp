#include "data/sparse_encoder.h"

#include <algorithm>
#include <array>
#include <utility>

#include "data/encoder.h"
#include "data/symbol_finder.h"

namespace ell {
namespace {

constexpr int kStretch = 256;

// Replaces the array with a longer one that starts with the same `used` values.
template <class T>
void lengthen(Array<T>& array, Index used, Index size, const Budget& budget) {
  const Array<T> longer(budget, Place::kHeap, size);
  std::copy_n(array.data(), used, longer.data());
  array = longer;
}

Index with_slack(Index size) { return size + size / 2; }

}  // namespace

SparseEncoder::SparseEncoder(const BinnedData& data, const PageShape& shape, Index scratch_bytes,
                             Context& context)
    : data_(data),
      budget_(context.budget()),
      starts_(budget_, Place::kHeap, 1),
      labels_{{0, shape.weighted, shape.has_offset, 0, shape.outcomes}, {}, {}, 0} {
  // A tile visits every column, so it should find several entries in each.
  const auto features = std::ssize(data.features);
  const Index affordable = scratch_bytes / static_cast<Index>(sizeof(Found));
  const Index threads = context.team().size();
  most_found_ = std::clamp(affordable / threads, greater<Index>(features, 1024),
                           greater(8 * features, Index{1} << 19));
  tiles_.resize(std::clamp<Index>(affordable / most_found_, 1, threads));
  starts_[0] = 0;
}

// A sparse column that omits missing values has an entry for each of its zeros.
bool SparseEncoder::is_read_by_entry(const Column& column, Index feature) const {
  return column.is_sparse() && data_.format.omitted[feature] != 0;
}

void SparseEncoder::start(const Batch& batch) {
  Index most_entries = 0;
  Index listed_entries = 0;
  for (Index j = 0; j < batch.width(); ++j) {
    const Column& column = batch.features[j];
    const bool by_entry = is_read_by_entry(column, j);
    most_entries += by_entry ? column.entry_count : batch.rows;
    listed_entries += by_entry ? column.entry_count : 0;
  }
  // Listed entries count twice, to allow for rows that are longer than the mean.
  const Index a_row =
      divide_up(most_entries + listed_entries, batch.rows) + labels_.shape.labels_a_row() + 1;
  const auto lanes = std::ssize(tiles_);
  const Index fair_share = greater<Index>(divide_up(batch.rows, lanes), kStretch);
  tile_rows_ = planned_rows_ =
      std::clamp<Index>(most_found_ / a_row, 1, lesser(fair_share, kMostPageRows / lanes));
  for (Index t = 0; t < lesser(lanes, batch.rows); ++t) {
    tiles_[t].found.reserve(budget_, Place::kHeap, lesser(most_found_, most_entries));
  }
}

template <class RowOf>
void SparseEncoder::keep(Index feature, const double* values, int count, RowOf row_of,
                         Tile& tile) const {
  const std::uint16_t omitted = data_.format.omitted[feature];
  std::array<double, kStretch> kept;
  std::array<int, kStretch> rows;
  std::array<std::uint16_t, kStretch> symbols;
  int kept_count = 0;
  for (int i = 0; i < count; ++i) {
    kept[kept_count] = values[i];
    rows[kept_count] = row_of(i);
    kept_count += static_cast<int>(omitted == 0 ? !is_missing(values[i]) : values[i] != 0);
  }
  if (kept_count == 0) return;
  if (tile.count + kept_count > tile.found.size()) {
    tile.fits = false;
    return;
  }
  search_symbols(data_.features[feature].cuts, kept.data(), kept_count, symbols.data());
  Found* next = tile.found.data() + tile.count;
  for (int i = 0; i < kept_count; ++i) {
    *next = {{static_cast<std::uint32_t>(feature), symbols[i]}, rows[i]};
    next += static_cast<int>(symbols[i] != omitted);
  }
  tile.count = next - tile.found.data();
}

void SparseEncoder::collect(const Batch& batch, Index feature, Tile& tile) const {
  const Column& column = batch.features[feature];
  if (is_read_by_entry(column, feature)) {
    const SparseEntries entries = column.entries(tile.first, tile.rows);
    const auto top = static_cast<int>(tile.first);
    for (Index at = 0; at < entries.count; at += kStretch) {
      const auto count = static_cast<int>(lesser<Index>(kStretch, entries.count - at));
      const auto row_of = [&](int i) { return entries.rows[at + i] - top; };
      keep(feature, entries.values + at, count, row_of, tile);
    }
    return;
  }
  std::array<double, kStretch> buffer;
  for (int at = 0; at < tile.rows; at += kStretch) {
    const int count = lesser(kStretch, tile.rows - at);
    const auto row_of = [at](int i) { return at + i; };
    keep(feature, column.read(tile.first + at, count, buffer.data()), count, row_of, tile);
  }
}

void SparseEncoder::make_room(Index rows, Index entries) {
  const int held = labels_.rows;
  if (entries > entries_.size()) lengthen(entries_, starts_[held], with_slack(entries), budget_);
  if (rows <= labels_.shape.capacity) return;
  lengthen(starts_, held + 1, with_slack(rows) + 1, budget_);
  Page longer = allocate_page(labels_.shape.with_capacity(with_slack(rows)),
                              {Place::kHeap, Place::kHeap, Place::kHeap}, budget_);
  longer.rows = held;
  copy_labels(labels_.view(), longer.view(), labels_.shape.outcomes);
  labels_ = longer;
}

// A counting sort, in which each row's end serves as its cursor.
void SparseEncoder::sort_by_row(const Tile& tile) {
  const Span<const Found> found(tile.found.data(), tile.count);
  const Span<Index> ends(&starts_[tile.home_row + 1], tile.rows);
  std::ranges::fill(ends, 0);
  for (const Found& one : found) ++ends[one.row];
  Index start = tile.home_entry;
  for (Index& end : ends) start += std::exchange(end, start);
  for (const Found& one : found) entries_[ends[one.row]++] = one.entry;
}

int SparseEncoder::encode(const Batch& batch, Index first, Context& context) {
  const Index tiles = lesser(std::ssize(tiles_), divide_up(batch.rows - first, tile_rows_));
  const Index steps = 10 * tiles * (batch.width() + tiles_[0].found.size());
  context.team().run(tiles, steps, [&](Index t, int) {
    Tile tile{tiles_[t].found, first + t * tile_rows_};
    tile.rows = static_cast<int>(lesser(tile_rows_, batch.rows - tile.first));
    for (Index j = 0; j < batch.width() && tile.fits; ++j) collect(batch, j, tile);
    tiles_[t] = tile;
  });

  // A tile that is denser than planned, and those after it, are tried again at half the size.
  const int held = labels_.rows;
  int rows = held;
  Index entries = starts_[held];
  Index whole = 0;
  for (; whole < tiles && tiles_[whole].fits; ++whole) {
    Tile& tile = tiles_[whole];
    tile.home_row = std::exchange(rows, rows + tile.rows);
    tile.home_entry = std::exchange(entries, entries + tile.count);
  }
  tile_rows_ = whole < tiles ? divide_up(tile_rows_, 2) : lesser(2 * tile_rows_, planned_rows_);

  make_room(rows, entries);
  context.team().run(whole, 4 * (entries - starts_[held]), [&](Index t, int) {
    const Tile& tile = tiles_[t];
    sort_by_row(tile);
    encode_labels(batch, tile.first, labels_.view().narrowed(tile.home_row, tile.rows));
  });
  labels_.rows = rows;
  return rows - held;
}

void SparseEncoder::drop(int rows) {
  if (rows == 0) return;
  const CompressedRows rest = waiting().narrowed(rows, labels_.rows - rows);
  const Index dropped = starts_[rows];
  std::shift_left(entries_.data(), entries_.data() + dropped + rest.entries_in(0, rest.rows()),
                  dropped);
  for (int row = 0; row <= rest.rows(); ++row) starts_[row] = rest.starts[row] - dropped;
  copy_labels(rest.labels, labels_.view(), labels_.shape.outcomes);
  labels_.rows = rest.rows();
}

}  // namespace ell
