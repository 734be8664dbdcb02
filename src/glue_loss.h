// Families, from the list that `family_for_engine()` makes.
#pragma once

#include "glue.h"
#include "loss/family.h"

namespace ell::glue {

InverseLink link_from_r(const std::string& name);
FamilyChoice family_from_r(const Rcpp::List& family);

}  // namespace ell::glue
