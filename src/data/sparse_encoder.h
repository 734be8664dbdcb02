// Turns values into the entries of sparse rows, which wait on the host until they fill a page. A
// sparse column costs time in proportion to its entries.
#pragma once

#include <vector>

#include "data/binned_data.h"
#include "data/column.h"
#include "memory/array.h"

namespace ell {

struct RowEntry {
  std::uint32_t feature;
  std::uint16_t symbol;
};

// Rows in compressed form. Each row's entries are in the order of the features.
struct CompressedRows {
  const Index* starts;  // of each row's entries, and then the end
  const RowEntry* entries;
  PageView labels;

  int rows() const { return labels.rows; }
  Index entries_in(int first, int count) const { return starts[first + count] - starts[first]; }
  Span<const RowEntry> row(int row) const { return {entries + starts[row], entries_in(row, 1)}; }
  CompressedRows narrowed(int first, int count) const {
    return {starts + first, entries, labels.narrowed(first, count)};
  }
};

class SparseEncoder {
 public:
  // `shape` gives the labels. The threads' buffers take about `scratch_bytes` together.
  SparseEncoder(const BinnedData& data, const PageShape& shape, Index scratch_bytes,
                Context& context);

  // Lets this many rows and entries wait without being moved.
  void make_room(Index rows, Index entries);

  // Prepares for a batch that has rows.
  void start(const Batch& batch);

  // Adds some of the batch's rows, from `first` on, to those that wait. Returns how many, which is
  // now and then none.
  int encode(const Batch& batch, Index first, Context& context);

  CompressedRows waiting() const { return {starts_.data(), entries_.data(), labels_.view()}; }

  // Forgets the first rows that wait.
  void drop(int rows);

 private:
  struct Found {
    RowEntry entry;
    int row;  // of the tile
  };

  // Some rows that one thread encodes. Its entries are found column by column.
  struct Tile {
    Array<Found> found;
    Index first = 0;
    int rows = 0;
    Index count = 0;
    bool fits = true;
    int home_row = 0;  // among the rows that wait
    Index home_entry = 0;
  };

  bool is_read_by_entry(const Column& column, Index feature) const;
  void collect(const Batch& batch, Index feature, Tile& tile) const;
  template <class RowOf>
  void keep(Index feature, const double* values, int count, RowOf row_of, Tile& tile) const;
  void sort_by_row(const Tile& tile);

  const BinnedData& data_;
  Budget budget_;
  Index most_found_;  // in a tile; enough for any one row
  std::vector<Tile> tiles_;
  Index planned_rows_ = 0;  // of a tile, if the batch is equally dense throughout
  Index tile_rows_ = 0;
  Array<Index> starts_;
  Array<RowEntry> entries_;
  Page labels_;
};

}  // namespace ell
