#include "model/monotone_leaves.h"

#include "tree/monotone_rule.h"

namespace ell {
namespace {

// The values of the leaves below a node.
struct Spread {
  double least;
  double mean;
  double most;
};

// Children come after their parents.
std::vector<Spread> spreads_of(const Forest& forest, int start, int nodes) {
  std::vector<Spread> spreads(nodes);
  for (int id = nodes - 1; id >= 0; --id) {
    if (forest.feature[start + id] == kLeaf) {
      const double value = forest.value[start + id];
      spreads[id] = {value, value, value};
      continue;
    }
    const int left = forest.left[start + id];
    const Spread& a = spreads[left];
    const Spread& b = spreads[left + 1];
    const double share = forest.cover[start + left] / forest.cover[start + id];
    spreads[id] = {lesser(a.least, b.least), share * a.mean + (1 - share) * b.mean,
                   greater(a.most, b.most)};
  }
  return spreads;
}

}  // namespace

void order_leaves(const Constraints& constraints, Forest& forest, int tree) {
  if (!constraints.is_monotone()) return;
  const int start = forest.tree_start[tree];
  const int nodes = forest.tree_start[tree + 1] - start;
  const std::vector<Spread> spreads = spreads_of(forest, start, nodes);
  std::vector<Bounds> bounds(nodes);
  for (int id = 0; id < nodes; ++id) {
    const int at = start + id;
    forest.value[at] = bounds[id].hold(forest.value[at]);
    if (forest.feature[at] == kLeaf) continue;
    const int left = forest.left[at];
    bounds[left] = bounds[left + 1] = bounds[id];
    // Only missing values go left of the least threshold.
    const int direction =
        forest.threshold[at] > -kInfinity ? constraints.directions[forest.feature[at]] : 0;
    const int lower = direction > 0 ? left : left + 1;
    const int upper = direction > 0 ? left + 1 : left;
    if (direction == 0 || spreads[lower].most <= spreads[upper].least) continue;
    const double middle = (spreads[lower].mean + spreads[upper].mean) / 2;
    bounds[lower].high = bounds[upper].low =
        bounds[id].hold(clamped(middle, spreads[upper].least, spreads[lower].most));
  }
}

}  // namespace ell
