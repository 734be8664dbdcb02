#include "boost/trainer.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "boost/backend.h"
#include "comm/comm.h"
#include "cpu/runner.h"
#include "data/held_out.h"
#include "data/placement.h"
#include "loss/intercept.h"
#include "memory/gpu.h"
#include "model/monotone_leaves.h"
#include "score/objective_need.h"

namespace ell {
namespace {

// No tree is deeper than it has splits.
TreeSettings with_bounded_depth(TreeSettings tree) {
  if (tree.is_best_first()) {
    if (tree.max_depth == kAnyDepth) tree.max_depth = kMostDepth;
    tree.max_depth = lesser(tree.max_depth, tree.max_leaves - 1);
  }
  if (tree.max_depth < 1 || tree.max_depth > kMostDepth) {
    fail(Fault::kInput, "`max_depth` must be from 1 to ", kMostDepth, ".");
  }
  return tree;
}

bool all_finite(const std::vector<double>& values, size_t first = 0) {
  return std::all_of(values.data() + first, values.data() + values.size(),
                     [](double x) { return std::isfinite(x); });
}

[[noreturn]] void fail_diverged(int round) {
  fail(Fault::kInput, "Training diverged in round ", round + 1, ": lower `learning_rate`.");
}

// A walk reads pages from the host or from its own card, and from no other. Only the CPU's reads
// them by column.
std::vector<Page> pages_to_walk(const BinnedData& data, Context& context) {
  std::vector<Page> pages = data.pages;
  if (data.device == kNoDevice || data.device == context.device()) return pages;
  gpu::select(data.device);
  for (Page& page : pages) page = on_host(page, context.budget(), {true, !context.on_gpu(), true});
  if (context.on_gpu()) gpu::select(context.device());
  return pages;
}

}  // namespace

Trainer::Trainer(const BinnedData& data, TrainingPlan plan, Context& context)
    : context_(context),
      settings_(std::move(plan.settings)),
      remainder_(plan.held_out.data() == nullptr
                     ? std::nullopt
                     : std::optional(without_rows(data, plan.held_out, context))),
      data_(remainder_ ? *remainder_ : data),
      loss_(make_loss(settings_.family, data_, context.comm())),
      intercept_(std::move(plan.intercept)),
      forest_(std::move(plan.forest)) {
  TreeSettings tree = with_bounded_depth(settings_.tree);
  note_working_space(
      context.budget(),
      data.pages.front().shape.histogram_cells * (settings_.vector_leaves ? outputs() : 1),
      tree.max_depth);
  if (intercept_.empty()) {
    intercept_ = fit_intercept(loss_, data_, context);
    forest_.leaf_size = settings_.vector_leaves ? outputs() : 1;
  }
  if (!all_finite(intercept_)) {
    fail(Fault::kInput, "The weighted sum of the outcome is too large for a double.");
  }
  if (static_cast<int>(intercept_.size()) != outputs()) {
    fail(Fault::kInput, "The model has ", intercept_.size(), " outputs, but the data ", outputs(),
         ".");
  }
  forest_.validate(std::ssize(data.features), outputs());
  round_ = forest_.trees() / trees_a_round();

  const bool steers = !suits_grower(loss_) || settings_.rate_varies || settings_.dropout > 0 ||
                      settings_.parallel_trees > 1;
  if (steers) tree.learning_rate = 1;
  settings_.sampling.first_row = context.comm().before(rows());
  job_.emplace(TrainingJob{data_.features, pages_for(data_, outputs(), context), rows(), loss_,
                           intercept_, tree, data_.format, settings_.sampling,
                           settings_.vector_leaves, settings_.constraints, steers,
                           round_ * settings_.parallel_trees, context.comm().size() > 1});

  // The grower comes last, because it takes whatever room is left.
  if (steers || round_ > 0 || !plan.watched.empty()) scorer_ = make_scorer(context);
  for (const WatchedRows& rows : plan.watched) watch(rows, data, plan.metrics);
  if (steers || round_ > 0) {
    steering_ = scorer_->make_scores({data_, job_->pages, {}, plan.groups}, outputs());
    sum_again(*steering_, trees_from(0));
  }
  if (steers && !settings_.caller_finds_gradients)
    objective_ = scorer_->make_objective(loss_, settings_.joint, *steering_);
  if (settings_.caller_finds_gradients) {
    const Index bytes = rows() * outputs() * Index{sizeof(double)};
    exchange_.reserve(context.budget(), place_for_exchange(bytes, context), bytes);
  }
  grower_ = make_grower(*job_, context);
  if (!steers && round_ > 0) {
    scorer_->wait();
    grower_->write_margins(steering_->margins());
    steering_.reset();
  }
}

// An error may leave work queued on what is about to be freed.
Trainer::~Trainer() {
  if (context_.on_gpu()) gpu::drain();
}

// The training data's own rows keep the weights that they had before any was held out.
void Trainer::watch(const WatchedRows& rows, const BinnedData& whole,
                    const std::vector<MetricSettings>& metrics) {
  const BinnedData& data = rows.data != nullptr ? *rows.data : whole;
  std::vector<Page> pages = pages_to_walk(data, context_);
  for (size_t i = 0; rows.data == nullptr && i < pages.size(); ++i) {
    pages[i].parts[kByRow] = job_->pages[i].parts[kByRow];
    pages[i].places[kByRow] = job_->pages[i].places[kByRow];
  }
  Watched& watched = watched_.emplace_back();
  watched.scores = scorer_->make_scores({data, pages, rows.picked, rows.groups}, outputs());
  sum_again(*watched.scores, trees_from(0));
  try {
    for (const MetricSettings& metric : metrics) {
      watched.metrics.push_back(scorer_->make_metric(metric, loss_, watched.scores->labels()));
    }
  } catch (const Error& error) {
    fail(error.fault(), rows.where, error.what());
  }
}

std::vector<int> Trainer::trees_from(int first) const {
  std::vector<int> trees(forest_.trees() - first);
  std::ranges::iota(trees, first);
  return trees;
}

void Trainer::sum_again(Scores& scores, const std::vector<int>& trees) const {
  scores.restart(intercept_);
  scores.add(forest_, trees);
}

void Trainer::grow_round(double learning_rate, bool more) {
  if (job_->is_steered) {
    begin_round();
    return steer(learning_rate, objective_->gradients(round_));
  }
  const int first = forest_.trees();
  grow_trees(more);
  require_finite(first);
  finish_round(first);
}

void Trainer::expect_rounds(Index rounds) {
  constexpr Index kMostValues = Index{1} << 22;
  const Index last =
      forest_.tree_start.back() - forest_.tree_start[forest_.trees() - trees_a_round()];
  forest_.reserve(lesser(rounds * (last + last / 8), kMostValues / forest_.leaf_size));
}

// Dropout changes earlier trees, so its margins are summed again, as a prediction sums them.
void Trainer::begin_round() {
  if (std::exchange(is_rewound_, false)) sum_again(*steering_, trees_from(0));
  if (settings_.dropout == 0) return;
  const Key key = derive(derive(settings_.sampling.seed, -2), round_);
  std::vector<int> kept;
  dropped_.clear();
  for (int tree = 0; tree < forest_.trees(); ++tree) {
    (draw(key, tree / trees_a_round()) < settings_.dropout ? dropped_ : kept).push_back(tree);
  }
  sum_again(*steering_, kept);
}

void Trainer::end_round(double learning_rate, const double* gradients, const double* hessians,
                        const double* weights) {
  static_assert(sizeof(Gradient) == sizeof(double));
  const Index count = rows() * outputs();
  auto* narrowed = reinterpret_cast<Gradient*>(exchange_.data());
  const double per_g = power_of_two(-loss_.units().g);
  const double per_h = power_of_two(-loss_.units().h);
  cpu::Runner(context_).each(rows(), Index{4} * outputs(), [&](Index row) {
    const double w = weights != nullptr ? weights[row] : 1;
    for (Index i = row; i < count; i += rows()) {
      narrowed[i] = narrow(w * per_g * gradients[i], w * per_h * hessians[i], w);
    }
  });
  steer(learning_rate, narrowed);
}

// With k rounds dropped, the new trees get 1 / (k + rate) of their step, and the dropped ones keep
// k / (k + rate) of theirs (Rashmi and Gilad-Bachrach 2015, with shrinkage).
void Trainer::steer(double learning_rate, const Gradient* gradients) {
  const int first = forest_.trees();
  for (int i = 0; i < settings_.parallel_trees; ++i) {
    grower_->write_gradients(gradients);
    grow_trees(false);
    context_.poll();
  }
  require_finite(first);
  const double dropped = static_cast<double>(dropped_.size()) / trees_a_round();
  const double share = dropped > 0 ? 1 / (dropped + learning_rate) : 1;
  for (int tree = first; objective_ && tree < forest_.trees(); ++tree) {
    objective_->refit(forest_, tree, settings_.tree.max_step);
    order_leaves(settings_.constraints, forest_, tree);
  }
  for (const int tree : trees_from(first)) {
    scale(tree, learning_rate * share / settings_.parallel_trees);
  }
  for (const int tree : dropped_) scale(tree, dropped * share);
  require_finite(first);
  if (settings_.dropout == 0) steering_->add(forest_, trees_from(first));
  finish_round(first);
}

void Trainer::grow_trees(bool more) {
  const Index sent_before = context_.comm().bytes_sent();
  const Round grown = grower_->grow_round(more);
  sent_bytes_ += context_.comm().bytes_sent() - sent_before;
  for (const Tree& tree : grown.trees) {
    if (!std::isfinite(tree[0].value)) fail_diverged(round_);
    forest_.append(tree, grown.leaf_vectors, data_.features);
    // The cover is that of the sampled rows, which is what the split rule sees.
    if (tree[0].cover >= 2 * job_->settings.min_child_weight) too_light_ = false;
    if (settings_.tree.max_depth == kAnyDepth && settings_.tree.max_leaves - 1 > kMostDepth &&
        forest_.depth(forest_.trees() - 1) == kMostDepth) {
      fail(Fault::kInput, "A tree of round ", round_ + 1, " reached a depth of ", kMostDepth,
           ", the most there can be. Set `max_depth`, or lower `max_leaves`.");
    }
  }
}

void Trainer::scale(int tree, double factor) {
  const auto at = [&](int of) { return Index{forest_.tree_start[of]} * forest_.leaf_size; };
  for (Index i = at(tree); i < at(tree + 1); ++i) forest_.value[i] *= factor;
}

void Trainer::require_finite(int first_tree) const {
  const Index first = Index{forest_.tree_start[first_tree]} * forest_.leaf_size;
  if (!all_finite(forest_.value, first)) fail_diverged(round_);
}

void Trainer::finish_round(int first_tree) {
  for (const Watched& watched : watched_) {
    if (dropped_.empty()) {
      watched.scores->add(forest_, trees_from(first_tree));
    } else {
      sum_again(*watched.scores, trees_from(0));
    }
  }
  ++round_;
  context_.advance(1);
}

std::vector<double> Trainer::measure() {
  std::vector<double> figures;
  for (const Watched& watched : watched_) {
    for (const auto& metric : watched.metrics) {
      figures.push_back(metric->measure(watched.scores->margins()));
    }
  }
  return figures;
}

Baseline Trainer::baseline_after(int rounds) {
  if (settings_.joint.kind != JointKind::kCox || rounds < 0 || rounds > round_) {
    fail(Fault::kInternal, "There is no baseline for round ", rounds, ".");
  }
  if (rounds < round_ || is_rewound_ || settings_.dropout > 0) {
    std::vector<int> trees = trees_from(0);
    trees.resize(Index{rounds} * trees_a_round());
    sum_again(*steering_, trees);
    is_rewound_ = rounds < round_;
  }
  Comm& comm = context_.comm();
  const Array<double> margins(Budget(), Place::kHeap, comm.sum(rows()));
  read_margins(kTrainingRows, margins.data() + settings_.sampling.first_row);
  comm.fill_in(margins.data(), comm.each(rows()));
  return breslow_baseline(data_, margins.data(), context_);
}

void Trainer::read_margins(int set, double* margins) {
  if (set == kTrainingRows && !job_->is_steered) return grower_->read_margins(margins);
  const Index count = rows_of(set) * outputs();
  const Index bytes = count * Index{sizeof(double)};
  const double* from = scores_of(set).margins();
  if (context_.on_gpu()) {
    if (bytes > exchange_.size()) return scorer_->copy(margins, from, bytes);
    scorer_->copy(exchange_.data(), from, bytes);
    from = reinterpret_cast<const double*>(exchange_.data());
  }
  // The threads share the faults of the caller's new memory.
  cpu::Runner(context_).each(count, 4, [=](Index i) { margins[i] = from[i]; });
}

}  // namespace ell
