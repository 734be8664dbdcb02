#include "cpu/sparse_tiles.h"

#include <algorithm>
#include <numeric>

namespace ell::cpu {
namespace {

constexpr Index kCellsInCache = Index{1} << 17;
constexpr int kLeastShift = 3;
constexpr int kMostShift = 8;
constexpr Index kMostStripRows = 16384;
constexpr Index kLeastStripEntries = 32768;
constexpr Index kStripEntriesAColumn = 16;

struct Shape {
  std::vector<Column> columns;
  std::vector<Index> sparse;  // positions among the columns
  std::vector<Index> dense;
  Index entries = 0;
  int shift = kMostShift;  // a tile has 2^shift rows

  Shape(const Batch& batch, const std::vector<int>& features) {
    for (const int feature : features) {
      const Column& column = batch.features[feature];
      (column.is_sparse() ? sparse : dense).push_back(width());
      entries += column.entry_count;
      columns.push_back(column);
    }
    while (shift > kLeastShift && width() << shift > kCellsInCache) --shift;
  }

  Index width() const { return static_cast<Index>(columns.size()); }
  Index tile_rows() const { return Index{1} << shift; }

  // An odd number of cache lines, or all a row's values would compete for a few sets.
  Index stride() const { return tile_rows() | 8; }
};

// A tile is zero between visits, so only entries are written and wiped. They are sorted into tiles
// a strip of rows at a time, which spreads the cost of searching every column.
class Tiler {
 public:
  void visit_strip(const Shape& shape, Index first, Index rows, const TileVisitor& visit) {
    tile_.resize(shape.width() * shape.stride());
    sort_into_tiles(shape, first, rows);
    const Cell* from = cells_.data();
    for (Index top = 0; top < rows; top += shape.tile_rows()) {
      const Cell* to = cells_.data() + bounds_[top >> shape.shift];
      const Index count = lesser(shape.tile_rows(), rows - top);
      for (const Index j : shape.dense) {
        shape.columns[j].copy(first + top, count, &tile_[j * shape.stride()]);
      }
      for (const Cell* cell = from; cell < to; ++cell) tile_[cell->place] = cell->value;
      visit(first + top, static_cast<int>(count), tile_.data(), shape.stride());
      for (; from < to; ++from) tile_[from->place] = 0;
    }
  }

 private:
  struct Cell {
    Index place;
    double value;
  };

  // Leaves the end of each tile's cells in `bounds_`.
  void sort_into_tiles(const Shape& shape, Index first, Index rows) {
    bounds_.assign(divide_up(rows, shape.tile_rows()) + 1, 0);
    found_.clear();
    for (const Index j : shape.sparse) {
      const SparseEntries entries = found_.emplace_back(shape.columns[j].entries(first, rows));
      for (Index i = 0; i < entries.count; ++i) {
        ++bounds_[((entries.rows[i] - first) >> shape.shift) + 1];
      }
    }
    std::partial_sum(bounds_.begin(), bounds_.end(), bounds_.begin());
    cells_.resize(bounds_.back());
    for (size_t k = 0; k < found_.size(); ++k) {
      const SparseEntries entries = found_[k];
      const Index column_top = shape.sparse[k] * shape.stride();
      for (Index i = 0; i < entries.count; ++i) {
        const Index row = entries.rows[i] - first;
        cells_[bounds_[row >> shape.shift]++] = {column_top + (row & (shape.tile_rows() - 1)),
                                                 entries.values[i]};
      }
    }
  }

  std::vector<double> tile_;
  std::vector<SparseEntries> found_;
  std::vector<Index> bounds_;
  std::vector<Cell> cells_;
};

Index rows_of_a_strip(const Shape& shape, Index rows, int threads) {
  const Index wanted = greater(kLeastStripEntries, kStripEntriesAColumn * shape.width());
  const Index by_entries = rows / (shape.entries / wanted + 1);
  return round_up(std::min({by_entries, rows / threads, kMostStripRows - 1}) + 1,
                  shape.tile_rows());
}

}  // namespace

void visit_sparse_tiles(const Batch& batch, const std::vector<int>& features, Index steps_a_row,
                        const TileVisitor& visit, Context& context) {
  Team& team = context.team();
  const Shape shape(batch, features);
  const Index strip = rows_of_a_strip(shape, batch.rows, team.size());
  const Index filling = 10 * shape.entries / greater<Index>(batch.rows, 1);
  std::vector<Tiler> tilers(team.size());
  const Index step = strip * 8 * team.size();
  for (Index first = 0; first < batch.rows; first += step) {
    const Index rows = lesser(step, batch.rows - first);
    team.run(divide_up(rows, strip), rows * (steps_a_row + filling), [&](Index task, int worker) {
      const TileVisitor polling = [&](Index top, int count, const double* tile, Index stride) {
        visit(top, count, tile, stride);
        if (worker == 0) context.poll();
      };
      const Index top = task * strip;
      tilers[worker].visit_strip(shape, first + top, lesser(strip, rows - top), polling);
    });
    context.advance(rows);
  }
}

}  // namespace ell::cpu
