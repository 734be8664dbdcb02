#include "memory/context.h"

#include <atomic>
#include <chrono>

#include "base/injection.h"

namespace ell {

std::int64_t Context::milliseconds() {
  // While a test waits to interrupt, the clock leaps, so that every poll reports.
  static constinit std::atomic<std::int64_t> leapt{0};
  if (is_failure_pending(Hazard::kInterrupt)) leapt += 1000;
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return leapt + std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

}  // namespace ell
