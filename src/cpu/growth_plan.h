// How the room for histograms is used.
#pragma once

#include "tree/grower.h"
#include "tree/schedule.h"

namespace ell::cpu {

inline bool is_best_first(const TrainingJob& job) { return job.settings.max_leaves != kAnyLeaves; }

// How many outputs each tree serves.
inline int targets_of(const TrainingJob& job) { return job.vector_leaves ? job.loss.outputs : 1; }

// In a round.
inline int trees_of(const TrainingJob& job) { return job.loss.outputs / targets_of(job); }

struct GrowthPlan {
  int trees;          // that grow together
  Schedule schedule;  // best first, only its depth is used
  int slots;          // for histograms; if they run out, a waiting node gives up its own
  int places;         // for the nodes that wait; best first, more may be needed
};

GrowthPlan plan_growth(const TrainingJob& job, bool on_disk, Index slot_bytes,
                       const Budget& budget);

}  // namespace ell::cpu
