// The order in which a depth-wise tree's nodes are expanded.
//
// A frontier is the children of one batch, with their splits chosen. Expanding a batch of it routes
// its rows, builds each smaller child's histogram in a new slot, turns the parent's into the larger
// child's by subtraction, and chooses the children's splits. A frontier wider than the histogram
// budget allows is taken in several batches, depth first. The tree is the same either way.
#pragma once

#include "base/portable.h"

namespace ell {

struct NodeRange {
  int first;
  int count;
};

struct NodeBatch {
  int depth;
  int offset;      // into the frontier
  int width;       // at most this many nodes
  int first_slot;  // the smaller child of the batch's node k gets this slot plus k
  bool last;       // the children are leaves, and need no histograms
};

class Schedule {
 public:
  // The widest batches, up to `widest`, whose histograms fit in `slot_budget` slots.
  Schedule(int max_depth, Index slot_budget, int widest, int roots = 1)
      : max_depth_(max_depth), width_(widest), roots_(roots) {
    while (width_ > 1 && slots() > slot_budget) width_ /= 2;
  }

  // For best-first growth, which has few of a full tree's nodes. Each batch takes a share of the
  // slots that are left, and leaves one for each level below it.
  static Schedule for_leaves(int max_depth, Index leaves, Index slot_budget, int widest,
                             int roots = 1) {
    Schedule schedule(max_depth, kNoBudget, widest, roots);
    const Index useful = lesser<Index>(schedule.slots(), 12 * leaves + max_depth + roots);
    if (schedule.slots() > lesser(useful, slot_budget)) {
      schedule.shared_slots_ =
          static_cast<int>(greater<Index>(lesser(useful, slot_budget), max_depth + roots));
    }
    return schedule;
  }

  int max_depth() const { return max_depth_; }
  int width() const { return width_; }

  int slots() const { return shared_slots_ > 0 ? shared_slots_ : slots_above(max_depth_); }

  // Those of the roots, and of the batches above a depth.
  int slots_above(int end) const {
    int total = roots_;
    for (int depth = 0, nodes = lesser(roots_, width_); depth < lesser(end, max_depth_ - 1);
         ++depth) {
      total += nodes;
      nodes = lesser(2 * nodes, width_);
    }
    return total;
  }

  // Whether it is cheap to expand every batch that a full tree would have.
  bool has_few_batches() const { return shared_slots_ == 0 && full_frontier() <= 8 * width_; }

  // A power of two.
  int widest_frontier() const {
    int nodes = 1;
    while (nodes < greater<Index>(lesser<Index>(2 * width_, full_frontier()), roots_)) nodes *= 2;
    return nodes;
  }

  NodeBatch batch(int depth, int offset, int width, int first_slot) const {
    return {depth, offset, width, first_slot, depth + 1 == max_depth_};
  }

  // Expands the roots, of which there are no more than were planned for, and all that is below.
  // `expand(batch)` returns the size of the new frontier, or a bound on it.
  template <class Expand>
  void run_from(Expand expand, int roots) const {
    run(expand, 0, roots, roots);
  }

  // The same from one batch.
  template <class Expand>
  void run(Expand expand, const NodeBatch& top) const {
    const int frontier = expand(top);
    if (!top.last) run(expand, top.depth + 1, frontier, top.first_slot + top.width);
  }

 private:
  static constexpr Index kNoBudget = Index{1} << 40;

  template <class Expand>
  void run(Expand expand, int depth, int frontier, int first_slot) const {
    const int spare = shared_slots_ - first_slot - (max_depth_ - depth);
    const int step = depth + 1 == max_depth_ ? frontier
                     : shared_slots_ > 0     ? lesser(greater(spare / 3, 1), width_)
                                             : width_;
    for (int offset = 0; offset < frontier; offset += step) {
      run(expand, batch(depth, offset, lesser(step, frontier - offset), first_slot));
    }
  }

  Index full_frontier() const { return Index{roots_} << lesser(max_depth_ - 1, 30); }

  int max_depth_;
  int width_;
  int roots_;
  int shared_slots_ = 0;
};

}  // namespace ell
