#include "cpu/backend.h"
#include "cpu/runner.h"
#include "score/scorer_on.h"

namespace ell::cpu {

std::unique_ptr<Scorer> make_scorer(Context& context) {
  return std::make_unique<ScorerOn<Runner>>(context);
}

}  // namespace ell::cpu
