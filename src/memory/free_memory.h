// How much more host memory the system can give.
#pragma once

#include <string>

#include "base/portable.h"

namespace ell {

// What this process could take without swapping, or being killed by its control group or one above
// it. The file cache counts as free. `root` is where /proc and /sys are.
Index free_host_bytes(const std::string& root);

// The same for this machine, or this rank's share of it. It is at most 50 ms old: asking takes
// longer than a small fit does.
Index free_host_bytes();

// Gives the system what the heap has freed and kept.
void release_free_heap();

}  // namespace ell
