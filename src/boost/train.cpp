#include "boost/train.h"

#include <algorithm>

#include "base/error.h"
#include "boost/backend.h"
#include "data/placement.h"
#include "loss/intercept.h"

namespace ell {

Trained train(const BinnedData& data, const TrainingSettings& settings, Context& context) {
  if (settings.tree.max_depth < 1 || settings.tree.max_depth > kMostDepth) {
    fail(Fault::kInput, "`max_depth` must be from 1 to ", kMostDepth, ".");
  }
  note_working_space(context.budget(), static_cast<Index>(data.features.size()),
                     settings.tree.max_depth);
  const Loss loss = make_loss(settings.family, data);
  Trained trained{fit_intercept(loss, data, context), {}, settings.rounds > 0, {}, {}, {}};
  if (!std::isfinite(trained.intercept[0])) {
    fail(Fault::kInput, "The weighted sum of the outcome is too large for a double.");
  }
  const TrainingJob job{data.features,     pages_for(data, loss.outputs, context),
                        data.totals.rows,  loss,
                        trained.intercept, settings.tree};
  const std::unique_ptr<Grower> grower = make_grower(job, context);
  for (int round = 0; round < settings.rounds; ++round) {
    for (const Tree& tree : grower->grow_round(round + 1 < settings.rounds).trees) {
      if (!std::all_of(tree.begin(), tree.end(),
                       [](const Node& node) { return std::isfinite(node.value); })) {
        fail(Fault::kInput, "Training diverged in round ", round + 1, ": lower `learning_rate`.");
      }
      if (tree[0].cover >= 2 * settings.tree.min_child_weight) trained.too_light = false;
      trained.forest.append(tree, data.features);
    }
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
