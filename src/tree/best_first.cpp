#include "tree/best_first.h"

#include <numeric>
#include <queue>
#include <tuple>

namespace ell {

// Of equal gains, the leaf that the textbook would have made first is split first.
std::vector<bool> first_splits(Span<const Node> nodes, int roots, int max_leaves) {
  std::vector<bool> is_made(nodes.size());
  for (int root = 0; root < roots; ++root) {
    std::priority_queue<std::tuple<double, int, int>> leaves;
    int seniority = 0;
    const auto offer = [&](int id) {
      if (nodes[id].is_split()) leaves.emplace(nodes[id].gain, --seniority, id);
    };
    offer(root);
    for (int count = 1; count < max_leaves && !leaves.empty(); ++count) {
      const int id = std::get<2>(leaves.top());
      leaves.pop();
      is_made[id] = true;
      if (nodes[id].left == 0) continue;
      offer(nodes[id].left);
      offer(nodes[id].left + 1);
    }
  }
  return is_made;
}

bool drop_late_splits(Span<Node> nodes, int roots, int max_leaves, Span<const int> found) {
  const std::vector<bool> is_made = first_splits(nodes, roots, max_leaves);
  bool is_changed = false;
  for (const int id : found) {
    if (is_made[id] || !nodes[id].is_split()) continue;
    nodes[id].drop_split();
    is_changed = true;
  }
  return is_changed;
}

std::vector<int> prune(Span<Node> nodes, int roots, int max_leaves) {
  const std::vector<bool> is_made = first_splits(nodes, roots, max_leaves);
  std::vector<int> heirs(nodes.size());
  std::ranges::iota(heirs, 0);
  for (int id = 0; id < nodes.size(); ++id) {
    Node& node = nodes[id];
    if (!node.is_split() || is_made[id]) continue;
    heirs[node.left] = heirs[node.left + 1] = heirs[id];
    node.drop_split();
  }
  return heirs;
}

}  // namespace ell
