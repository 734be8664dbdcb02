// Grows trees on the CPU, batch by batch.
//
// A grove is the trees that grow together, whose nodes are numbered in one list with the roots
// first. It is one tree, unless the pages are on disk, where each pass serves as many as have room.
// With several ranks, whatever depends on this rank's rows or room must not shape the batches.
#include "cpu/backend.h"
#include "cpu/best_split.h"
#include "cpu/growth_plan.h"
#include "cpu/histogram_pool.h"
#include "cpu/node_limits.h"
#include "cpu/split_finder.h"
#include "tree/best_first.h"
#include "tree/histogram_exchange.h"

namespace ell::cpu {
namespace {

class CpuGrower final : public Grower {
 public:
  CpuGrower(const TrainingJob& job, Context& context)
      : job_(job),
        team_(context.team()),
        targets_(targets_of(job)),
        rows_(job, context),
        table_(job, rows_, context),
        limits_(job.constraints, table_),
        router_(job, rows_, context),
        finder_(job, table_, router_, context),
        plan_(make_plan(context)),
        pool_(context.budget(), table_.most_cells() * targets_, plan_.slots),
        owners_(plan_.slots) {
    if (job.is_sharded) exchange_.emplace(job, table_.is_compact(), context);
  }

  Round grow_round(bool /*more*/) override {
    table_.start_round(round_);
    if (exchange_) exchange_->start_round(round_);
    std::vector<ExponentCounts> exponents = rows_.start_round(round_++);
    rules_.clear();

    Round round;
    std::vector<double> leaf_values;
    for (first_output_ = 0; first_output_ < trees_of(job_); first_output_ += plan_.trees) {
      trees_ = lesser(plan_.trees, trees_of(job_) - first_output_);
      first_leaf_ = static_cast<int>(leaf_values.size()) / targets_;
      if (!add_rules({&exponents[first_output_], Index{trees_} * targets_})) {
        return diverged_round(job_);
      }
      const Frontier roots = plant(exponents[0][1][0] > 0);
      job_.settings.is_best_first() && !exchange_ ? grow_best_first(roots) : grow_by_levels(roots);
      settle_leaves(leaf_values);
      round.add_trees(nodes_, trees_);
    }
    if (job_.vector_leaves) round.leaf_vectors = values_;
    rows_.end_round(std::move(leaf_values));
    return round;
  }

  Traffic traffic() override { return {rows_.place(), 0, 0}; }

  void write_margins(const double* margins) override { rows_.write_margins(margins); }
  void write_gradients(const Gradient* gradients) override { rows_.write_gradients(gradients); }
  void read_margins(double* margins) override { rows_.read_margins(margins); }

 private:
  struct Waiting {
    int node;
    int place;
  };
  using Frontier = std::vector<Waiting>;

  // A batch's children have two places for each of its slots.
  GrowthPlan make_plan(Context& context) {
    const Index slot_bytes =
        table_.most_cells() * targets_ * Index{sizeof(GradientSum)} + 2 * router_.bytes_a_place();
    const GrowthPlan plan = plan_growth(job_, rows_.on_disk(), slot_bytes, context);
    router_.reserve(plan.trees, plan.places);
    return plan;
  }

  VectorRule rule_of(int tree) const { return {&rules_[first_output_ + tree], targets_}; }
  const GradientSum* sums_of(int node) const { return &sums_[Index{node} * targets_]; }
  bool splittable(int node) const { return can_split(rule_of(nodes_[node].tree), sums_of(node)); }

  // A GPU does not ask whether a node has the weight to split, and another rank may be one.
  bool needs_histogram(int node) const { return exchange_ || splittable(node); }

  // For the grove's outputs. Returns whether their gradients are finite.
  bool add_rules(Span<ExponentCounts> exponents) {
    if (exchange_) {
      exchange_->sum(Span<Index>(exponents[0][0].data(), exponents.size() * 2 * kExponentSlots));
    }
    for (const ExponentCounts& counts : exponents) {
      if (counts[0].back() > 0) return false;
      const auto sizes = [&](int part) {
        return measure(counts[part].data(), 1, kExponentSlots - 1);
      };
      rules_.emplace_back(job_.settings, job_.loss.units(), sizes(0), sizes(1));
    }
    return true;
  }

  Frontier plant(bool any_idle) {
    router_.gather_in_roots(first_output_, trees_, any_idle);
    sums_ = rows_.totals(first_output_, {&rules_[first_output_], Index{trees_} * targets_});
    if (exchange_) exchange_->sum(sums_);
    values_.resize(sums_.size());
    nodes_.clear();
    depths_.assign(trees_, 0);
    limits_.plant(trees_);
    Frontier roots;
    std::vector<Siblings> pairs;
    for (int tree = 0; tree < trees_; ++tree) {
      nodes_.push_back(rule_of(tree).leaf(sums_of(tree), &values_[Index{tree} * targets_]));
      nodes_[tree].tree = static_cast<std::uint16_t>(tree);
      nodes_[tree].slot = kNoSlot;
      roots.push_back({tree, tree});
      if (!needs_histogram(tree)) continue;
      give_slot(tree, kNoSlot);
      pairs.push_back(to_build(roots.back()));
    }
    choose_splits(pairs);
    return roots;
  }

  void grow_by_levels(const Frontier& roots) {
    std::vector<Frontier> frontiers(plan_.schedule.max_depth() + 1);
    frontiers[0] = roots;
    const auto expand_batch = [&](const NodeBatch& batch) {
      Frontier& children = frontiers[batch.depth + 1];
      children = expand(frontiers[batch.depth], batch.offset, batch.width);
      if (job_.settings.is_best_first() && !children.empty()) {
        std::vector<int> found;
        for (const Waiting child : children) found.push_back(child.node);
        drop_late_splits(nodes_, trees_, job_.settings.max_leaves, found);
      }
      return static_cast<int>(children.size());
    };
    plan_.schedule.run_from(expand_batch, trees_);
  }

  // Each wave makes the best of the splits that may yet be among the first. In memory it takes so
  // few that hardly any is pruned later; on disk it takes all, to spare passes.
  void grow_best_first(Frontier open) {
    const int max_leaves = job_.settings.max_leaves;
    Frontier closed;
    while (!open.empty()) {
      const std::vector<bool> is_made = first_splits(nodes_, trees_, max_leaves);
      const auto hopeless = std::partition(open.begin(), open.end(),
                                           [&](Waiting leaf) { return is_made[leaf.node]; });
      std::for_each(hopeless, open.end(), [&](Waiting leaf) {
        Node& node = nodes_[leaf.node];
        node.drop_split();
        pool_.give_back(node.slot);
        closed.push_back(leaf);
      });
      open.erase(hopeless, open.end());
      std::ranges::sort(
          open, [&](Waiting a, Waiting b) { return nodes_[a.node].gain > nodes_[b.node].gain; });

      const auto waiting = std::ssize(open);
      const Index made = std::ranges::count(is_made, true) - waiting;
      const Index to_make = Index{trees_} * (max_leaves - 1) - made;
      const Index taken =
          rows_.on_disk() ? waiting : lesser(divide_up(waiting, 2), divide_up(to_make, 6));
      const Frontier wave(open.begin(), open.begin() + taken);
      open.erase(open.begin(), open.begin() + taken);
      for (int first = 0, width = plan_.slots / 2; first < taken; first += width) {
        const Frontier children = expand(wave, first, width);
        open.insert(open.end(), children.begin(), children.end());
      }
    }
    expand(closed, 0, static_cast<int>(closed.size()));
  }

  // Routes the rows of up to `width` parents, and returns the children that do not yet have their
  // leaves, with their splits chosen.
  Frontier expand(const Frontier& parents, int first, int width) {
    Frontier children;
    std::vector<Route> routes;
    for (int k = first; k < lesser(first + width, static_cast<int>(parents.size())); ++k) {
      const int id = parents[k].node;
      Node& node = nodes_[id];
      Route route{&node, parents[k].place, Route::kToLeaves,
                  first_leaf_ + (node.is_split() ? node.left : id)};
      if (node.is_split() && depths_[node.left] < plan_.schedule.max_depth() &&
          (needs_histogram(node.left) || needs_histogram(node.left + 1))) {
        route.right = router_.take_place();
        children.insert(children.end(), {{node.left, route.place}, {node.left + 1, route.right}});
      } else {
        pool_.give_back(node.slot);
      }
      routes.push_back(route);
    }
    router_.route(routes);

    std::vector<Siblings> pairs;
    for (const Route& route : routes) {
      if (route.right != Route::kToLeaves) pair_children(route, pairs);
    }
    choose_splits(pairs);
    return children;
  }

  // If `slot` is none and no other is free, the waiting node that gains least gives up its own.
  void give_slot(int node, int slot) {
    if (slot == kNoSlot && pool_.exhausted()) {
      const auto claim = [&](int id) {
        return nodes_[id].is_split() ? nodes_[id].gain : kInfinity;
      };
      const int weakest =
          *std::ranges::min_element(owners_, [&](int a, int b) { return claim(a) < claim(b); });
      pool_.give_back(nodes_[weakest].slot);
    }
    nodes_[node].slot = slot != kNoSlot ? slot : pool_.take();
    owners_[nodes_[node].slot] = node;
  }

  // Without the parent's histogram, both children's are built from their rows.
  void pair_children(const Route& route, std::vector<Siblings>& pairs) {
    Node& parent = nodes_[route.node - nodes_.data()];
    Waiting smaller{parent.left, route.place};
    Waiting larger{parent.left + 1, route.right};
    if (exchange_ ? lighter_side(parent, nodes_[parent.left]) == 1
                  : router_.count(larger.place) < router_.count(smaller.place)) {
      std::swap(smaller, larger);
    }
    const int inherited = std::exchange(parent.slot, kNoSlot);
    give_slot(larger.node, inherited);
    give_slot(smaller.node, kNoSlot);
    pairs.push_back(to_build(smaller));
    if (inherited != kNoSlot) {
      pairs.back().derived = search_of(larger.node);
    } else {
      pairs.push_back(to_build(larger));
    }
  }

  Search search_of(int node) const {
    return {node, pool_[nodes_[node].slot], sums_of(node), splittable(node),
            {},   limits_.monotony(node)};
  }

  Siblings to_build(Waiting leaf) const {
    const int tree = nodes_[leaf.node].tree;
    return {search_of(leaf.node),
            {},
            rule_of(tree),
            rows_.gradients(first_output_ + tree),
            tree,
            leaf.place,
            router_.count(leaf.place)};
  }

  void choose_splits(std::vector<Siblings>& pairs) {
    std::vector<Search*> searches;
    for (Siblings& pair : pairs) {
      searches.push_back(&pair.built);
      if (pair.derived.histogram != nullptr) searches.push_back(&pair.derived);
    }
    const bool draws = job_.sampling.samples_within_tree();
    if (draws || job_.constraints.limits_interactions()) {
      const auto count = std::ssize(searches);
      team_.run(count, count * table_.layout().used_bands * 400, [&](Index i, int) {
        const int id = searches[i]->node;
        ColumnMask& mask = searches[i]->mask;
        if (draws)
          mask = table_.mask(first_output_ + nodes_[id].tree, depths_[id], nodes_[id].path);
        limits_.narrow_mask(id, mask);
      });
    }
    if (exchange_) return choose_with_ranks(pairs, searches);
    finder_.find(pairs);
    for (const Search* search : searches) {
      apply(search->node, split_of(*search),
            [&](int target) { return finder_.left_of(*search, target); });
    }
  }

  // With its feature numbered as the job's.
  Split split_of(const Search& search) const {
    Split split = search.best;
    if (split.choice.feature != kLeaf) split.choice.feature = table_.feature(split.choice.feature);
    return split;
  }

  // Pages on disk are read once for the whole batch, and not for each leg.
  void choose_with_ranks(std::vector<Siblings>& pairs, std::vector<Search*> searches) {
    if (pairs.empty()) return;
    const OwnFeatures& own = exchange_->own();
    for (Search* search : searches) own.narrow(search->mask);
    std::vector<GradientSum*> built;
    built.reserve(pairs.size());
    for (const Siblings& pair : pairs) built.push_back(pair.built.histogram);
    if (table_.on_disk()) finder_.build(pairs);
    exchange_->sum(
        built, table_.layout().cells,
        [&](const HistogramExchange::Leg& leg) {
          if (!table_.on_disk()) finder_.build({&pairs[leg.first], leg.count});
        },
        [&](const HistogramExchange::Leg& leg) {
          finder_.search({&pairs[leg.first], leg.count}, own.first_band, own.end_band);
        });

    // Offers are in the frontier's order, where a left child comes before its sibling.
    for (size_t i = 0; depths_[searches[0]->node] > 0 && i < searches.size(); i += 2) {
      if (searches[i]->node > searches[i + 1]->node) std::swap(searches[i], searches[i + 1]);
    }
    Offers offers(std::ssize(searches), targets_);
    for (Index i = 0; i < std::ssize(searches); ++i) {
      offers.splits[i] = split_of(*searches[i]);
      for (int t = 0; t < targets_ && offers.splits[i].choice.feature != kLeaf; ++t) {
        offers.lefts[i * targets_ + t] = finder_.left_of(*searches[i], t);
      }
    }
    exchange_->agree(offers);
    for (Index i = 0; i < std::ssize(searches); ++i) {
      apply(searches[i]->node, offers.splits[i],
            [&](int target) { return offers.lefts[i * targets_ + target]; });
    }
  }

  template <class Left>
  void apply(int id, const Split& split, Left left_sums) {
    if (split.choice.feature == kLeaf) return pool_.give_back(nodes_[id].slot);
    const auto left = static_cast<int>(nodes_.size());
    nodes_[id].left = left;
    nodes_.resize(nodes_.size() + 2);
    depths_.insert(depths_.end(), 2, depths_[id] + 1);
    sums_.resize(nodes_.size() * targets_);
    values_.resize(sums_.size());
    rule_of(nodes_[id].tree)
        .apply(split, left_sums, id, nodes_.data(), sums_.data(), values_.data());
    limits_.hand_down(rule_of(nodes_[id].tree)[0], id, nodes_, values_);
    nodes_[left].slot = nodes_[left + 1].slot = kNoSlot;
  }

  // Prunes the grove, and appends the values that the rows in each of its nodes get.
  void settle_leaves(std::vector<double>& leaf_values) {
    if (!job_.settings.is_best_first()) {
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
  NodeLimits limits_;
  Router router_;
  SplitFinder finder_;
  GrowthPlan plan_;
  HistogramPool pool_;
  std::vector<int> owners_;                    // the node that last took each slot
  std::optional<HistogramExchange> exchange_;  // if there are other ranks
  int round_ = job_.first_round;
  std::vector<SplitRule> rules_;  // for each output

  // The grove that is growing.
  int first_output_ = 0;
  int trees_ = 0;
  int first_leaf_ = 0;  // the number of its first node among the round's
  Tree nodes_;
  std::vector<int> depths_;
  std::vector<GradientSum> sums_;  // [node][target]
  std::vector<double> values_;     // likewise
};

}  // namespace

std::unique_ptr<Grower> make_grower(const TrainingJob& job, Context& context) {
  return std::make_unique<CpuGrower>(job, context);
}

}  // namespace ell::cpu
