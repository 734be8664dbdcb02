// What limits and penalises a tree.
#pragma once

#include "base/maths.h"

namespace ell {

constexpr int kMostDepth = 1024;
constexpr int kAnyDepth = 0;  // until the trainer has bounded it
constexpr int kAnyLeaves = 0;

// All on the scale of the loss, as the user gave them.
struct TreeSettings {
  double learning_rate;
  int max_depth;
  double lambda;
  double alpha;
  double min_gain;
  double min_child_weight;
  double level_smoothing;
  double level_penalty;
  int max_leaves = kAnyLeaves;
  double max_step = kInfinity;  // of a leaf, before the learning rate; splits ignore it

  bool is_best_first() const { return max_leaves != kAnyLeaves; }
};

}  // namespace ell
