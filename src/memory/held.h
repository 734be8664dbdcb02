// For tests of leaks. It is counted in budget.cpp.
#pragma once

#include "base/portable.h"

namespace ell {

// The bytes that all the budgets of this process hold, on the host and on cards.
Index held_by_all_budgets();

}  // namespace ell
