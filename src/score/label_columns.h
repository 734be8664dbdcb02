// The labels of this rank's rows of a set, as whole columns within a runner's reach.
#pragma once

#include "base/portable.h"

namespace ell {

class Comm;

struct LabelColumns {
  Index rows;
  int outcomes;
  const double* outcome;  // [outcome][row]
  const double* weights;  // null if there are none
  const double* offset;   // likewise
  const int* groups;      // likewise; from 0, in any order
  Index all_rows;         // of all ranks
  Comm* comm;             // null unless other ranks have some of the set's rows

  ELL_SHARED double weight(Index row) const { return weights != nullptr ? weights[row] : 1; }
};

}  // namespace ell
