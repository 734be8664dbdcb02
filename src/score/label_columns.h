// The labels of a set of rows, as whole columns within a runner's reach.
#pragma once

#include "base/portable.h"

namespace ell {

struct LabelColumns {
  Index rows;
  int outcomes;
  const double* outcome;  // [outcome][row]
  const double* weights;  // null if there are none
  const double* offset;   // likewise
  const int* groups;      // likewise; from 0, in any order

  ELL_SHARED double weight(Index row) const { return weights != nullptr ? weights[row] : 1; }
};

}  // namespace ell
