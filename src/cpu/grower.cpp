// Grows trees on the CPU, batch by batch.
//
// A grove is the trees that grow together, whose nodes are numbered in one list with the roots
// first. It is one tree, unless the pages are on disk, where each pass serves as many as have room.
#include "cpu/backend.h"
#include "cpu/best_split.h"
#include "cpu/histogram_pool.h"
#include "cpu/split_finder.h"
#include "tree/best_first.h"
#include "tree/schedule.h"

namespace ell::cpu {
namespace {

int trees_of(const TrainingJob& job) { return job.loss.outputs / targets_of(job); }
bool is_best_first(const TrainingJob& job) { return job.settings.max_leaves != kAnyLeaves; }

int depth_of(const TrainingJob& job) {
  const TreeSettings& settings = job.settings;
  return is_best_first(job) ? std::clamp(settings.max_leaves - 1, 1, settings.max_depth)
                            : settings.max_depth;
}

// How the room for histograms is used.
struct Plan {
  int trees;  // in a grove
  Schedule schedule;
  int slots;  // fewer than the schedule's, if even one path's histograms do not fit
};

// Histograms that stay in the last-level cache are worth more than wide batches, until the rows are
// so many that each batch's pass over them costs more. On disk, that is a pass over the file. Best
// first, narrow batches make splits that wide ones would rule out.
Plan plan_for(const TrainingJob& job, bool on_disk, Index slot_bytes, const Budget& budget) {
  constexpr Index kCacheBytes = Index{16} << 20;
  constexpr Index kAmpleBytes = Index{1} << 30;
  constexpr Index kRowsWorthASlot = 16384;
  constexpr int kMostTrees = 64;
  const int depth = depth_of(job);
  const Index room = budget.room(Side::kHost) / 4 * 3 / slot_bytes;
  const Index wanted = greater((is_best_first(job) ? kAmpleBytes : kCacheBytes) / slot_bytes,
                               job.rows / kRowsWorthASlot);
  const Index slots = on_disk ? room : lesser(room, wanted);
  const auto trees = static_cast<int>(
      on_disk ? std::clamp<Index>(slots / (depth + 1), 1, lesser(trees_of(job), kMostTrees)) : 1);
  const Schedule schedule =
      is_best_first(job) ? Schedule::for_leaves(depth, Index{trees} * job.settings.max_leaves,
                                                slots, 128 * kMostTrees, trees)
                         : Schedule(depth, slots, 128 * trees, trees);
  const Index most = greater(slots, lesser(room, kAmpleBytes / slot_bytes));
  return {trees, schedule,
          static_cast<int>(lesser<Index>(schedule.slots(), greater<Index>(most, 2)))};
}

// The nodes that can be reached from one root of a grove.
Tree tree_under(const Tree& grove, int root) {
  Tree tree{grove[root]};
  for (size_t i = 0; i < tree.size(); ++i) {
    if (!tree[i].is_split()) continue;
    const int left = std::exchange(tree[i].left, static_cast<int>(tree.size()));
    tree.insert(tree.end(), {grove[left], grove[left + 1]});
  }
  return tree;
}

class CpuGrower final : public Grower {
 public:
  CpuGrower(const TrainingJob& job, Context& context)
      : job_(job),
        team_(context.team()),
        targets_(targets_of(job)),
        rows_(job, context),
        table_(job, rows_, context),
        router_(job, rows_, context),
        finder_(table_, router_, job.rows, targets_, context),
        plan_(make_plan(context.budget())),
        pool_(context.budget(), table_.most_cells() * targets_, plan_.slots),
        frontiers_(plan_.schedule.max_depth()) {}

  Round grow_round(bool /*more*/) override {
    table_.start_round(round_);
    const std::vector<ExponentCounts> exponents = rows_.start_round(round_++);
    rules_.clear();
    for (const ExponentCounts& counts : exponents) {
      // An infinite gradient has no integer, so the tree is one leaf of NaN.
      if (counts[0].back() > 0) {
        return {{Tree{{{}, {}, kMissing, 0, 0, 0, kLeaf, 0, 0, 0, 0}}},
                std::vector<double>(job_.vector_leaves ? targets_ : 0, kMissing)};
      }
      const auto sizes = [&](int part) {
        return measure(counts[part].data(), 1, kExponentSlots - 1);
      };
      rules_.emplace_back(job_.settings, job_.loss.units(), sizes(0), sizes(1));
    }

    Round round;
    std::vector<double> leaf_values;
    for (first_output_ = 0; first_output_ < trees_of(job_); first_output_ += plan_.trees) {
      trees_ = lesser(plan_.trees, trees_of(job_) - first_output_);
      first_leaf_ = static_cast<int>(leaf_values.size()) / targets_;
      plant(exponents[0][1][0] > 0);
      plan_.schedule.run([&](const NodeBatch& batch) { return expand(batch); });
      settle_leaves(leaf_values);
      for (int tree = 0; tree < trees_; ++tree) {
        round.trees.push_back(trees_ == 1 ? nodes_ : tree_under(nodes_, tree));
      }
    }
    if (job_.vector_leaves) round.leaf_vectors = values_;
    rows_.end_round(std::move(leaf_values));
    return round;
  }

  Traffic traffic() override { return {rows_.place(), 0, 0}; }

  void read_margins(double* margins) override { rows_.read_margins(margins); }

 private:
  struct Waiting {
    int node;
    int place;
  };
  using Frontier = std::vector<Waiting>;

  // A batch's children have two places for each of its slots.
  Plan make_plan(const Budget& budget) {
    const Index slot_bytes =
        table_.most_cells() * targets_ * Index{sizeof(GradientSum)} + 2 * router_.bytes_a_place();
    const Plan plan = plan_for(job_, rows_.on_disk(), slot_bytes, budget);
    router_.reserve(plan.trees, 2 * plan.schedule.slots());
    return plan;
  }

  VectorRule rule_of(int tree) const { return {&rules_[first_output_ + tree], targets_}; }
  const GradientSum* sums_of(int node) const { return &sums_[Index{node} * targets_]; }
  bool splittable(int node) const { return can_split(rule_of(nodes_[node].tree), sums_of(node)); }

  void plant(bool any_idle) {
    router_.gather_in_roots(first_output_, trees_, any_idle);
    sums_ = rows_.totals(first_output_, {&rules_[first_output_], Index{trees_} * targets_});
    values_.resize(sums_.size());
    nodes_.clear();
    frontiers_[0].clear();
    std::vector<Siblings> roots;
    for (int tree = 0; tree < trees_; ++tree) {
      nodes_.push_back(rule_of(tree).leaf(sums_of(tree), &values_[Index{tree} * targets_]));
      nodes_[tree].tree = static_cast<std::uint16_t>(tree);
      nodes_[tree].slot = kNoSlot;
      frontiers_[0].push_back({tree, tree});
      if (!splittable(tree)) continue;
      nodes_[tree].slot = pool_.take();
      roots.push_back(to_build(tree, tree));
    }
    choose_splits(roots, 0);
  }

  int expand(const NodeBatch& batch) {
    // The last grove of a round may have fewer roots than the schedule.
    const Frontier& parents = frontiers_[batch.depth];
    const int end = lesser(batch.offset + batch.width, static_cast<int>(parents.size()));
    const std::vector<bool> is_made = is_best_first(job_)
                                          ? first_splits(nodes_, trees_, job_.settings.max_leaves)
                                          : std::vector<bool>();
    // A split that is not among the first never will be.
    for (size_t id = 0; id < is_made.size(); ++id) {
      if (!is_made[id]) pool_.give_back(nodes_[id].slot);
    }

    Frontier children;
    std::vector<Route> routes;
    for (int k = batch.offset; k < end; ++k) {
      const int id = parents[k].node;
      Node& node = nodes_[id];
      if (is_best_first(job_) && !is_made[id]) node.feature = kLeaf, node.gain = 0;
      Route route{&node, parents[k].place, Route::kToLeaves,
                  first_leaf_ + (node.is_split() ? node.left : id)};
      if (node.is_split() && !batch.last && (splittable(node.left) || splittable(node.left + 1))) {
        route.to = 2 * batch.first_slot + static_cast<int>(children.size());
        children.insert(children.end(), {{node.left, route.to}, {node.left + 1, route.to + 1}});
      } else {
        pool_.give_back(node.slot);
      }
      routes.push_back(route);
    }
    router_.route(routes);
    if (children.empty()) return 0;

    std::vector<Siblings> pairs;
    for (const Route& route : routes) {
      if (route.to == Route::kToLeaves) continue;
      pair_children(nodes_[route.node - nodes_.data()], route.to, pairs);
    }
    choose_splits(pairs, batch.depth + 1);
    if (is_best_first(job_)) {
      // If they take several batches, the first then rules out the most.
      std::sort(children.begin(), children.end(),
                [&](Waiting a, Waiting b) { return nodes_[a.node].gain > nodes_[b.node].gain; });
    }
    frontiers_[batch.depth + 1] = children;
    return static_cast<int>(children.size());
  }

  // If there is no slot left, a node that is waiting gives up its histogram.
  int take_slot() {
    for (size_t id = 0; pool_.exhausted(); ++id) pool_.give_back(nodes_[id].slot);
    return pool_.take();
  }

  // Without the parent's histogram, both children's are built from their rows.
  void pair_children(Node& parent, int place, std::vector<Siblings>& pairs) {
    const int smaller = router_.count(place + 1) < router_.count(place) ? 1 : 0;
    const int built = parent.left + smaller;
    const int other = parent.left + 1 - smaller;
    const int inherited = std::exchange(parent.slot, kNoSlot);
    const int other_slot = inherited != kNoSlot ? inherited : take_slot();
    nodes_[built].slot = take_slot();
    nodes_[other].slot = other_slot;
    pairs.push_back(to_build(built, place + smaller));
    if (inherited != kNoSlot) {
      pairs.back().derived = search_of(other);
    } else {
      pairs.push_back(to_build(other, place + 1 - smaller));
    }
  }

  Search search_of(int node) const {
    return {node, pool_[nodes_[node].slot], sums_of(node), splittable(node)};
  }

  Siblings to_build(int node, int place) const {
    const int tree = nodes_[node].tree;
    return {
        search_of(node),     {}, rule_of(tree), rows_.gradients(first_output_ + tree), tree, place,
        router_.count(place)};
  }

  void choose_splits(std::vector<Siblings>& pairs, int depth) {
    std::vector<Search*> searches;
    for (Siblings& pair : pairs) {
      searches.push_back(&pair.built);
      if (pair.derived.histogram != nullptr) searches.push_back(&pair.derived);
    }
    if (job_.sampling.samples_within_tree()) {
      const auto count = static_cast<Index>(searches.size());
      team_.run(count, count * table_.layout().used_bands * 400, [&](Index i, int) {
        const Node& node = nodes_[searches[i]->node];
        searches[i]->mask = table_.mask(first_output_ + node.tree, depth, node.path);
      });
    }
    finder_.find(pairs);
    for (const Search* search : searches) apply(*search);
  }

  void apply(const Search& search) {
    const int id = search.node;
    if (search.best.choice.feature == kLeaf) return pool_.give_back(nodes_[id].slot);
    const auto left = static_cast<int>(nodes_.size());
    nodes_[id].left = left;
    nodes_.resize(nodes_.size() + 2);
    sums_.resize(nodes_.size() * targets_);
    values_.resize(sums_.size());
    Split split = search.best;
    split.choice.feature = table_.feature(split.choice.feature);
    rule_of(nodes_[id].tree)
        .apply(
            split, [&](int target) { return finder_.left_of(search, target); }, id, nodes_.data(),
            sums_.data(), values_.data());
    nodes_[left].slot = nodes_[left + 1].slot = kNoSlot;
  }

  // Prunes the grove, and appends the values that the rows in each of its nodes get.
  void settle_leaves(std::vector<double>& leaf_values) {
    if (!is_best_first(job_)) {
      leaf_values.insert(leaf_values.end(), values_.begin(), values_.end());
      return;
    }
    for (const Index heir : prune(nodes_, trees_, job_.settings.max_leaves)) {
      const double* values = &values_[heir * targets_];
      leaf_values.insert(leaf_values.end(), values, values + targets_);
    }
  }

  const TrainingJob& job_;
  Team& team_;
  int targets_;
  RowState rows_;
  SampledTable table_;
  Router router_;
  SplitFinder finder_;
  Plan plan_;
  HistogramPool pool_;
  std::vector<Frontier> frontiers_;  // by depth
  int round_ = 0;
  std::vector<SplitRule> rules_;  // for each output

  // The grove that is growing.
  int first_output_ = 0;
  int trees_ = 0;
  int first_leaf_ = 0;  // the number of its first node among the round's
  Tree nodes_;
  std::vector<GradientSum> sums_;  // [node][target]
  std::vector<double> values_;     // likewise
};

}  // namespace

std::unique_ptr<Grower> make_grower(const TrainingJob& job, Context& context) {
  return std::make_unique<CpuGrower>(job, context);
}

}  // namespace ell::cpu
