// The training loop.
#pragma once

#include <vector>

#include "data/binned_data.h"
#include "loss/loss.h"
#include "model/forest.h"
#include "tree/grower.h"

namespace ell {

constexpr int kAnyDepth = 0;

struct TrainingSettings {
  FamilyChoice family;
  int rounds;
  TreeSettings tree;  // `max_depth` may be kAnyDepth, if the leaves are limited
  SamplingSettings sampling;
  bool vector_leaves;
  bool keep_margins;
  Constraints constraints;
};

struct Trained {
  std::vector<double> intercept;
  Forest forest;
  bool too_light;  // no root could have had two children of `min_child_weight`
  std::vector<double> margins;
  Traffic traffic;
  PlacedBytes page_bytes;
};

Trained train(const BinnedData& data, const TrainingSettings& settings, Context& context);

}  // namespace ell
