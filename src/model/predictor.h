// A forest packed for walking.
#pragma once

#include <vector>

#include "data/column.h"
#include "loss/link.h"
#include "model/forest.h"

namespace ell {

// A leaf is a step to itself, so that rows can go down a tree side by side without a test.
struct alignas(8) Step {
  double threshold;
  int column;  // among the features that the forest uses
  int left;
  int level_set;
  int missing_right;
};

struct TreeSpan {
  int root;
  int depth;
};

// A level's symbol, from its code. Anything else counts as missing.
ELL_SHARED unsigned level_symbol(double code) {
  return code >= 0 && code < kSymbols - 1 ? static_cast<unsigned>(code) + 1 : 0;
}

// The packed forest at some address, on the host or the card.
struct ForestView {
  const Step* steps;
  const double* values;
  const SymbolSet* level_sets;
  const TreeSpan* trees;
  int tree_count;
  int outputs;
  int leaf_size;

  // What a leaf adds to one of its tree's outputs.
  ELL_SHARED double value(int node, int output) const {
    return leaf_size > 1 ? values[Index{node} * leaf_size + output] : values[node];
  }

  // Of kLanes consecutive rows, whose columns lie `stride` apart.
  template <int kLanes>
  ELL_SHARED void find_leaves(int tree, const double* rows, Index stride, int* at) const {
    for (int i = 0; i < kLanes; ++i) at[i] = trees[tree].root;
    for (int depth = trees[tree].depth; depth > 0; --depth) {
      for (int i = 0; i < kLanes; ++i) {
        const Step& step = steps[at[i]];
        at[i] = step.left + goes_right(step, rows[step.column * stride + i]);
      }
    }
  }

  ELL_SHARED int goes_right(const Step& step, double x) const {
    if (step.level_set != kNoLevelSet) {
      const unsigned symbol = level_symbol(x);
      return level_sets[step.level_set].contains(symbol) ? 0 : 1;
    }
    return static_cast<int>(x >= step.threshold) |
           (static_cast<int>(is_missing(x)) & step.missing_right);
  }
};

struct Predictor {
  std::vector<Step> steps;
  std::vector<double> values;
  std::vector<SymbolSet> level_sets;
  std::vector<TreeSpan> trees;
  std::vector<double> intercept;
  std::vector<int> used_features;
  int leaf_size;
  InverseLink link = InverseLink::kIdentity;

  // Validates the forest for a table of `features` columns.
  Predictor(const Forest& forest, std::vector<double> intercepts, Index features);

  int outputs() const { return static_cast<int>(intercept.size()); }
  Index columns() const { return static_cast<Index>(used_features.size()); }
  int tree_count() const { return static_cast<int>(trees.size()); }
  bool is_leaf(int node) const { return steps[node].left == node; }

  std::vector<Column> columns_of(const Batch& batch) const {
    std::vector<Column> used;
    used.reserve(used_features.size());
    for (const int feature : used_features) used.push_back(batch.features[feature]);
    return used;
  }

  // The tree adds to `leaf_size` outputs from this one.
  int first_output(int tree) const { return leaf_size > 1 ? 0 : tree % outputs(); }

  int size_of(int tree) const {
    const int end = tree + 1 < tree_count() ? trees[tree + 1].root : static_cast<int>(steps.size());
    return end - trees[tree].root;
  }

  ForestView view() const {
    return {steps.data(),
            values.data(),
            level_sets.data(),
            trees.data(),
            static_cast<int>(trees.size()),
            outputs(),
            leaf_size};
  }
};

}  // namespace ell
