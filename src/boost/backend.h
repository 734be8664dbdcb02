// The choice between the CPU and the GPU.
#pragma once

#include <memory>

#include "data/summariser.h"
#include "model/ready_forest.h"
#include "score/scorer.h"
#include "tree/grower.h"

namespace ell {

// The CPU's, unless the context has a GPU with room for this many columns, and the summaries have
// their usual sizes.
std::unique_ptr<Summariser> make_summariser(Index columns, int max_bin, Context& context);

std::unique_ptr<Grower> make_grower(const TrainingJob& job, Context& context);
std::unique_ptr<Scorer> make_scorer(Context& context);

// Writes a column-major matrix of rows by outputs.
void predict(ReadyForest& forest, const Batch& batch, double* out, Context& context);

// Writes a column-major matrix of rows by trees: each leaf's number within its tree, from 1.
void find_leaves(ReadyForest& forest, const Batch& batch, int* out, Context& context);

// Writes a column-major array of rows by features, and by features again `with_pairs`, by outputs.
// The baseline follows the features.
void explain(ReadyForest& forest, const Explainer& explainer, const Batch& batch, bool with_pairs,
             double* out, Context& context);

}  // namespace ell
