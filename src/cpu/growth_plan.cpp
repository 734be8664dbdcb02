#include "cpu/growth_plan.h"

#include <algorithm>

#include "tree/histogram_exchange.h"

namespace ell::cpu {
namespace {

constexpr Index kCacheBytes = Index{16} << 20;
constexpr Index kAmpleBytes = Index{1} << 30;
constexpr int kMostTrees = 64;
constexpr int kWidestATree = 128;

int depth_of(const TrainingJob& job) {
  const TreeSettings& settings = job.settings;
  return settings.is_best_first() ? std::clamp(settings.max_leaves - 1, 1, settings.max_depth)
                                  : settings.max_depth;
}

// Histograms that stay in the last-level cache are worth more than wide batches, until the rows are
// so many that each batch's pass over them costs more. Best first, they are also kept for the
// leaves that wait, unless those are so small that building one again is quicker.
Index slots_wanted(const TrainingJob& job, Index slot_bytes) {
  constexpr Index kRowsWorthABatch = 16384;
  constexpr Index kRowsWorthKeeping = 1024;
  const Index for_batches = greater(kCacheBytes / slot_bytes, job.rows / kRowsWorthABatch);
  if (!job.settings.is_best_first()) return for_batches;
  return greater(for_batches, lesser(kAmpleBytes / slot_bytes, job.rows / kRowsWorthKeeping));
}

int trees_within(const TrainingJob& job, bool on_disk, Index slots) {
  const Index most = on_disk ? lesser(trees_of(job), kMostTrees) : 1;
  return static_cast<int>(std::clamp<Index>(slots / (depth_of(job) + 1), 1, most));
}

// Ranks meet after each batch, so their batches are wide. No node gives up its histogram, since
// the other ranks would not know.
GrowthPlan plan_for_ranks(const TrainingJob& job, bool on_disk, Index slots, Comm& comm) {
  const int trees = agreed_trees(trees_within(job, on_disk, slots), comm);
  const Schedule schedule = agreed_schedule(job.settings, trees, slots, kWidestATree * trees, comm);
  return {trees, schedule, schedule.slots(), 2 * schedule.slots()};
}

}  // namespace

// On disk each batch is a pass over the file, so all the room is used.
GrowthPlan plan_growth(const TrainingJob& job, bool on_disk, Index slot_bytes, Context& context) {
  const int depth = depth_of(job);
  const Index room = context.budget().room(Side::kHost) / 4 * 3 / slot_bytes;
  if (job.is_sharded) {
    const Index ample = on_disk ? room : lesser(room, kAmpleBytes / 4 / slot_bytes);
    return plan_for_ranks(job, on_disk, ample, context.comm());
  }
  const Index slots = on_disk ? room : lesser(room, slots_wanted(job, slot_bytes));
  const int trees = trees_within(job, on_disk, slots);
  const Schedule schedule(depth, slots, kWidestATree * trees, trees);
  if (job.settings.is_best_first()) {
    constexpr Index kMostLeavesKept = 4096;
    const Index useful = trees * lesser(Index{2} * job.settings.max_leaves, kMostLeavesKept);
    const auto kept = static_cast<int>(std::clamp<Index>(slots, 2, useful));
    return {trees, schedule, kept, 2 * kept};
  }
  const Index most = greater(slots, lesser(room, kAmpleBytes / slot_bytes));
  return {trees, schedule,
          static_cast<int>(lesser<Index>(schedule.slots(), greater<Index>(most, 2))),
          2 * schedule.slots()};
}

}  // namespace ell::cpu
