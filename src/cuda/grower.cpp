// Grows trees on the GPU. When the pages are resident and each level is one batch, the host need
// not look at a tree until the round is over. Otherwise it reads each new frontier.
//
// Rows that are not on the card are fetched for each level only while their node is too large for
// the hold. A row that has reached its leaf there has its next gradient, so it is added to the next
// tree's root at once, at this tree's scale. If the scale stays, that tree needs no pass for it.
#include "base/error.h"
#include "cuda/backend.h"
#include "cuda/feeder.h"
#include "cuda/graph.h"
#include "data/placement.h"

namespace ell::cuda {
namespace {

constexpr Index kHistogramBudget = Index{1} << 30;
constexpr Index kBytesWorthClearingAside = Index{64} << 20;
constexpr int kRoundsInFlight = 2;
constexpr Index kMostSectionTreesAGraph = 256;

Index most_nodes(const TreeSettings& settings) {
  return (Index{2} << lesser(settings.max_depth, 40)) - 1;
}

// A deeper tree's arrays are enlarged as it grows.
Index first_nodes(const TreeSettings& settings) {
  return lesser(most_nodes(settings), Index{4} * kWidestBatch);
}

Schedule schedule_for(const TreeSettings& settings, const HistogramLayout& layout,
                      const Feeder& feeder, const Budget& budget) {
  const Index room =
      budget.room(Side::kDevice) - first_nodes(settings) * static_cast<Index>(sizeof(Node));
  int widest = kWidestBatch;
  while (widest > 1 && 2 * widest * feeder.bytes_a_counted_node() > room / 8) widest /= 2;
  const auto slot_bytes = layout.cells * static_cast<Index>(sizeof(GradientSum));
  return {settings.max_depth, lesser(kHistogramBudget, room / 2) / slot_bytes, widest};
}

Tree read_nodes(const gpu::Stream& stream, const Node* first, Index count) {
  Tree nodes(count);
  stream.copy(nodes.data(), first, count * static_cast<Index>(sizeof(Node)));
  stream.wait();
  return nodes;
}

void drop_unused(Tree& nodes) {
  int count = 1;
  for (int i = 0; i < count; ++i) {
    if (nodes[i].is_split()) count = greater(count, nodes[i].left + 2);
  }
  nodes.resize(count);
}

class GpuGrower final : public Grower {
 public:
  GpuGrower(const TrainingJob& job, Context& context)
      : job_(job),
        context_(context),
        budget_(context.budget()),
        driver_claim_(budget_.claim(Side::kDevice, kDriverBytes)),
        layout_(job.features),
        feeder_(job, context),
        schedule_(schedule_for(job.settings, layout_, feeder_, budget_)),
        unattended_(feeder_.resident() && schedule_.one_batch_a_level()),
        histograms_(budget_, Place::kDevice, schedule_.slots() * layout_.cells),
        candidates_(budget_, Place::kDevice,
                    lesser(2 * schedule_.width(), schedule_.slots()) * layout_.used_bands),
        bands_(budget_, Place::kDevice, static_cast<Index>(layout_.bands.size())),
        header_(budget_, Place::kDevice, 1) {
    stream().copy(bands_.data(), layout_.bands.data(), bands_.bytes());
    stream().zero(header_.data(), header_.bytes());
    reserve_nodes(unattended_ ? most_nodes(job_.settings) : first_nodes(job.settings));
    feeder_.count_frontiers(schedule_.widest_frontier());
    for (int output = 0; output < job.loss.outputs; ++output) {
      sweep({kOffsets, kMargins}, output, [&](const Queue& queue, const PageState& state) {
        start_margins(queue, state, job.intercept[output]);
      });
    }
    if (!feeder_.off_the_card().empty()) open_hold();
    if (!unattended_) return;
    grown_.reserve(budget_, Place::kDevice, kRoundsInFlight * nodes_.size() * job.loss.outputs);
    if (static_cast<Index>(feeder_.all().size()) * job.loss.outputs <= kMostSectionTreesAGraph) {
      round_.emplace(stream(), [&] { enqueue_round(); });
    }
  }

  // An error may leave work queued on what is about to be freed.
  ~GpuGrower() override { gpu::drain(); }

  // The card goes on to the next round while the host takes this one's trees.
  std::vector<Tree> grow_round(bool more) override {
    if (!unattended_) return grow_attended(more);
    for (const Index end = finished_ + (more ? kRoundsInFlight : 1); started_ < end; ++started_) {
      if (round_) {
        round_->replay(stream());
      } else {
        enqueue_round();
      }
      round_ends_[started_ % kRoundsInFlight].follow(stream());
    }
    const Index place = finished_++ % kRoundsInFlight;
    std::vector<Tree> trees(job_.loss.outputs);
    for (int output = 0; output < job_.loss.outputs; ++output) {
      const Node* first = &grown_[(place * job_.loss.outputs + output) * nodes_.size()];
      trees[output] = read_nodes(round_ends_[place], first, nodes_.size());
      drop_unused(trees[output]);
    }
    return trees;
  }

  // Ends training, because it adds the tree that the next round would have.
  void read_margins(double* margins) override {
    if (one_output()) enqueue_leaves(0);
    feeder_.read_margins(margins);
  }

  Traffic traffic() override {
    Traffic traffic = feeder_.traffic();
    traffic.moved_bytes += static_cast<Index>(read_header().gathered_bytes);
    return traffic;
  }

 private:
  const gpu::Stream& stream() const { return feeder_.queue().stream; }

  // Its passes between trees are then one.
  bool one_output() const { return job_.loss.outputs == 1; }

  TreeState tree() const {
    return {header_.data(),    nodes_.data(), histograms_.data(),
            layout_.cells,     bands_.data(), static_cast<int>(layout_.used_bands),
            candidates_.data()};
  }

  void sweep(Pass pass, int output, const Feeder::Step& step) {
    feeder_.sweep(feeder_.all(), pass, output, step);
  }

  // What is left goes to the hold, but for a deep tree's nodes and the rounding of allocations.
  void open_hold() {
    const Index room = budget_.room(Side::kDevice);
    const Index growth = (most_nodes(job_.settings) - nodes_.size()) * 2 * Index{sizeof(Node)};
    const Index root = charge_for(Place::kDevice, layout_.cells * Index{sizeof(GradientSum)});
    feeder_.open_hold(room - lesser(growth, room / 8) - root - (Index{2} << 20));
    if (feeder_.has_labels()) next_root_.reserve(budget_, Place::kDevice, layout_.cells);
  }

  // Kernels can reach nodes that outgrow the card's budget in pinned memory, if slowly.
  void reserve_nodes(Index count) {
    if (count <= nodes_.size()) return;
    if (count > Index{1} << 29) {
      fail(Fault::kInput, "A tree has too many nodes: lower `max_depth`.");
    }
    count = lesser(greater(count, 2 * nodes_.size()), most_nodes(job_.settings));
    const bool fits =
        charge_for(Place::kDevice, count * Index{sizeof(Node)}) <= budget_.room(Side::kDevice);
    const Array<Node> larger(budget_,
                             fits || !gpu::reach().pinned ? Place::kDevice : Place::kPinned, count);
    if (nodes_.size() > 0) stream().copy(larger.data(), nodes_.data(), nodes_.bytes());
    stream().wait();
    nodes_ = larger;
  }

  void clear_slots(const gpu::Stream& by, int first, int count) {
    const Index bytes = count * layout_.cells * static_cast<Index>(sizeof(GradientSum));
    if (count > 0) by.zero(&histograms_[first * layout_.cells], bytes);
  }

  void enqueue_gradients() {
    if (one_output()) {
      return sweep({kLabelValues | kMargins | kPlaces, kMargins | kGradients}, 0,
                   [&](const Queue& queue, const PageState& state) {
                     advance(queue, state, tree(), job_.loss);
                   });
    }
    sweep({kLabelValues | kMargins | kEveryOutput, kGradients | kEveryOutput}, 0,
          [&](const Queue& queue, const PageState& state) {
            compute_gradients(queue, state, job_.loss);
          });
  }

  void enqueue_leaves(int output) {
    sweep({kMargins | kPlaces, kMargins}, output,
          [&](const Queue& queue, const PageState& state) { add_leaves(queue, state, tree()); });
  }

  void enqueue_round() {
    enqueue_gradients();
    for (int output = 0; output < job_.loss.outputs; ++output) {
      enqueue_tree(output);
      publish(feeder_.queue(), tree(), grown_.data(), kRoundsInFlight * job_.loss.outputs,
              static_cast<int>(nodes_.size()));
    }
  }

  std::vector<Tree> grow_attended(bool more) {
    wants_next_root_ = more && feeder_.has_labels();
    enqueue_gradients();
    std::vector<Tree> trees(job_.loss.outputs);
    for (int output = 0; output < job_.loss.outputs; ++output) {
      enqueue_tree(output);
      trees[output] = read_nodes(stream(), nodes_.data(), read_header().nodes);
    }
    return trees;
  }

  void enqueue_tree(int output) {
    if (!one_output()) {
      sweep({kGradients, 0}, output, [&](const Queue& queue, const PageState& state) {
        count_exponents(queue, state, tree());
      });
    }
    const bool aside = unattended_ && histograms_.bytes() >= kBytesWorthClearingAside;
    if (aside) {
      cleaner_.follow(stream());
      clear_slots(cleaner_, 1, schedule_.slots() - 1);
    }
    clear_slots(stream(), 0, unattended_ && !aside ? schedule_.slots() : 1);
    plant(feeder_.queue(), tree(), job_.settings, job_.loss.units());
    build_root(output);
    split_children(feeder_.queue(), tree(), kRootBatch, schedule_.max_depth());
    if (aside) stream().follow(cleaner_);
    if (feeder_.has_hold()) {
      grow_through_hold(schedule_.batch(0, 0, 1, 1), 0, output);
    } else {
      grow_below(schedule_.batch(0, 0, 1, 1), output);
    }
    if (!one_output()) enqueue_leaves(output);
  }

  void build_root(int output) {
    bool is_begun = false;
    if (feeder_.has_labels()) {
      const Quantiser scale = read_header().rule.quantiser();
      is_begun = next_scale_ && next_scale_->g_factor == scale.g_factor &&
                 next_scale_->h_factor == scale.h_factor;
      if (is_begun) stream().copy(histograms_.data(), next_root_.data(), next_root_.bytes());
      stream().zero(next_root_.data(), next_root_.bytes());
      next_scale_ = wants_next_root_ ? std::optional(scale) : std::nullopt;
    }
    if (is_begun) {
      feeder_.sweep(feeder_.off_the_card(), {}, output,
                    [](const Queue& queue, const PageState& state) {
                      put_in_node(queue, state, {0, 0});
                    });
    }
    feeder_.sweep(is_begun ? feeder_.on_the_card() : feeder_.all(), {kAllRows | kGradients, 0},
                  output, [&](const Queue& queue, const PageState& state) {
                    build_histograms(queue, state, tree(), kRootBatch);
                  });
  }

  void grow_below(const NodeBatch& top, int output) {
    schedule_.run(
        [&](const NodeBatch& batch) {
          if (!unattended_) return expand_attended(batch, output);
          expand(batch, {}, output, false);
          return 2 * batch.width;
        },
        top);
  }

  // `batch` is the one node `id`.
  void grow_through_hold(const NodeBatch& batch, int id, int output) {
    const NodeAt at{batch.depth, id};
    const Node node = read_nodes(stream(), &nodes_[id], 1).front();
    const int levels_left = node.is_split() ? schedule_.max_depth() - 1 - batch.depth : 0;
    // A level fetches less than half of a node's rows, and a load fetches them all.
    const bool load_pays = next_scale_ || levels_left >= 3;
    if (!load_pays || (batch.depth == 0 && levels_left == 0)) {
      next_scale_.reset();
      return grow_below(batch, output);
    }
    const std::vector<Sections> loads = feeder_.loads_of(at);
    if (loads.size() == 1 || levels_left == 0) {
      for (const Sections& load : loads) {
        feeder_.fill_hold(load, at, output, tree());
        grow_in_hold(batch, id, output);
      }
      return;
    }
    prepare_children(batch, read_header().nodes, 2);
    const bool kept = expand(batch, {&node, 1}, output, true);
    const int built = lighter_side(node, read_nodes(stream(), &nodes_[node.left], 1).front());
    for (const int side : {built, 1 - built}) {
      const NodeBatch child = schedule_.batch(batch.depth + 1, side, 1, batch.first_slot + 1);
      if (side == built && kept) {
        grow_in_hold(child, node.left + side, output);
      } else {
        grow_through_hold(child, node.left + side, output);
      }
    }
  }

  void grow_in_hold(const NodeBatch& batch, int id, int output) {
    feeder_.enter_hold({batch.depth, id});
    grow_below(batch, output);
    TreeState next = tree();
    next.histograms = next_root_.data();
    feeder_.empty_hold(output, tree(), next_scale_ ? std::optional(next) : std::nullopt);
  }

  bool expand(const NodeBatch& batch, Span<const Node> nodes, int output, bool keep) {
    const bool kept = feeder_.expand(batch, nodes, output, tree(), keep);
    if (!batch.last) split_children(feeder_.queue(), tree(), batch, schedule_.max_depth());
    return kept;
  }

  void prepare_children(const NodeBatch& batch, Index nodes, Index children) {
    reserve_nodes(lesser(nodes + 2 * children, most_nodes(job_.settings)));
    clear_slots(stream(), batch.first_slot, batch.width);
  }

  int expand_attended(const NodeBatch& batch, int output) {
    const TreeHeader header = read_header();
    const Tree nodes = read_nodes(
        stream(), &nodes_[header.frontiers[batch.depth].first + batch.offset], batch.width);
    int children = 0;
    for (const Node& node : nodes) children += node.is_split() ? 2 : 0;
    context_.poll();
    // The root is routed even if it is a leaf, because that puts the rows in it.
    if (children == 0 && batch.depth > 0) return 0;
    if (!batch.last) prepare_children(batch, header.nodes, children);
    expand(batch, nodes, output, false);
    return children;
  }

  TreeHeader read_header() const {
    TreeHeader header{};
    stream().copy(&header, header_.data(), sizeof header);
    stream().wait();
    return header;
  }

  const TrainingJob& job_;
  Context& context_;
  Budget budget_;
  std::shared_ptr<void> driver_claim_;
  HistogramLayout layout_;
  Feeder feeder_;
  Schedule schedule_;
  bool unattended_;
  Array<GradientSum> histograms_;
  Array<Split> candidates_;
  Array<Band> bands_;
  Array<TreeHeader> header_;
  Array<Node> nodes_;
  Array<GradientSum> next_root_;
  std::optional<Quantiser> next_scale_;  // of `next_root_`, if that has every row off the card
  bool wants_next_root_ = false;
  Array<Node> grown_;    // [round in flight][output][node]
  gpu::Stream cleaner_;  // clears large histograms while the root's is built
  std::array<gpu::Stream, kRoundsInFlight> round_ends_;
  Index started_ = 0;
  Index finished_ = 0;
  std::optional<Graph> round_;
};

}  // namespace

std::unique_ptr<Grower> make_grower(const TrainingJob& job, Context& context) {
  return std::make_unique<GpuGrower>(job, context);
}

}  // namespace ell::cuda
