// The CPU back end.
#pragma once

#include <memory>

#include "data/summariser.h"
#include "model/ready_forest.h"
#include "score/scorer.h"
#include "tree/grower.h"

namespace ell::cpu {

std::unique_ptr<Summariser> make_summariser(Context& context);
std::unique_ptr<ColumnSummariser> make_column_summariser(const Context& context);
std::unique_ptr<Grower> make_grower(const TrainingJob& job, Context& context);
std::unique_ptr<Scorer> make_scorer(Context& context);
void predict(ReadyForest& forest, const Batch& batch, double* out, Context& context);
void find_leaves(ReadyForest& forest, const Batch& batch, int* out, Context& context);
void explain(ReadyForest& forest, const Explainer& explainer, const Batch& batch, bool with_pairs,
             double* out, Context& context);

}  // namespace ell::cpu
