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
  Schedule(int max_depth, Index slot_budget, int widest) : max_depth_(max_depth), width_(widest) {
    while (width_ > 1 && slots() > slot_budget) width_ /= 2;
  }

  int max_depth() const { return max_depth_; }
  int width() const { return width_; }

  int slots() const {
    int total = 1;
    for (int depth = 0, nodes = 1; depth + 1 < max_depth_; ++depth) {
      total += nodes;
      nodes = lesser(2 * nodes, width_);
    }
    return total;
  }

  // The last frontier needs no slots, so it may be twice as wide as a batch.
  bool one_batch_a_level() const { return max_depth_ <= 30 && 1 << (max_depth_ - 1) <= 2 * width_; }

  // A power of two.
  int widest_frontier() const { return lesser(2 * width_, 1 << lesser(max_depth_ - 1, 30)); }

  NodeBatch batch(int depth, int offset, int width, int first_slot) const {
    return {depth, offset, width, first_slot, depth + 1 == max_depth_};
  }

  // Expands a batch, by default the root, and all that is below it. `expand(batch)` returns the
  // size of the new frontier, or a bound on it.
  template <class Expand>
  void run(Expand expand) const {
    run(expand, batch(0, 0, 1, 1));
  }

  template <class Expand>
  void run(Expand expand, const NodeBatch& top) const {
    const int frontier = expand(top);
    if (top.last) return;
    const int step = top.depth + 2 == max_depth_ ? frontier : width_;
    for (int offset = 0; offset < frontier; offset += step) {
      run(expand, batch(top.depth + 1, offset, lesser(step, frontier - offset),
                        top.first_slot + top.width));
    }
  }

 private:
  int max_depth_;
  int width_;
};

}  // namespace ell
