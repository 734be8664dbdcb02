#include "boost/backend.h"

#include "cpu/backend.h"
#include "cuda/backend.h"

namespace ell {

constexpr bool kCudaBuilt = ELLBOOST_CUDA != 0;

std::unique_ptr<Summariser> make_summariser([[maybe_unused]] Index columns,
                                            [[maybe_unused]] int max_bin, Context& context) {
  if constexpr (kCudaBuilt) {
    if (context.on_gpu() && max_bin <= kSymbols && cuda::can_summarise(columns, context.budget()))
      return cuda::make_summariser(context);
  }
  return cpu::make_summariser(context);
}

std::unique_ptr<Grower> make_grower(const TrainingJob& job, Context& context) {
  if constexpr (kCudaBuilt) {
    if (context.on_gpu()) return cuda::make_grower(job, context);
  }
  return cpu::make_grower(job, context);
}

std::unique_ptr<Scorer> make_scorer(Context& context) {
  if constexpr (kCudaBuilt) {
    if (context.on_gpu()) return cuda::make_scorer(context);
  }
  return cpu::make_scorer(context);
}

void predict(ReadyForest& forest, const Batch& batch, double* out, Context& context) {
  if constexpr (kCudaBuilt) {
    if (context.on_gpu()) return cuda::predict(forest, batch, out, context);
  }
  cpu::predict(forest, batch, out, context);
}

void find_leaves(ReadyForest& forest, const Batch& batch, int* out, Context& context) {
  if constexpr (kCudaBuilt) {
    if (context.on_gpu()) return cuda::find_leaves(forest, batch, out, context);
  }
  cpu::find_leaves(forest, batch, out, context);
}

void explain(ReadyForest& forest, const Explainer& explainer, const Batch& batch, bool with_pairs,
             double* out, Context& context) {
  auto* explain_features = cpu::explain;
  if constexpr (kCudaBuilt) {
    if (context.on_gpu()) explain_features = cuda::explain;
  }
  explain_features(forest, explainer, batch, with_pairs, out, context);
  const Index width = batch.width() + 1;
  for (const double baseline : explainer.baseline) {
    out += batch.rows * (with_pairs ? width * width : width);
    for (Index row = 0; row < batch.rows; ++row) {
      out[row - batch.rows] = starting_margin(baseline, batch.offset, row);
    }
  }
}

}  // namespace ell
