// Some of a forest's trees, packed for walking the symbols of binned rows.
#pragma once

#include <vector>

#include "data/row_format.h"
#include "model/forest.h"

namespace ell {

// A leaf is a step to itself, so that rows can go down a tree side by side without a test.
struct alignas(8) SymbolStep {
  int left;
  int level_set;
  int start;  // dense: the symbol's byte in a row; sparse: the first cell of its band
  int end;    // dense: the mask of its bits; sparse: the end of its band
  std::uint16_t bin;
  std::uint16_t omitted;
  std::uint8_t shift;  // dense: of the symbol in its byte; sparse: the feature's lane
  std::uint8_t missing_right;
};

struct WalkedTree {
  int root;
  int depth;
  int output;  // the first, if its leaves are vectors
};

// Each gives the symbol that a step asks of one row.

template <bool kMayBeWide>
struct DenseRow {
  const Symbol* bytes;

  ELL_SHARED static DenseRow at(const PageView& page, int row) {
    return {page.by_row + row * page.row_stride};
  }
  ELL_SHARED unsigned operator()(const SymbolStep& step) const {
    const unsigned high = kMayBeWide && step.end > 0xff ? bytes[step.start + 1] << 8U : 0;
    return ((bytes[step.start] | high) >> step.shift) & step.end;
  }
};

template <class Entry>
struct ListedCells {
  SparseRow<Entry> cells;

  ELL_SHARED static ListedCells at(const PageView& page, int row) {
    return {page.sparse.row<Entry>(row)};
  }
  ELL_SHARED unsigned operator()(const SymbolStep& step) const {
    return cells.symbol(step.start, step.end, step.shift, step.omitted);
  }
};

// The packed trees at some address, on the host or the card.
struct WalkView {
  const WalkedTree* trees;
  const SymbolStep* steps;
  const double* values;  // [step][leaf_size]
  const SymbolSet* level_sets;
  int tree_count;
  int leaf_size;

  template <int kLanes, class Row>
  ELL_SHARED void find_leaves(const WalkedTree& tree, const Row* rows, int* at) const {
    for (int i = 0; i < kLanes; ++i) at[i] = tree.root;
    for (int depth = tree.depth; depth > 0; --depth) {
      for (int i = 0; i < kLanes; ++i) {
        const SymbolStep& step = steps[at[i]];
        at[i] = step.left + goes_right(step, rows[i](step));
      }
    }
  }

  ELL_SHARED int goes_right(const SymbolStep& step, unsigned symbol) const {
    if (step.level_set != kNoLevelSet) return level_sets[step.level_set].contains(symbol) ? 0 : 1;
    return static_cast<int>(symbol > step.bin) |
           (static_cast<int>(symbol == 0) & step.missing_right);
  }
};

// One block of memory, so that one copy takes it to the card.
class Walk {
 public:
  // The forest's cuts must be those of `features`. A tree's steps are in the order of its nodes.
  Walk(const Forest& forest, const std::vector<int>& trees, int outputs,
       const std::vector<Feature>& features, const RowFormat& format,
       const HistogramLayout& layout);

  const std::vector<char>& bytes() const { return bytes_; }
  WalkView view_at(const char* start) const;

 private:
  template <class T>
  size_t append(const std::vector<T>& values);

  std::vector<char> bytes_;
  size_t steps_at_;
  size_t values_at_;
  size_t level_sets_at_;
  int tree_count_;
  int leaf_size_;
};

}  // namespace ell
