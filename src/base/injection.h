// Failures on demand, by which the tests reach every path that an error can take.
#pragma once

#include "base/portable.h"

namespace ell {

// Steps that can fail. A file's are its creation, growth, mapping, flushing and naming.
enum class Hazard { kHost, kPinned, kDevice, kFile, kInterrupt };

// The `step`-th such step from now fails, counting from one. Zero makes none fail.
void inject_failure(Hazard hazard, Index step);

bool is_failure_pending(Hazard hazard);

// Counts a step, on any thread. A file's failure also sets errno.
bool is_failure_due(Hazard hazard);

}  // namespace ell
