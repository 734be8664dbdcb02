#include "model/symbol_forest.h"

#include <algorithm>
#include <array>
#include <bit>

namespace ell {
namespace {

constexpr int kMostCuts = kSymbols - 2;

// Such a split parts missing values from all others, as the symbols do in any case.
bool needs_no_cut(const Step& step) {
  return step.threshold == -kInfinity && step.missing_right == 0;
}

std::vector<double> search_tree_of(const std::vector<double>& cuts) {
  const size_t size = std::bit_ceil(cuts.size() + 1);
  std::vector<double> tree(size + SymbolColumn::kSearchPadding, kMissing);
  for (size_t rank = 1; rank <= cuts.size(); ++rank) {
    tree[(size + rank) >> (std::countr_zero(rank) + 1)] = cuts[rank - 1];
  }
  return tree;
}

// The symbol columns of one feature.
struct Ladder {
  std::vector<double> cuts;
  bool has_numbers = false;
  bool has_levels = false;
  int first_column = 0;
  int level_column = 0;
};

class Builder {
 public:
  Builder(const Predictor& predictor, SymbolForest& forest)
      : predictor_(predictor), forest_(forest), ladders_(predictor.columns()) {
    for (int node = 0; node < static_cast<int>(predictor.steps.size()); ++node) {
      if (predictor.is_leaf(node)) continue;
      const Step& step = predictor.steps[node];
      Ladder& ladder = ladders_[step.column];
      const bool is_numeric = step.level_set == kNoLevelSet;
      (is_numeric ? ladder.has_numbers : ladder.has_levels) = true;
      if (is_numeric && !needs_no_cut(step)) ladder.cuts.push_back(step.threshold);
    }
    for (int source = 0; source < predictor.columns(); ++source) add_columns(source);
  }

  void add_tree(int tree, CrownLimit limit) {
    root_ = predictor_.trees[tree].root;
    const int size = predictor_.size_of(tree);
    const int splits = choose_crown(size, limit);
    SymbolTree& shape =
        forest_.trees.emplace_back(SymbolTree{static_cast<int>(forest_.crown_steps.size()), splits,
                                              static_cast<int>(forest_.nodes.size()), 0});
    for (int node = 0, place = 0; node < size; ++node) {
      if (node <= 2 * splits && splits_from_[node] > 0) continue;
      if (node <= 2 * splits) exit_of_[node] = static_cast<std::uint8_t>(place);
      add_place(node, place++, splits);
    }
    shape.lower_depth = lower_depth(size, splits);
    if (splits > 0) add_crown_steps(0);
  }

 private:
  void add_columns(int source) {
    Ladder& ladder = ladders_[source];
    const int feature = predictor_.used_features[source];
    std::vector<double>& cuts = ladder.cuts;
    std::ranges::sort(cuts);
    cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());
    ladder.first_column = static_cast<int>(forest_.columns.size());
    const auto count = std::ssize(cuts);
    for (Index first = 0; first < greater<Index>(count, ladder.has_numbers); first += kMostCuts) {
      const Index end = lesser(first + kMostCuts, count);
      const std::vector<double> part(cuts.begin() + first, cuts.begin() + end);
      forest_.columns.push_back({feature, source, part, SymbolFinder(part), search_tree_of(part)});
    }
    ladder.level_column = static_cast<int>(forest_.columns.size());
    if (ladder.has_levels) forest_.columns.push_back({feature, source, {}, std::nullopt, {}});
  }

  int left_of(int node) const { return predictor_.steps[root_ + node].left - root_; }

  // Nodes lie breadth first, so the first n splits and their children are the first 2n + 1 nodes.
  int choose_crown(int size, CrownLimit limit) {
    int splits = 0;
    int end = 0;
    for (int cost = 0; end < size; ++end) {
      if (predictor_.is_leaf(root_ + end)) continue;
      cost += predictor_.steps[root_ + end].level_set == kNoLevelSet ? 1 : limit.a_level_split;
      if (cost > limit.splits) break;
      ++splits;
    }
    for (int node = 2 * splits; node >= 0; --node) {
      const int left = left_of(node);
      const bool is_exit = node >= end || left == node;
      splits_from_[node] = is_exit ? 0 : 1 + splits_from_[left] + splits_from_[left + 1];
    }
    return splits;
  }

  // The last node is the deepest below the crown, as it is below the root.
  int lower_depth(int size, int crown_splits) const {
    int depth = 0;
    for (int node = size - 1, deepest = node; deepest > 2 * crown_splits; --node) {
      if (left_of(node) == node || left_of(node) > deepest) continue;
      deepest = node;
      ++depth;
    }
    return depth;
  }

  void add_place(int node, int place, int crown_splits) {
    forest_.lower_steps.push_back(predictor_.is_leaf(root_ + node)
                                      ? LowerStep{{0, kNoLevelSet, 0, 0}, place}
                                      : LowerStep{test(node, true), left_of(node) - crown_splits});
    forest_.nodes.push_back(node);
    const double* values = &predictor_.values[Index{root_ + node} * predictor_.leaf_size];
    forest_.values.insert(forest_.values.end(), values, values + predictor_.leaf_size);
  }

  void add_crown_steps(int node) {
    using Children = CrownStep::Children;
    const int left = left_of(node);
    const int larger = splits_from_[left + 1] > splits_from_[left] ? left + 1 : left;
    const int smaller = 2 * left + 1 - larger;
    const Children children = splits_from_[larger] == 0    ? Children::kTwoExits
                              : splits_from_[smaller] == 0 ? Children::kOneExit
                                                           : Children::kNoExit;
    if (children != Children::kTwoExits) add_crown_steps(larger);
    if (children == Children::kNoExit) add_crown_steps(smaller);
    const int passed = children == Children::kNoExit ? smaller : larger;
    forest_.crown_steps.push_back(
        {test(node, passed != left), children, exit_of_[larger], exit_of_[smaller]});
  }

  // Passes the rows that the split sends one way.
  SymbolTest test(int node, bool passes_right) {
    const Step& step = predictor_.steps[root_ + node];
    const Ladder& ladder = ladders_[step.column];
    if (step.level_set != kNoLevelSet) {
      SymbolSet& set = forest_.level_sets.emplace_back(predictor_.level_sets[step.level_set]);
      for (std::uint32_t& word : set.words) word = passes_right ? ~word : word;
      return {ladder.level_column, static_cast<int>(forest_.level_sets.size()) - 1, 0, 0};
    }
    const int cut = partition_point(static_cast<int>(ladder.cuts.size()),
                                    [&](int i) { return ladder.cuts[i] < step.threshold; });
    const int first_right = needs_no_cut(step) ? 1 : cut % kMostCuts + 2;
    const int rights = kSymbols - first_right + step.missing_right;
    const int first = passes_right ? first_right : first_right + rights;
    return {ladder.first_column + cut / kMostCuts, kNoLevelSet, static_cast<std::uint8_t>(first),
            static_cast<std::uint8_t>(passes_right ? rights : kSymbols - rights)};
  }

  const Predictor& predictor_;
  SymbolForest& forest_;
  std::vector<Ladder> ladders_;
  // Of the tree at hand, and of its crown's nodes:
  int root_ = 0;
  std::array<int, 2 * kSymbols> splits_from_{};
  std::array<std::uint8_t, 2 * kSymbols> exit_of_{};
};

}  // namespace

SymbolForest::SymbolForest(const Predictor& predictor, CrownLimit limit) {
  Builder builder(predictor, *this);
  for (int tree = 0; tree < predictor.tree_count(); ++tree) {
    builder.add_tree(tree, limit);
  }
}

}  // namespace ell
