#include "cpu/column_walk.h"

#include <optional>

namespace ell::cpu {
namespace {

constexpr int kTileRows = 2048;
constexpr Index kMostSplits = 255;  // so that a mark fits in a byte
constexpr Index kSplitsAStep = 64;  // that cost as much as one step of a walk by rows

struct MarkedTree {
  std::vector<ColumnSplit> splits;
  std::vector<int> leaf_of_mark;
};

// Rows start with the mark 0. A left child keeps its parent's, and a right one gets a new one.
std::optional<MarkedTree> mark(const WalkView& walk, const WalkedTree& tree) {
  MarkedTree marked{{}, {tree.root}};
  for (size_t own = 0; own < marked.leaf_of_mark.size(); ++own) {
    for (int node = marked.leaf_of_mark[own]; walk.steps[node].left != node;) {
      const SymbolStep& step = walk.steps[node];
      if (step.level_set != kNoLevelSet || marked.splits.size() == kMostSplits) return {};
      marked.splits.push_back({step.start, static_cast<Symbol>(step.end << step.shift),
                               static_cast<Symbol>(step.bin << step.shift),
                               static_cast<std::uint8_t>(own), step.missing_right != 0});
      marked.leaf_of_mark[own] = node = step.left;
      marked.leaf_of_mark.push_back(step.left + 1);
    }
  }
  return marked;
}

// How many of the visitors lie above a row of their page.
Index visitors_before(const Visitors& visitors, Index row) {
  if (visitors.picked == nullptr) return row;
  const Index* first = visitors.picked + visitors.first;
  return std::lower_bound(first, first + visitors.count, visitors.page_top + row) - first;
}

}  // namespace

bool walk_columns(const WalkView& walk, const Visitors& visitors, Index stride, double* margins,
                  int* leaves, const Kernels& kernels, Team& team) {
  const int rows = visitors.page.rows;
  if (rows < kTileRows / 2) return false;
  std::vector<MarkedTree> trees;
  Index splits = 0;
  Index steps = 0;
  for (int t = 0; t < walk.tree_count; ++t) {
    std::optional<MarkedTree> marked = mark(walk, walk.trees[t]);
    if (!marked) return false;
    splits += std::ssize(marked->splits);
    steps += walk.trees[t].depth;
    trees.push_back(std::move(*marked));
  }
  if (rows * splits > kSplitsAStep * visitors.count * steps) return false;

  team.run(divide_up(rows, kTileRows), rows * (splits / 8 + steps), [&](Index tile, int) {
    const auto top = static_cast<int>(tile * kTileRows);
    const PageView view = visitors.page.narrowed(top, lesser(kTileRows, rows - top));
    const Index first = visitors_before(visitors, top);
    const Index count = visitors_before(visitors, top + view.rows) - first;
    alignas(64) std::uint8_t marks[kTileRows];
    for (int t = 0; t < walk.tree_count; ++t) {
      kernels.mark_rows(view, trees[t].splits, marks);
      if (visitors.picked != nullptr) {
        for (Index i = 0; i < count; ++i) marks[i] = marks[visitors.row(first + i) - top];
      }
      const std::vector<int>& leaf_of_mark = trees[t].leaf_of_mark;
      if (margins == nullptr) {
        int* mine = leaves + visitors.first + first;
        for (Index i = 0; i < count; ++i) mine[i] = leaf_of_mark[marks[i]];
        return;
      }
      for (int k = 0; k < walk.leaf_size; ++k) {
        double values[kMostSplits + 1];
        for (size_t own = 0; own < leaf_of_mark.size(); ++own) {
          values[own] = walk.values[Index{leaf_of_mark[own]} * walk.leaf_size + k];
        }
        double* mine = margins + (walk.trees[t].output + k) * stride + visitors.first + first;
        for (Index i = 0; i < count; ++i) mine[i] += values[marks[i]];
      }
    }
  });
  return true;
}

}  // namespace ell::cpu
