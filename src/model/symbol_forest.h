// A forest that tests bytes in place of numbers, so that a vector takes many rows at once.
//
// A row's value of a feature becomes its rank among the thresholds that the forest has for it. A
// tree's first splits, its crown, are all tested for every row, from the bottom up: that is quicker
// than following each row's own path. Only rows that leave the crown above a leaf are walked.
#pragma once

#include <optional>
#include <vector>

#include "data/symbol_finder.h"
#include "model/predictor.h"

namespace ell {

// One byte for each row. A feature with too many thresholds for that has several.
struct SymbolColumn {
  int feature;
  int source;  // its place among the features that the forest uses
  std::vector<double> cuts;
  std::optional<SymbolFinder> finder;  // of those; none for a feature's levels

  // The cuts that step k of a binary search can meet lie from 2^k on. Gaps are NaN, and so is a
  // padding of kSearchPadding.
  static constexpr int kSearchPadding = 16;
  std::vector<double> search_tree;
};

// Passes the symbols of a set of levels, or a run of symbols that may wrap past the last.
struct SymbolTest {
  int column;
  int level_set;
  std::uint8_t first;
  std::uint8_t length;

  ELL_SHARED bool is_in_run(std::uint8_t symbol) const {
    return static_cast<std::uint8_t>(symbol - first) < length;
  }

  ELL_SHARED bool passes(std::uint8_t symbol, const SymbolSet* sets) const {
    return level_set != kNoLevelSet ? sets[level_set].contains(symbol) : is_in_run(symbol);
  }
};

// A split in a program for a stack of places, one for each row. It takes the places that its
// children have left there, and leaves its own.
struct CrownStep {
  enum class Children : std::uint8_t {
    kTwoExits,
    kOneExit,  // which is where rows go that fail
    kNoExit,   // rows that pass take the top of the stack
  };

  SymbolTest test;
  Children children;
  std::uint8_t passed;  // the exits
  std::uint8_t failed;
};

// A split below the crown. Rows that fail go to `left`, and the others to the place after it. A
// leaf is a step to itself that every row fails.
struct alignas(16) LowerStep {
  SymbolTest test;
  int left;
};

// A tree's places are its crown's exits, and then the nodes below them.
struct SymbolTree {
  int first_step;
  int steps;
  int first_place;
  int lower_depth;  // the most steps from an exit to a leaf
};

// How large a crown repays testing all of it, in numeric splits.
struct CrownLimit {
  int splits;  // below 256
  int a_level_split;
};

struct SymbolForest {
  // The larger child goes first, so a crown needs no deeper stack than this.
  static constexpr int kMostStacked = 8;

  std::vector<SymbolColumn> columns;
  std::vector<SymbolSet> level_sets;
  std::vector<SymbolTree> trees;
  std::vector<CrownStep> crown_steps;
  // For each place:
  std::vector<LowerStep> lower_steps;
  std::vector<int> nodes;  // counted within the tree
  std::vector<double> values;

  SymbolForest(const Predictor& predictor, CrownLimit limit);
};

}  // namespace ell
