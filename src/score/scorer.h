// What training computes beside the trees, over whole columns of rows and on the device that
// trains: margins, metrics, and the gradients that a grower cannot find by itself.
#pragma once

#include <memory>

#include "data/binned_data.h"
#include "loss/loss.h"
#include "model/forest.h"
#include "score/joint.h"
#include "score/metric.h"

namespace ell {

struct RowSet {
  const BinnedData& data;
  std::vector<Page> pages;  // as the device should see them
  Span<const int> picked;   // not zero for each row that belongs; empty if all do
  Span<const int> groups;   // of all the rows, from 0; or null
};

// The margins of a set of rows.
class Scores {
 public:
  virtual ~Scores() = default;

  virtual const LabelColumns& labels() const = 0;
  virtual const double* margins() const = 0;  // [output][row]

  virtual void restart(const std::vector<double>& intercept) = 0;
  virtual void add(const Forest& forest, const std::vector<int>& trees) = 0;

  // Writes each row's node, counted within the tree.
  virtual void find_leaves(const Forest& forest, int tree, int* leaves) = 0;
};

// The gradients of the training rows' scores.
class Objective {
 public:
  virtual ~Objective() = default;

  // [output][row], weighted and in the loss's units. They are ready when this returns.
  virtual const Gradient* gradients(int round) = 0;

  // May change the values of a new tree, which the learning rate has yet to scale.
  virtual void refit(Forest& /*forest*/, int /*tree*/, double /*max_step*/) {}
};

// All that it makes takes its memory at once, and must not outlive it.
class Scorer {
 public:
  virtual ~Scorer() = default;

  virtual std::unique_ptr<Scores> make_scores(const RowSet& rows, int outputs) = 0;
  virtual std::unique_ptr<Objective> make_objective(const Loss& loss, JointLoss joint,
                                                    Scores& scores) = 0;
  virtual std::unique_ptr<Metric> make_metric(const MetricSettings& settings, const Loss& loss,
                                              const LabelColumns& labels) = 0;

  // Between any two places, once all earlier work is over.
  virtual void copy(void* to, const void* from, Index bytes) = 0;
  virtual void wait() = 0;
};

}  // namespace ell
