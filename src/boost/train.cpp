#include "boost/train.h"

#include <algorithm>

#include "base/error.h"
#include "boost/backend.h"
#include "data/placement.h"
#include "loss/intercept.h"

namespace ell {
namespace {

// No tree is deeper than it has splits.
TreeSettings with_bounded_depth(TreeSettings tree) {
  if (tree.max_leaves != kAnyLeaves) {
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

void add_round(const Round& grown, int round, const TrainingJob& job, bool any_depth,
               Trained& trained) {
  const auto require_finite = [&](bool is_finite) {
    if (is_finite) return;
    fail(Fault::kInput, "Training diverged in round ", round + 1, ": lower `learning_rate`.");
  };
  Forest& forest = trained.forest;
  for (const Tree& tree : grown.trees) {
    require_finite(std::isfinite(tree[0].value));
    const size_t first = forest.value.size();
    forest.append(tree, grown.leaf_vectors, job.features);
    require_finite(all_finite(forest.value, first));
    // The cover is that of the sampled rows, which is what the split rule sees.
    if (tree[0].cover >= 2 * job.settings.min_child_weight) trained.too_light = false;
    if (any_depth && job.settings.max_leaves - 1 > kMostDepth &&
        forest.depth(forest.trees() - 1) == kMostDepth) {
      fail(Fault::kInput, "A tree of round ", round + 1, " reached a depth of ", kMostDepth,
           ", the most there can be. Set `max_depth`, or lower `max_leaves`.");
    }
  }
}

}  // namespace

Trained train(const BinnedData& data, const TrainingSettings& settings, Context& context) {
  const TreeSettings tree = with_bounded_depth(settings.tree);
  const Loss loss = make_loss(settings.family, data);
  const Index targets = settings.vector_leaves ? loss.outputs : 1;
  note_working_space(context.budget(), data.pages.front().shape.histogram_cells * targets,
                     tree.max_depth);
  Trained trained{fit_intercept(loss, data, context), {}, settings.rounds > 0, {}, {}, {}};
  if (!all_finite(trained.intercept)) {
    fail(Fault::kInput, "The weighted sum of the outcome is too large for a double.");
  }
  const TrainingJob job{data.features,
                        pages_for(data, loss.outputs, context),
                        data.totals.rows,
                        loss,
                        trained.intercept,
                        tree,
                        data.format,
                        settings.sampling,
                        settings.vector_leaves,
                        settings.constraints};
  if (job.vector_leaves) trained.forest.leaf_size = loss.outputs;
  const std::unique_ptr<Grower> grower = make_grower(job, context);
  for (int round = 0; round < settings.rounds; ++round) {
    add_round(grower->grow_round(round + 1 < settings.rounds), round, job,
              settings.tree.max_depth == kAnyDepth, trained);
    context.advance(1);
  }
  trained.traffic = grower->traffic();
  trained.page_bytes = placed_bytes(job.pages);
  if (settings.keep_margins) {
    trained.margins.resize(job.rows * loss.outputs);
    grower->read_margins(trained.margins.data());
  }
  return trained;
}

}  // namespace ell
