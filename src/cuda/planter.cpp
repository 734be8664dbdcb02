#include "cuda/planter.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "tree/best_first.h"

namespace ell::cuda {
namespace {

constexpr Index kHistogramBudget = Index{1} << 30;
// A deeper tree's arrays are enlarged as it grows.
constexpr Index kFirstNodes = Index{4} * kWidestBatch;

// A slot's histograms, and the candidates of two children.
Index slot_bytes(const HistogramLayout& layout, int targets) {
  const auto sum_bytes = static_cast<Index>(targets * sizeof(GradientSum));
  return layout.cells * sum_bytes + 2 * layout.used_bands * (Index{sizeof(Split)} + sum_bytes);
}

Index node_bytes(const TrainingJob& job) {
  const int targets = targets_of(job);
  return Index{sizeof(Node)} + (targets > 1 ? targets * Index{sizeof(GradientSum) + 8} : 0) +
         (job.constraints.is_monotone() ? Index{sizeof(Bounds)} : 0) +
         job.constraints.words * Index{sizeof(SetBits)};
}

Schedule schedule_for(const TrainingJob& job, const HistogramLayout& layout, const Feeder& feeder,
                      Index room, Comm& comm) {
  int widest = kWidestBatch;
  while (widest > 1 && Index{2} * widest * feeder.bytes_a_counted_node() > room / 8) widest /= 2;
  const Index slots = lesser(kHistogramBudget, room / 2) / slot_bytes(layout, targets_of(job));
  return agreed_schedule(job.settings, feeder.trees(), slots, widest, comm);
}

}  // namespace

int trees_at_once(const TrainingJob& job, const Budget& budget) {
  if (job.vector_leaves || job.loss.outputs == 1) return 1;
  const Index room = lesser(kHistogramBudget, budget.room(Side::kDevice) / 4);
  const Index most =
      std::clamp<Index>(room / slot_bytes(HistogramLayout(job.features), 1) / 4, 1, kMostTrees);
  return static_cast<int>(divide_up(job.loss.outputs, divide_up(job.loss.outputs, most)));
}

Planter::Planter(const TrainingJob& job, Feeder& feeder, Context& context)
    : job_(job),
      feeder_(feeder),
      context_(context),
      budget_(context.budget()),
      targets_(targets_of(job)),
      most_nodes_(most_nodes(job.settings, feeder.trees())),
      tables_(job, job.pages.front().view().row_stride, budget_, stream()),
      columns_(job.sampling, static_cast<Index>(job.features.size())),
      schedule_(schedule_for(
          job, tables_.layout(), feeder,
          budget_.room(Side::kDevice) - lesser(most_nodes_, kFirstNodes) * node_bytes(job),
          context.comm())),
      unattended_(feeder.resident() && schedule_.has_few_batches() &&
                  !job_.settings.is_best_first() && feeder.trees() == job.loss.outputs &&
                  !host_masks_nodes() && !job.sampling.by_gradient),
      histograms_(budget_, Place::kDevice,
                  Index{schedule_.slots()} * targets_ * tables_.layout().cells),
      header_(budget_, Place::kDevice, 1),
      rules_(budget_, Place::kDevice, Index{feeder.trees()} * targets_),
      exponents_(budget_, Place::kDevice, rules_.size()),
      sums_(budget_, Place::kDevice, rules_.size()),
      frontiers_(job.settings.max_depth) {
  const Index children = greater(2 * lesser(schedule_.width(), schedule_.slots()), feeder.trees());
  candidates_.reserve(budget_, Place::kDevice, children * tables_.layout().used_bands);
  if (tree().searches_generally()) {
    candidate_sums_.reserve(budget_, Place::kDevice, candidates_.size() * targets_);
  }
  if (host_masks_nodes() || job.constraints.limits_interactions()) {
    tables_.reserve_node_masks(children);
  }
  stream().zero(header_.data(), header_.bytes());
  stream().zero(exponents_.data(), exponents_.bytes());
  reserve_nodes(unattended_ ? most_nodes_ : lesser(most_nodes_, kFirstNodes));
  feeder.count_frontiers(schedule_.widest_frontier());
  owned_from_ = depth_of_owned_nodes();
  if (owned_from_ < job.settings.max_depth) {
    constexpr int kNever = std::numeric_limits<int>::max();
    const std::vector<CarriedRows> none(tables_.view().groups, {kNever, kNever});
    carried_rows_.reserve(budget_, Place::kDevice, std::ssize(none));
    stream().copy(carried_rows_.data(), none.data(), carried_rows_.bytes());
  }
  if (job.is_sharded) relay_.emplace(job, tables_.layout(), stream(), context);
}

// A block can clear what it alone fills only if one pass fills it, and its bands lie side by side.
int Planter::depth_of_owned_nodes() const {
  constexpr Index kLeastGroups = 128;
  constexpr Index kMostRows = 65536;
  const FormatView& format = tables_.view();
  if (!unattended_ || targets_ > 1 || feeder_.all().size() > 1 || format.scatters() ||
      format.band_bytes != nullptr || format.round_mask != nullptr) {
    return kMostDepth;
  }
  int depth = 0;
  while (job_.rows >> depth > kMostRows ||
         Index{feeder_.trees()} * greater(format.groups, 1) << depth < kLeastGroups) {
    ++depth;
  }
  return depth;
}

// Some is left for a deep tree's nodes, for the rounding of allocations, and for the page tables of
// staging buffers.
void Planter::use_spare_room() {
  const Index room = budget_.room(Side::kDevice);
  const Index growth = (most_nodes_ - nodes_.size()) * 2 * node_bytes(job_);
  const Index spare = room - lesser(growth, room / 8) - (Index{9} << 18);
  if (job_.format.is_sparse()) return;
  if (tables_.view().round_mask != nullptr && tables_.view().wide_features == 0 &&
      feeder_.open_narrow(columns_.columns_a_tree(), spare)) {
    return tables_.use_bytes({}, feeder_.narrow_stride());
  }
  const Index cells = tables_.layout().cells;
  // The hold orders the nodes by this rank's rows, which other ranks could not follow.
  if (job_.loss.outputs == 1 && !job_.settings.is_best_first() && !job_.sampling.samples_rows() &&
      !relay_) {
    feeder_.open_hold(spare - charge_for(Place::kDevice, cells * Index{sizeof(GradientSum)}));
  }
  if (feeder_.has_labels()) next_root_.reserve(budget_, Place::kDevice, cells);
  if (!feeder_.has_hold()) feeder_.open_column_cache(spare);
}

TreeState Planter::tree(int output) const {
  return {header_.data(),
          nodes_.data(),
          feeder_.trees_from(output),
          targets_,
          rules_.data(),
          exponents_.data(),
          sums_.data(),
          values_.data(),
          histograms_.data(),
          tables_.layout().cells,
          tables_.view(),
          candidates_.data(),
          candidate_sums_.data(),
          tables_.directions(),
          bounds_.data(),
          {tables_.memberships(), job_.constraints.words},
          open_sets_.data(),
          carried_rows_.data(),
          owned_from_};
}

// Kernels can reach nodes that outgrow the card's budget in pinned memory, if slowly.
template <class T>
void Planter::enlarge(Array<T>& array, Index size) {
  const Index bytes = charge_for(Place::kDevice, size * Index{sizeof(T)});
  const bool fits = bytes + (Index{1} << 18) <= budget_.room(Side::kDevice);
  const Array<T> larger(budget_, fits || !gpu::reach().pinned ? Place::kDevice : Place::kPinned,
                        size);
  if (array.size() > 0) stream().copy(larger.data(), array.data(), array.bytes());
  stream().wait();
  array = larger;
}

void Planter::reserve_nodes(Index count) {
  if (count <= nodes_.size()) return;
  if (count > Index{1} << 29) fail(Fault::kInput, "A tree has too many nodes: lower `max_depth`.");
  count = lesser(greater(count, 2 * nodes_.size()), most_nodes_);
  enlarge(nodes_, count);
  if (job_.constraints.is_monotone()) enlarge(bounds_, count);
  if (job_.constraints.limits_interactions()) enlarge(open_sets_, count * job_.constraints.words);
  if (targets_ == 1) return;
  enlarge(sums_, count * targets_);
  enlarge(values_, count * targets_);
}

void Planter::clear_slots(int first, int count) const {
  const Index bytes = histograms_.bytes() / schedule_.slots();
  stream().zero(tree().histogram(first), count * bytes);
}

void Planter::start_round(int round, bool more) {
  wants_next_root_ = more && feeder_.has_labels();
  if (relay_) relay_->start_round(round);
  if (tables_.view().round_mask == nullptr) return;
  columns_.start_round(round);
  tables_.set_round_mask(columns_.mask());
  if (feeder_.narrow_stride() == 0) return;
  const std::vector<int> bytes = tables_.bytes_of(columns_.columns());
  tables_.use_bytes(bytes, feeder_.narrow_stride());
  feeder_.choose_narrow(bytes);
}

bool Planter::grow(int output) {
  if (relay_ && !relay_->sum_exponents(tree(output))) return false;
  output_ = output;
  const int roots = tree(output).trees;
  if (output == 0) feeder_.fill_narrow();
  clear_slots(0, unattended_ ? schedule_.slots_above(owned_from_) : roots);
  used_slots_ = roots;
  plant(feeder_.queue(), tree(output), job_.settings, job_.loss.units());
  build_roots();
  known_.assign(roots, Node{});
  if (!unattended_) reserve_nodes(lesser(Index{3} * roots, most_nodes_));
  split_children(root_batch(roots), {0, roots});
  if (feeder_.has_hold()) {
    grow_through_hold(schedule_.batch(0, 0, 1, 1));
  } else {
    schedule_.run_from([&](const NodeBatch& batch) { return expand(batch); }, roots);
  }
  if (!unattended_) finish_attended();
  return true;
}

void Planter::build_roots() {
  const TreeState roots = tree(output_);
  const NodeBatch batch = root_batch(roots.trees);
  if (roots.needs_root_sums()) {
    feeder_.sweep(
        feeder_.all(), {kGradients, 0}, output_,
        [&](const Queue& queue, const PageState& state) { sum_gradients(queue, state, roots); });
    if (relay_) relay_->sum_roots(roots);
    make_roots(feeder_.queue(), roots);
  }
  if (job_.sampling.samples_rows()) {
    feeder_.expand(batch, {}, output_, roots, false);
    return;
  }
  feeder_.sweep(begin_root_ahead() ? feeder_.on_the_card() : feeder_.growing(),
                {kAllRows | kGradients, 0}, output_,
                [&](const Queue& queue, const PageState& state) {
                  build_histograms(queue, state, roots, batch);
                });
}

Span<const Node> Planter::nodes_of(const NodeBatch& batch) const {
  return {&known_[frontiers_[batch.depth].first + batch.offset], batch.width};
}

// Returns the size of the new frontier, or a bound on it.
int Planter::expand(const NodeBatch& batch) {
  if (!unattended_) {
    expand_attended(batch, false);
    return batch.last ? 0 : frontiers_[batch.depth + 1].count;
  }
  if (!batch.last && batch.depth < owned_from_) {
    if (batch.first_slot < used_slots_) clear_slots(batch.first_slot, batch.width);
    used_slots_ = greater(used_slots_, batch.first_slot + batch.width);
  }
  feeder_.expand(batch, {}, output_, tree(output_), false);
  if (!batch.last) split_children(batch, {});
  return 2 * batch.width;
}

// Returns whether the built children's rows are in the hold.
bool Planter::expand_attended(const NodeBatch& batch, bool keep) {
  context_.poll();
  NodeRange children{0, 0};
  std::vector<int> features;
  for (const Node& node : nodes_of(batch)) {
    if (!node.is_split()) continue;
    if (children.count == 0) children.first = node.left;
    children.count += 2;
    features.push_back(node.feature);
  }
  if (!batch.last) frontiers_[batch.depth + 1] = children;
  // A root is routed even if it is a leaf, because that puts the rows in it.
  if (children.count == 0 && batch.depth > 0) return false;
  if (!batch.last) {
    const Index nodes = static_cast<Index>(known_.size()) + Index{2} * children.count;
    reserve_nodes(lesser(nodes, most_nodes_));
    clear_slots(batch.first_slot, batch.width);
  }
  std::sort(features.begin(), features.end());
  features.erase(std::unique(features.begin(), features.end()), features.end());
  const std::vector<int> bytes =
      job_.format.is_sparse() ? std::vector<int>() : tables_.bytes_of(features);
  const bool kept = feeder_.expand(batch, bytes, output_, tree(output_), keep);
  if (!batch.last && children.count > 0) split_children(batch, children);
  return kept;
}

void Planter::split_children(const NodeBatch& batch, NodeRange children) {
  const Queue& queue = feeder_.queue();
  const TreeState state = tree(output_);
  const std::vector<int> live = relay_ ? live_parents(batch) : std::vector<int>();
  if (relay_) relay_->sum_histograms(state, batch, live);
  const bool draws = host_masks_nodes();
  if (draws) send_node_masks(batch);
  if (job_.constraints.limits_interactions()) mask_interactions(queue, state, batch, draws);
  if (state.searches_generally()) {
    if (job_.format.is_sparse()) complete_histograms(queue, state, batch);
    search_generally(queue, state, batch);
  } else {
    search_children(queue, state, batch, schedule_.max_depth());
  }
  if (relay_) relay_->agree(state, batch, live);
  choose_splits(queue, state, batch,
                job_.settings.is_best_first() ? Choosing::kPropose : Choosing::kAll);
  if (unattended_) return;

  frontiers_[batch.depth + 1] = children;
  stream().copy(&known_[children.first], &nodes_[children.first],
                children.count * Index{sizeof(Node)});
  stream().wait();
  if (job_.settings.is_best_first()) {
    drop_late(children);
    choose_splits(queue, state, batch, Choosing::kProposed);
  }
  // The card numbers the new nodes in the same way.
  Node unread{};
  unread.feature = kLeaf;
  for (int id = children.first; id < children.first + children.count; ++id) {
    if (!known_[id].is_split()) continue;
    known_[id].left = static_cast<int>(known_.size());
    known_.resize(known_.size() + 2, unread);
  }
}

void Planter::send_node_masks(const NodeBatch& batch) {
  const Index bands = tables_.layout().used_bands;
  ColumnMask masks(TreeState::children_of(batch) * bands);
  const auto put = [&](int number, int tree, Key path) {
    ColumnMask mask = columns_.mask(output_ + tree, batch.depth + 1, path);
    if (relay_) relay_->own().narrow(mask);
    std::copy(mask.begin(), mask.end(), &masks[number * bands]);
  };
  for (int k = 0; k < batch.width; ++k) {
    if (batch.depth == kAboveRoots) {
      put(k, k, 0);
    } else if (const Node& parent = nodes_of(batch)[k]; parent.is_split()) {
      for (const int side : {0, 1}) put(2 * k + side, parent.tree, derive(parent.path, side));
    }
  }
  tables_.set_node_masks(masks);
}

// The places in the batch that have a histogram to build.
std::vector<int> Planter::live_parents(const NodeBatch& batch) const {
  std::vector<int> live;
  for (int k = 0; k < batch.width; ++k) {
    if (batch.depth == kAboveRoots || nodes_of(batch)[k].is_split()) live.push_back(k);
  }
  return live;
}

void Planter::drop_late(NodeRange children) {
  std::vector<int> found(children.count);
  std::ranges::iota(found, children.first);
  if (!drop_late_splits(known_, tree(output_).trees, job_.settings.max_leaves, found)) return;
  stream().copy(&nodes_[children.first], &known_[children.first],
                children.count * Index{sizeof(Node)});
}

// Rows below a split that is pruned stay where they are, and their nodes take its value.
void Planter::finish_attended() {
  const auto count = static_cast<Index>(known_.size());
  leaf_vectors_.resize(targets_ > 1 ? count * targets_ : 0);
  const auto vector_bytes = static_cast<Index>(leaf_vectors_.size() * sizeof(double));
  stream().copy(known_.data(), nodes_.data(), count * Index{sizeof(Node)});
  if (targets_ > 1) stream().copy(leaf_vectors_.data(), values_.data(), vector_bytes);
  stream().wait();
  if (!job_.settings.is_best_first()) return;
  const std::vector<int> heirs = prune(known_, tree(output_).trees, job_.settings.max_leaves);
  for (Index id = 0; id < count; ++id) {
    known_[id].value = known_[heirs[id]].value;
    if (targets_ == 1 || heirs[id] == id) continue;
    std::copy_n(&leaf_vectors_[Index{heirs[id]} * targets_], targets_,
                &leaf_vectors_[id * targets_]);
  }
  stream().copy(nodes_.data(), known_.data(), count * Index{sizeof(Node)});
  if (targets_ > 1) stream().copy(values_.data(), leaf_vectors_.data(), vector_bytes);
}

Index Planter::gathered_bytes() const {
  unsigned long long bytes = 0;
  stream().copy(&bytes, &header_[0].gathered_bytes, sizeof bytes);
  stream().wait();
  return static_cast<Index>(bytes);
}

}  // namespace ell::cuda
