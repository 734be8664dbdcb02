// A model's trees, in terms of values: one entry in each vector for each node.
#pragma once

#include <vector>

#include "tree/node.h"

namespace ell {

constexpr int kNoLevelSet = -1;

// Tree t adds to output t modulo the number of outputs, or to them all if its leaves are vectors.
struct Forest {
  int leaf_size = 1;               // or, with vector leaves, the number of outputs
  std::vector<int> tree_start{0};  // and, last, the end
  std::vector<int> feature;        // or kLeaf
  std::vector<int> left;           // counted within the tree; the right child follows it
  std::vector<double> threshold;   // lesser values go left
  std::vector<int> missing_left;
  std::vector<int> level_set;  // of a categorical split, or kNoLevelSet
  std::vector<double> value;   // `leaf_size` for each node
  std::vector<double> gain;
  std::vector<double> cover;
  std::vector<SymbolSet> level_sets;  // the codes that go left, each plus one

  int trees() const { return static_cast<int>(tree_start.size()) - 1; }

  // Of a valid tree.
  int depth(int tree) const;

  // Stores the nodes breadth first, whatever order they were made in. `leaf_vectors` is read only
  // if the leaves are vectors.
  void append(const Tree& tree, const std::vector<double>& leaf_vectors,
              const std::vector<Feature>& features);

  // Makes room for so many more nodes.
  void reserve(Index nodes);

  // Throws unless every walk down every tree stays within bounds and ends.
  void validate(Index features, int outputs) const;
};

}  // namespace ell
