// The cuts of a table whose rows are shared among ranks, from each rank's summaries.
#pragma once

#include <vector>

#include "data/summariser.h"

namespace ell {

// The most entries that a rank sends for a feature. Pruning to it adds at most one part in as many
// to the error in rank, and the merges across ranks add none.
constexpr int shard_summary_size(int max_bin) {
  return static_cast<int>(2048 * divide_up(max_bin, kSymbols));
}

Summary pruned(const Summary& summary, int size);

// Each rank merges the summaries of some features, and all get every feature's cuts.
std::vector<std::vector<double>> cuts_of_shards(std::vector<Summary> mine, int max_bin,
                                                Context& context);

}  // namespace ell
