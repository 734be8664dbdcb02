#include "cpu/symbol_tiles.h"

#include <algorithm>
#include <numeric>

#include "cpu/kernels.h"

namespace ell::cpu {
namespace {

constexpr Index kBytesInCache = Index{1} << 20;
constexpr int kLeastShift = 9;
constexpr int kMostShift = 12;
constexpr Index kMostStripRows = 16384;
constexpr Index kLeastStripEntries = 32768;
constexpr Index kStripEntriesAColumn = 128;

static_assert(kCrownRows == 1 << kLeastShift);

struct Shape {
  const Batch& batch;
  const std::vector<SymbolColumn>& columns;
  const Kernels& kernels;
  std::vector<Index> sparse;  // positions among the columns
  std::vector<Index> dense;
  Index entries = 0;
  int shift = kMostShift;  // a tile has 2^shift rows

  Shape(const Batch& rows, const std::vector<SymbolColumn>& wanted, Context& context)
      : batch(rows), columns(wanted), kernels(kernels_for(context.instructions())) {
    const int threads = context.team().size();
    for (Index j = 0; j < width(); ++j) {
      (source(j).is_sparse() ? sparse : dense).push_back(j);
      entries += source(j).entry_count;
    }
    while (shift > kLeastShift &&
           (width() << shift > kBytesInCache || 2 * threads * tile_rows() > batch.rows)) {
      --shift;
    }
  }

  void find(Index j, const double* values, int count, std::uint8_t* symbols) const {
    kernels.find_symbols(columns[j], values, count, symbols);
  }

  const Column& source(Index j) const { return batch.features[columns[j].feature]; }
  Index width() const { return std::ssize(columns); }
  Index tile_rows() const { return Index{1} << shift; }

  // An odd number of cache lines, or all a row's symbols would compete for a few sets.
  Index stride() const { return tile_rows() + 64; }

  // Entries are sorted into tiles a strip at a time, which spreads the search of every column.
  Index strip_rows(int threads) const {
    if (sparse.empty()) return tile_rows();
    const Index wanted = greater(kLeastStripEntries, kStripEntriesAColumn * width());
    const Index by_entries = batch.rows / (entries / wanted + 1);
    return round_up(std::min({by_entries, batch.rows / threads, kMostStripRows - 1}) + 1,
                    tile_rows());
  }
};

// Between visits a sparse column has the symbol of zero, so only entries are written and wiped.
class Tiler {
 public:
  void visit_strip(const Shape& shape, Index first, Index rows, const TileVisitor& visit,
                   const Budget& budget) {
    if (values_.empty()) start(shape, budget);
    sort_into_tiles(shape, first, rows);
    Cell* from = cells_.data();
    for (Index top = 0; top < rows; top += shape.tile_rows()) {
      Cell* to = cells_.data() + bounds_[top >> shape.shift];
      const auto count = static_cast<int>(lesser(shape.tile_rows(), rows - top));
      for (const Index j : shape.dense) {
        shape.find(j, shape.source(j).read(first + top, count, values_.data()), count,
                   &tile_[j * shape.stride()]);
      }
      for (Cell* cell = from; cell < to; ++cell) std::swap(tile_[cell->place], cell->symbol);
      visit(first + top, count, tile_.data(), shape.stride());
      for (; from < to; ++from) tile_[from->place] = from->symbol;
    }
  }

 private:
  struct Cell {
    Index place;
    std::uint8_t symbol;
  };

  void start(const Shape& shape, const Budget& budget) {
    values_.resize(shape.tile_rows());
    tile_.reserve(budget, Place::kHeap, shape.width() * shape.stride());
    for (Index j = 0; j < shape.width(); ++j) {
      std::uint8_t zero = 0;
      shape.find(j, values_.data(), 1, &zero);
      std::fill_n(&tile_[j * shape.stride()], shape.stride(), zero);
    }
  }

  // Leaves the end of each tile's cells in `bounds_`.
  void sort_into_tiles(const Shape& shape, Index first, Index rows) {
    bounds_.assign(divide_up(rows, shape.tile_rows()) + 1, 0);
    found_.clear();
    for (const Index j : shape.sparse) {
      const SparseEntries entries = found_.emplace_back(shape.source(j).entries(first, rows));
      for (Index i = 0; i < entries.count; ++i) {
        ++bounds_[((entries.rows[i] - first) >> shape.shift) + 1];
      }
    }
    std::partial_sum(bounds_.begin(), bounds_.end(), bounds_.begin());
    cells_.resize(bounds_.back());
    symbols_.resize(rows);
    for (size_t k = 0; k < found_.size(); ++k) {
      const SparseEntries entries = found_[k];
      const Index j = shape.sparse[k];
      shape.find(j, entries.values, static_cast<int>(entries.count), symbols_.data());
      for (Index i = 0; i < entries.count; ++i) {
        const Index row = entries.rows[i] - first;
        cells_[bounds_[row >> shape.shift]++] = {
            j * shape.stride() + (row & (shape.tile_rows() - 1)), symbols_[i]};
      }
    }
  }

  Array<std::uint8_t> tile_;
  std::vector<double> values_;
  std::vector<std::uint8_t> symbols_;
  std::vector<SparseEntries> found_;
  std::vector<Index> bounds_;
  std::vector<Cell> cells_;
};

}  // namespace

void visit_symbol_tiles(const Batch& batch, const std::vector<SymbolColumn>& columns,
                        Index steps_a_row, const TileVisitor& visit, Context& context) {
  Team& team = context.team();
  const Shape shape(batch, columns, context);
  const Index strip = shape.strip_rows(team.size());
  const Index filling = 4 * std::ssize(shape.dense) + 10 * shape.entries / batch.rows;
  std::vector<Tiler> tilers(team.size());
  const Index step = strip * 16 * team.size();
  for (Index first = 0; first < batch.rows; first += step) {
    const Index rows = lesser(step, batch.rows - first);
    team.run(divide_up(rows, strip), rows * (steps_a_row + filling), [&](Index task, int worker) {
      const TileVisitor polling = [&](Index top, int count, const std::uint8_t* tile,
                                      Index stride) {
        visit(top, count, tile, stride);
        if (worker == 0) context.poll();
      };
      const Index top = task * strip;
      tilers[worker].visit_strip(shape, first + top, lesser(strip, rows - top), polling,
                                 context.budget());
    });
    context.advance(rows);
  }
}

}  // namespace ell::cpu
