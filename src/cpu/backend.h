// The CPU back end.
#pragma once

#include <memory>

#include "data/summariser.h"
#include "model/predictor.h"
#include "score/scorer.h"
#include "tree/grower.h"

namespace ell::cpu {

std::unique_ptr<Summariser> make_summariser(Context& context);
std::unique_ptr<ColumnSummariser> make_column_summariser(const Context& context);
std::unique_ptr<Grower> make_grower(const TrainingJob& job, Context& context);
std::unique_ptr<Scorer> make_scorer(Context& context);
void predict(const Predictor& predictor, const Batch& batch, double* out, Context& context);

}  // namespace ell::cpu
