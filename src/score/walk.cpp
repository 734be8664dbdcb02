#include "score/walk.h"

#include <algorithm>

namespace ell {
namespace {

void locate(int feature, const RowFormat& format, const HistogramLayout& layout, SymbolStep& step) {
  const int lane = feature % kBandFeatures;
  if (format.is_sparse()) {
    const Band& band = layout.bands[feature / kBandFeatures];
    step.start = static_cast<int>(band.start);
    step.end = step.start + band.cells();
    step.shift = static_cast<std::uint8_t>(lane);
    step.omitted = format.omitted[feature];
  } else {
    const BandBytes band = format.bands[feature / kBandFeatures];
    step.start = band.byte_of(lane);
    step.end = (1 << band.bits) - 1;
    step.shift = static_cast<std::uint8_t>(band.shift_of(lane));
  }
}

}  // namespace

template <class T>
size_t Walk::append(const std::vector<T>& values) {
  const size_t at = round_up(std::ssize(bytes_), alignof(T));
  const auto* first = reinterpret_cast<const char*>(values.data());
  bytes_.resize(at);
  bytes_.insert(bytes_.end(), first, first + values.size() * sizeof(T));
  return at;
}

Walk::Walk(const Forest& forest, const std::vector<int>& trees, int outputs,
           const std::vector<Feature>& features, const RowFormat& format,
           const HistogramLayout& layout)
    : tree_count_(static_cast<int>(trees.size())), leaf_size_(forest.leaf_size) {
  std::vector<WalkedTree> walked;
  std::vector<SymbolStep> steps;
  std::vector<double> values;
  std::vector<SymbolSet> level_sets;
  for (const int tree : trees) {
    const auto root = static_cast<int>(steps.size());
    const Index first = forest.tree_start[tree];
    const Index end = forest.tree_start[tree + 1];
    walked.push_back({root, forest.depth(tree), tree % (outputs / leaf_size_)});
    values.insert(values.end(), forest.value.begin() + first * leaf_size_,
                  forest.value.begin() + end * leaf_size_);
    for (Index node = first; node < end; ++node) {
      const auto self = static_cast<int>(steps.size());
      SymbolStep& step = steps.emplace_back(SymbolStep{self, kNoLevelSet, 0, 0, 0, 0, 0, 0});
      const int feature = forest.feature[node];
      if (feature == kLeaf) continue;
      step.left = root + forest.left[node];
      locate(feature, format, layout, step);
      if (forest.level_set[node] != kNoLevelSet) {
        step.level_set = static_cast<int>(level_sets.size());
        level_sets.push_back(forest.level_sets[forest.level_set[node]]);
        continue;
      }
      const std::vector<double>& cuts = features[feature].cuts;
      step.bin = static_cast<std::uint16_t>(std::ranges::upper_bound(cuts, forest.threshold[node]) -
                                            cuts.begin());
      step.missing_right = forest.missing_left[node] != 0 ? 0 : 1;
    }
  }
  append(walked);
  steps_at_ = append(steps);
  values_at_ = append(values);
  level_sets_at_ = append(level_sets);
}

WalkView Walk::view_at(const char* start) const {
  return {reinterpret_cast<const WalkedTree*>(start),
          reinterpret_cast<const SymbolStep*>(start + steps_at_),
          reinterpret_cast<const double*>(start + values_at_),
          reinterpret_cast<const SymbolSet*>(start + level_sets_at_),
          tree_count_,
          leaf_size_};
}

}  // namespace ell
