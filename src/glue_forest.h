// The forest as a plain R list.
#pragma once

#include "glue.h"
#include "model/forest.h"

namespace ell::glue {

Rcpp::List forest_to_r(const Forest& forest);

// Only what a walk needs.
Forest forest_from_r(const Rcpp::List& list);

// With the gains and covers too.
Forest whole_forest_from_r(const Rcpp::List& list);

}  // namespace ell::glue
