// Where each feature's values are cut into bins.
#pragma once

#include <vector>

#include "data/summary.h"

namespace ell {

// Symbol 0 is missing. Any other value's symbol is one more than the number of cuts not above it.
constexpr int kSymbols = 256;  // the most that a categorical feature has
constexpr int kMostSymbols = 65536;

struct Feature {
  std::vector<double> cuts;  // increasing
  bool categorical = false;  // if so, values are codes from 0, each with its own symbol

  int symbols() const { return static_cast<int>(cuts.size()) + 2; }
};

// Cuts for at most `bins` bins of about equal weight. Values that are few, or that are heavier
// than a bin, get one each.
std::vector<double> choose_cuts(Entries entries, int bins);

}  // namespace ell
