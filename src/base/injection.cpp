#include "base/injection.h"

#include <atomic>
#include <cerrno>
#include <utility>

namespace ell {
namespace {

std::atomic<Index>& steps_left(Hazard hazard) {
  static constinit std::atomic<Index> steps[std::to_underlying(Hazard::kInterrupt) + 1]{};
  return steps[std::to_underlying(hazard)];
}

}  // namespace

void inject_failure(Hazard hazard, Index step) { steps_left(hazard) = step; }

bool is_failure_pending(Hazard hazard) { return steps_left(hazard) > 0; }

bool is_failure_due(Hazard hazard) {
  if (!is_failure_pending(hazard) || steps_left(hazard)-- != 1) return false;
  if (hazard == Hazard::kFile) errno = ENOSPC;
  return true;
}

}  // namespace ell
