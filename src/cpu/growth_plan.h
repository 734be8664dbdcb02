// How the room for histograms is used.
#pragma once

#include "memory/context.h"
#include "tree/grower.h"
#include "tree/schedule.h"

namespace ell::cpu {

// In a round.
inline int trees_of(const TrainingJob& job) { return job.loss.outputs / targets_of(job); }

struct GrowthPlan {
  int trees;          // that grow together
  Schedule schedule;  // for best first on one rank, only its depth is used
  int slots;          // for histograms; if they run out, a waiting node gives up its own
  int places;         // for the nodes that wait; best first, more may be needed
};

GrowthPlan plan_growth(const TrainingJob& job, bool on_disk, Index slot_bytes, Context& context);

}  // namespace ell::cpu
