// Training, a round at a time.
//
// A grower usually keeps the rows' margins and finds their gradients itself. Where it cannot, the
// trainer steers it: it keeps the margins, hands over gradients, and finishes each new tree's
// leaves.
//
// With several ranks, each has a trainer of its own rows, and all make the same calls.
#pragma once

#include <optional>

#include "boost/baseline.h"
#include "memory/array.h"
#include "score/scorer.h"
#include "tree/grower.h"

namespace ell {

struct TrainingSettings {
  FamilyChoice family;
  TreeSettings tree;  // `max_depth` may be kAnyDepth, if the leaves are limited
  SamplingSettings sampling;
  bool vector_leaves;
  Constraints constraints;
  bool rate_varies;    // if so, the tree's own learning rate is not used
  double dropout;      // each earlier round's chance of being left out of a round's margins
  int parallel_trees;  // that a round grows from the same gradients, and averages
  bool caller_finds_gradients;
  JointLoss joint;
};

// Rows whose margins are kept beside training. Their cuts must be those of the training data.
struct WatchedRows {
  const BinnedData* data;  // null for the training data
  Span<const int> picked;
  Span<const int> groups;
  std::string where;  // begins any complaint about them
};

struct TrainingPlan {
  TrainingSettings settings;
  Span<const int> held_out;  // not zero for each row that is not trained on; or null
  Span<const int> groups;
  std::vector<WatchedRows> watched;
  std::vector<MetricSettings> metrics;
  Forest forest;                  // to go on from
  std::vector<double> intercept;  // that forest's; empty for a new one
};

class Trainer {
 public:
  static constexpr int kTrainingRows = -1;

  // The plan's spans are not kept. Its data must outlive the trainer.
  Trainer(const BinnedData& data, TrainingPlan plan, Context& context);
  ~Trainer();

  // If `more` will be asked for, the next round may be started.
  void grow_round(double learning_rate, bool more);

  // Makes room for more rounds like the last. Moving a large forest would hold up a GPU.
  void expect_rounds(Index rounds);

  // The same in two steps, for gradients that the caller finds from the training rows' margins.
  // They are [output][row], and not yet weighted. `weights` may be null.
  void begin_round();
  void end_round(double learning_rate, const double* gradients, const double* hessians,
                 const double* weights);

  // [set][metric]
  std::vector<double> measure();

  // Of a watched set, or of the training rows. Those end training, unless the trainer steers.
  Index rows_of(int set) const {
    return set == kTrainingRows ? rows() : scores_of(set).labels().rows;
  }
  void read_margins(int set, double* margins);

  // Of a Cox model, after its first so many rounds.
  Baseline baseline_after(int rounds);

  Index rows() const { return data_.totals.rows; }
  int outputs() const { return loss_.outputs; }
  const std::vector<double>& intercept() const { return intercept_; }
  const Forest& forest() const { return forest_; }
  bool too_light() const { return too_light_; }
  Traffic traffic() const { return grower_->traffic(); }
  Index sent_bytes() const { return sent_bytes_; }  // to other ranks, while growing trees
  PlacedBytes page_bytes() const { return placed_bytes(job_->pages); }

 private:
  struct Watched {
    std::unique_ptr<Scores> scores;
    std::vector<std::unique_ptr<Metric>> metrics;
  };

  Scores& scores_of(int set) const {
    return set == kTrainingRows ? *steering_ : *watched_.at(set).scores;
  }
  int trees_a_round() const { return settings_.parallel_trees * outputs() / forest_.leaf_size; }
  std::vector<int> trees_from(int first) const;
  void watch(const WatchedRows& rows, const BinnedData& whole,
             const std::vector<MetricSettings>& metrics);
  void sum_again(Scores& scores, const std::vector<int>& trees) const;
  void grow_trees(bool more);
  void steer(double learning_rate, const Gradient* gradients);
  void scale(int tree, double factor);
  void require_finite(int first_tree) const;
  void finish_round(int first_tree);

  Context& context_;
  TrainingSettings settings_;
  std::optional<BinnedData> remainder_;  // if rows are held out
  const BinnedData& data_;
  Loss loss_;
  std::vector<double> intercept_;
  Forest forest_;
  int round_ = 0;
  Index sent_bytes_ = 0;
  bool too_light_ = true;     // no root could have had two children of `min_child_weight`
  std::vector<int> dropped_;  // trees, in this round
  std::optional<TrainingJob> job_;
  std::unique_ptr<Scorer> scorer_;
  std::vector<Watched> watched_;
  std::unique_ptr<Scores> steering_;
  bool is_rewound_ = false;  // `steering_` lacks the latest trees
  std::unique_ptr<Objective> objective_;
  Array<char> exchange_;  // the margins or the gradients, if the caller finds those
  std::unique_ptr<Grower> grower_;
};

}  // namespace ell
