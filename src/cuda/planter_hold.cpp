// The planter's use of the hold: which nodes are grown there, and the next tree's root.
#include "cuda/planter.h"

namespace ell::cuda {

// Returns whether the last tree has left the root's histogram of the rows off the card.
bool Planter::begin_root_ahead() {
  if (!feeder_.has_labels()) return false;
  SplitRule rule{};
  stream().copy(&rule, rules_.data(), sizeof rule);
  stream().wait();
  const Quantiser scale = rule.quantiser();
  const bool is_begun = next_scale_ && next_scale_->g_factor == scale.g_factor &&
                        next_scale_->h_factor == scale.h_factor;
  if (is_begun) {
    stream().copy(histograms_.data(), next_root_.data(), next_root_.bytes());
    feeder_.sweep(feeder_.off_the_card(), {}, 0, [](const Queue& queue, const PageState& state) {
      put_in_node(queue, state, {0, 0});
    });
  }
  stream().zero(next_root_.data(), next_root_.bytes());
  next_scale_ = wants_next_root_ ? std::optional(scale) : std::nullopt;
  return is_begun;
}

// `batch` is one node.
void Planter::grow_through_hold(const NodeBatch& batch) {
  const NodeAt at{batch.depth, frontiers_[batch.depth].first + batch.offset};
  const Node node = known_[at.id];
  const int levels_left = node.is_split() ? schedule_.max_depth() - 1 - batch.depth : 0;
  // A level fetches less than half of a node's rows, and a load fetches them all.
  const bool load_pays = next_scale_ || levels_left >= 3;
  if (!load_pays || (batch.depth == 0 && levels_left == 0)) {
    next_scale_.reset();
    return schedule_.run([&](const NodeBatch& next) { return expand(next); }, batch);
  }
  const std::vector<Sections> loads = feeder_.loads_of(at);
  if (loads.size() == 1 || levels_left == 0) {
    for (const Sections& load : loads) {
      feeder_.fill_hold(load, at, tree());
      grow_in_hold(batch);
    }
    return;
  }
  const bool kept = expand_attended(batch, true);
  const int built = lighter_side(node, known_[node.left]);
  for (const int side : {built, 1 - built}) {
    const NodeBatch child = schedule_.batch(batch.depth + 1, side, 1, batch.first_slot + 1);
    if (side == built && kept) {
      grow_in_hold(child);
    } else {
      grow_through_hold(child);
    }
  }
}

void Planter::grow_in_hold(const NodeBatch& batch) {
  feeder_.enter_hold({batch.depth, frontiers_[batch.depth].first + batch.offset});
  schedule_.run([&](const NodeBatch& next) { return expand(next); }, batch);
  TreeState next = tree();
  next.histograms = next_root_.data();
  next.format.cell_mask = nullptr;  // the next round draws other columns
  feeder_.empty_hold(tree(), next_scale_ ? std::optional(next) : std::nullopt);
}

}  // namespace ell::cuda
