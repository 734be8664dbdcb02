// Grows trees on the CPU, batch by batch.
#include "cpu/backend.h"
#include "cpu/split_finder.h"
#include "tree/schedule.h"

namespace ell::cpu {
namespace {

constexpr int kWidestBatch = 128;

// Histograms that stay in the last-level cache are worth more than wide batches, until the rows are
// so many that each batch's pass over them costs more. On disk, that is a pass over the file.
Schedule schedule_for(const TrainingJob& job, const RowState& rows, const SplitFinder& finder,
                      const Budget& budget) {
  constexpr Index kCacheBytes = Index{16} << 20;
  constexpr Index kRowsWorthASlot = 16384;
  const Index room = budget.room(Side::kHost) / 4 * 3 - finder.partial_bytes();
  const Index wanted = greater(kCacheBytes, job.rows / kRowsWorthASlot * finder.histogram_bytes());
  const Index bytes = rows.on_disk() ? room : lesser(room, wanted);
  return {job.settings.max_depth, bytes / finder.histogram_bytes(), kWidestBatch};
}

class CpuGrower final : public Grower {
 public:
  CpuGrower(const TrainingJob& job, Context& context)
      : job_(job),
        rows_(job, context),
        finder_(job.features, rows_, context),
        schedule_(schedule_for(job, rows_, finder_, context.budget())),
        frontiers_(job.settings.max_depth) {
    const Index ranges = Index{2} * schedule_.slots() * static_cast<Index>(sizeof(RowRange));
    frontiers_claim_ =
        context.budget().claim(Side::kHost, static_cast<Index>(rows_.slabs().size()) *
                                                (ranges + static_cast<Index>(sizeof(Slab))));
    finder_.reserve(schedule_.slots());
  }

  Round grow_round(bool /*more*/) override {
    const std::vector<ExponentCounts> exponents = rows_.update_gradients();
    std::vector<Tree> trees;
    for (output_ = 0; output_ < job_.loss.outputs; ++output_) {
      // An infinite gradient has no integer, so the tree is one leaf of NaN.
      if (exponents[output_][0].back() > 0)
        return {{Tree{{{}, {}, kMissing, 0, 0, 0, kLeaf, 0, 0, 0, 0}}}, {}};
      plant(exponents[output_]);
      schedule_.run([&](const NodeBatch& batch) { return expand(batch); });
      trees.push_back(tree_);
    }
    return {trees, {}};
  }

  Traffic traffic() override { return {rows_.place(), 0, 0}; }

  void read_margins(double* margins) override {
    std::copy_n(rows_.margins().data(), rows_.margins().size(), margins);
  }

 private:
  struct Frontier {
    int first = 0;  // in the tree
    FrontierRows rows;
  };

  void plant(const ExponentCounts& exponents) {
    const auto sizes = [&](int part) {
      return measure(exponents[part].data(), 1, kExponentSlots - 1);
    };
    rule_ = SplitRule(job_.settings, job_.loss.units(), sizes(0), sizes(1));
    rows_.gather_in_root(frontiers_[0].rows);
    tree_.assign(1, Node{});
    std::vector<Siblings> root{{tree_.data(), nullptr, 0, job_.rows}};
    finder_.find(root, frontiers_[0].rows, rows_.gradients(output_), rule_);
    tree_[0] = rule_.leaf(tree_[0].sum);
    split(0, root[0].built_split);
  }

  int expand(const NodeBatch& batch) {
    const Frontier& parents = frontiers_[batch.depth];
    const Span<const Node> nodes(&tree_[parents.first + batch.offset], batch.width);
    if (batch.last) {
      rows_.route(tree_, nodes, output_, parents.rows, batch.offset, nullptr, 0);
      return 0;
    }
    Frontier& children = frontiers_[batch.depth + 1];
    int count = 0;
    for (const Node& node : nodes) {
      if (!node.is_split()) continue;
      if (count == 0) children.first = node.left;
      count += 2;
    }
    children.rows.reset(static_cast<Index>(rows_.slabs().size()), count);
    rows_.route(tree_, nodes, output_, parents.rows, batch.offset, &children.rows, children.first);

    std::vector<Siblings> pairs = pair_children(nodes, batch.first_slot, children);
    finder_.find(pairs, children.rows, rows_.gradients(output_), rule_);
    // In order, so that the next frontier's children are consecutive too.
    for (const Siblings& pair : pairs) {
      const bool built_left = pair.place % 2 == 0;
      const int left = children.first + pair.place / 2 * 2;
      split(left, built_left ? pair.built_split : pair.derived_split);
      split(left + 1, built_left ? pair.derived_split : pair.built_split);
    }
    return count;
  }

  std::vector<Siblings> pair_children(Span<const Node> parents, int first_slot,
                                      const Frontier& children) {
    std::vector<Siblings> pairs;
    for (const Node& parent : parents) {
      if (!parent.is_split()) continue;
      Node* pair = &tree_[parent.left];
      if (!rule_.can_split(pair[0].sum) && !rule_.can_split(pair[1].sum)) continue;
      const int place = parent.left - children.first;
      const Index rows[] = {children.rows.count(place), children.rows.count(place + 1)};
      const int smaller = rows[1] < rows[0] ? 1 : 0;
      pair[smaller].slot = first_slot + static_cast<int>(pairs.size());
      pair[1 - smaller].slot = parent.slot;
      pairs.push_back({&pair[smaller], &pair[1 - smaller], place + smaller, rows[smaller]});
    }
    return pairs;
  }

  void split(int node, const Split& best) {
    if (best.choice.feature == kLeaf) return;
    tree_[node].left = static_cast<int>(tree_.size());
    tree_.resize(tree_.size() + 2);
    rule_.apply(best, tree_[node], tree_.data());
  }

  const TrainingJob& job_;
  RowState rows_;
  SplitFinder finder_;
  Schedule schedule_;
  std::vector<Frontier> frontiers_;  // by depth
  std::shared_ptr<void> frontiers_claim_;
  int output_ = 0;
  SplitRule rule_{};
  Tree tree_;
};

}  // namespace

std::unique_ptr<Grower> make_grower(const TrainingJob& job, Context& context) {
  return std::make_unique<CpuGrower>(job, context);
}

}  // namespace ell::cpu
