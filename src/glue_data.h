// Binned data as R holds it, and what R is told of it.
#pragma once

#include <optional>

#include "data/blanks.h"
#include "data/page_builder.h"
#include "glue.h"

namespace ell::glue {

struct DataHandle : Handle {
  BinnedData data;
  std::optional<PageBuilder> builder;  // until the last batch is in
};

// As ell_storage() names it.
std::string name_of(Place place);
Rcpp::NumericVector placed_bytes_to_r(const PlacedBytes& bytes);

Rcpp::List blanks_to_r(const Blanks& blanks);

// Throws if the cuts are not such as the sketch makes.
std::vector<Feature> make_features(const Rcpp::List& cuts, const Rcpp::LogicalVector& categorical);

// What R keeps beside the pointer to complete data.
Rcpp::List describe(const BinnedData& data);

}  // namespace ell::glue
