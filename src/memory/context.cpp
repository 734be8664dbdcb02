#include "memory/context.h"

#include <chrono>

namespace ell {

std::int64_t Context::milliseconds() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

}  // namespace ell
