// The scorer of `score/`, on the card.
#include "cuda/backend.h"
#include "cuda/runner.cuh"
#include "score/scorer_on.h"

namespace ell::cuda {

std::unique_ptr<Scorer> make_scorer(Context& context) {
  return std::make_unique<ScorerOn<Runner>>(context);
}

}  // namespace ell::cuda
