// A node of a tree that is being grown, in terms of symbols and integer sums.
#pragma once

#include <vector>

#include "base/fixed_point.h"
#include "base/hash.h"
#include "data/cuts.h"

namespace ell {

// Every split, numeric or categorical, routes rows by one of these.
struct SymbolSet {
  static constexpr int kWords = kSymbols / 32;
  std::uint32_t words[kWords];

  ELL_SHARED bool contains(unsigned symbol) const {
    return (words[symbol / 32] >> symbol % 32 & 1) != 0;
  }
  ELL_SHARED void flip(unsigned symbol) { words[symbol / 32] ^= 1U << symbol % 32; }

  // The symbols of present values up to `last`, and perhaps the missing one.
  ELL_SHARED static SymbolSet up_to(int last, bool with_missing) {
    SymbolSet set;
    for (int word = 0; word < kWords; ++word) {
      const int symbols = last + 1 - 32 * word;
      set.words[word] = symbols >= 32 ? ~0U : symbols > 0 ? (1U << symbols) - 1 : 0;
    }
    if (!with_missing) set.flip(0);
    return set;
  }
};

constexpr int kLeaf = -1;

struct Node {
  GradientSum sum;
  SymbolSet goes_left;
  double value;
  double gain;
  double cover;
  Key path;            // a hash of the turns from the root
  int feature;         // or kLeaf
  std::uint16_t bin;   // of a numeric split: the last symbol of a present value that goes left
  std::uint16_t tree;  // among those that grow together
  int left;            // the right child follows it
  int slot;            // where its histogram is

  ELL_SHARED bool is_split() const { return feature != kLeaf; }

  void drop_split() {
    feature = kLeaf;
    gain = 0;
  }

  // Only numeric features have more symbols than a set.
  ELL_SHARED bool sends_left(unsigned symbol) const {
    return symbol < kSymbols ? goes_left.contains(symbol) : symbol <= bin;
  }
};

// The root is first. The order of the rest depends on the schedule.
using Tree = std::vector<Node>;

}  // namespace ell
