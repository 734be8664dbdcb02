#include "tree/grower.h"

#include <utility>

namespace ell {

void Round::add_trees(Tree nodes, int roots) {
  if (roots == 1) return trees.push_back(std::move(nodes));
  for (int root = 0; root < roots; ++root) {
    Tree& tree = trees.emplace_back(1, nodes[root]);
    for (size_t i = 0; i < tree.size(); ++i) {
      if (!tree[i].is_split()) continue;
      const int left = std::exchange(tree[i].left, static_cast<int>(tree.size()));
      tree.insert(tree.end(), {nodes[left], nodes[left + 1]});
    }
  }
}

}  // namespace ell
