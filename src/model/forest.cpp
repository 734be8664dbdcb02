#include "model/forest.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "tree/settings.h"

namespace ell {

// A level's children are the next level.
int Forest::depth(int tree) const {
  const int* features = feature.data() + tree_start[tree];
  int levels = 0;
  for (int first = 0, end = 1; first < end; ++levels) {
    const auto leaves = static_cast<int>(std::count(features + first, features + end, kLeaf));
    const int children = 2 * (end - first - leaves);
    first = end;
    end += children;
  }
  return levels - 1;
}

void Forest::append(const Tree& tree, const std::vector<double>& leaf_vectors,
                    const std::vector<Feature>& features) {
  if (feature.size() + tree.size() > std::numeric_limits<int>::max()) {
    fail(Fault::kInput, "A model can hold at most 2^31 nodes: lower `rounds` or `max_depth`.");
  }
  std::vector<int> order{0};
  for (size_t i = 0; i < order.size(); ++i) {
    const Node& node = tree[order[i]];
    const bool split = node.is_split();
    const bool categorical = split && features[node.feature].categorical;
    feature.push_back(node.feature);
    left.push_back(split ? static_cast<int>(order.size()) : kLeaf);
    threshold.push_back(!split || categorical ? kMissing
                        : node.bin == 0       ? -kInfinity
                                              : features[node.feature].cuts[node.bin - 1]);
    missing_left.push_back(split && node.goes_left.contains(0) ? 1 : 0);
    level_set.push_back(categorical ? static_cast<int>(level_sets.size()) : kNoLevelSet);
    if (leaf_size == 1) {
      value.push_back(node.value);
    } else {
      for (int k = 0; k < leaf_size; ++k) {
        value.push_back(leaf_vectors.at(Index{order[i]} * leaf_size + k));
      }
    }
    gain.push_back(node.gain);
    cover.push_back(node.cover);
    if (categorical) level_sets.push_back(node.goes_left);
    if (split) order.insert(order.end(), {node.left, node.left + 1});
  }
  tree_start.push_back(static_cast<int>(feature.size()));
}

void Forest::reserve(Index nodes) {
  nodes += std::ssize(feature);
  for (std::vector<int>* field : {&feature, &left, &missing_left, &level_set})
    field->reserve(nodes);
  for (std::vector<double>* field : {&threshold, &gain, &cover}) field->reserve(nodes);
  value.reserve(nodes * leaf_size);
}

void Forest::validate(Index features, int outputs) const {
  const auto require = [](bool sound, const char* part) {
    if (!sound) fail(Fault::kModel, "The model is damaged: its ", part, " are not valid.");
  };
  const size_t nodes = feature.size();
  require(left.size() == nodes && threshold.size() == nodes && missing_left.size() == nodes &&
              level_set.size() == nodes,
          "node tables");
  require(outputs > 0 && (leaf_size == 1 || leaf_size == outputs) &&
              value.size() == nodes * leaf_size &&
              std::ranges::all_of(value, [](double x) { return std::isfinite(x); }),
          "leaf values");
  require(trees() >= 0 && trees() % (outputs / leaf_size) == 0 && tree_start.front() == 0 &&
              static_cast<size_t>(tree_start.back()) == nodes,
          "tree offsets");
  for (int tree = 0; tree < trees(); ++tree) {
    const int start = tree_start[tree];
    const int end = tree_start[tree + 1];
    require(start < end && end <= tree_start.back(), "tree offsets");
    int next_child = 1;
    for (int node = start; node < end; ++node) {
      require(node - start < next_child, "children");
      require(missing_left[node] == 0 || missing_left[node] == 1, "ways for missing values");
      if (feature[node] == kLeaf) {
        require(left[node] == kLeaf && level_set[node] == kNoLevelSet, "leaves");
        continue;
      }
      require(feature[node] >= 0 && feature[node] < features, "split features");
      require(left[node] == next_child, "children");
      require(level_set[node] == kNoLevelSet
                  ? !is_missing(threshold[node])
                  : static_cast<size_t>(level_set[node]) < level_sets.size() &&
                        level_sets[level_set[node]].contains(0) == (missing_left[node] == 1),
              "splits");
      next_child += 2;
    }
    require(next_child == end - start, "children");
    require(depth(tree) <= kMostDepth, "depths");
  }
}

}  // namespace ell
