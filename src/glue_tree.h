// The constraints on trees, from the list that R makes of them.
#pragma once

#include "glue.h"
#include "tree/constraints.h"

namespace ell::glue {

inline Constraints constraints_from_r(const Rcpp::List& list) {
  return {Rcpp::as<std::vector<int>>(list["directions"]),
          Rcpp::as<std::vector<std::vector<int>>>(list["sets"]), Rcpp::as<int>(list["features"])};
}

}  // namespace ell::glue
