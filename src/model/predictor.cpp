#include "model/predictor.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace ell {

Predictor::Predictor(const Forest& forest, std::vector<double> intercepts, Index features)
    : values(forest.value),
      level_sets(forest.level_sets),
      intercept(std::move(intercepts)),
      leaf_size(forest.leaf_size) {
  forest.validate(features, outputs());
  if (!std::ranges::all_of(intercept, [](double x) { return std::isfinite(x); })) {
    fail(Fault::kModel, "The model is damaged: its intercept is not valid.");
  }
  std::vector<int> column_of(features, -1);
  steps.reserve(forest.feature.size());
  for (int tree = 0; tree < forest.trees(); ++tree) {
    const int root = forest.tree_start[tree];
    const int end = forest.tree_start[tree + 1];
    for (int node = root; node < end; ++node) {
      const int feature = forest.feature[node];
      if (feature == kLeaf) {
        steps.push_back({kMissing, 0, node, kNoLevelSet, 0});
        continue;
      }
      if (column_of[feature] < 0) {
        column_of[feature] = static_cast<int>(used_features.size());
        used_features.push_back(feature);
      }
      const int left = root + forest.left[node];
      steps.push_back({forest.threshold[node], column_of[feature], left, forest.level_set[node],
                       forest.missing_left[node] != 0 ? 0 : 1});
    }
    trees.push_back({root, forest.depth(tree)});
  }
}

}  // namespace ell
