// The numbers of XGBoost's JSON: their text, and their rounding to 32 bits.
#include <climits>
#include <cmath>

#include "data/json_numbers.h"
#include "glue.h"
#include "memory/file.h"

namespace glue = ell::glue;

// The `outline` and `arrays` of a file, or NULL if it is surely no model in JSON.
// [[Rcpp::export(rng = false)]]
SEXP engine_lift_json(SEXP path) {
  return glue::guarded([&]() -> SEXP {
    const ell::MappedFile file = ell::map_for_reading(glue::path_of(path));
    const auto lifted =
        ell::lift_numbers({static_cast<const char*>(file.mapping.get()), file.bytes});
    if (!lifted || lifted->outline.size() > INT_MAX) return R_NilValue;
    return Rcpp::List::create(Rcpp::Named("outline") = Rcpp::String(lifted->outline, CE_UTF8),
                              Rcpp::Named("arrays") = lifted->arrays);
  });
}

// Integers or doubles, as arrays of so many `sizes`.
// [[Rcpp::export(rng = false)]]
Rcpp::CharacterVector engine_json_arrays(SEXP values, const std::vector<int>& sizes) {
  return glue::guarded([&] {
    Rcpp::CharacterVector arrays(sizes.size());
    ell::Index first = 0;
    ell::Index done = 0;
    for (const int size : sizes) {
      if (size < 0 || first + size > XLENGTH(values)) {
        ell::fail(ell::Fault::kInternal, "The arrays are longer than their values.");
      }
      arrays[done++] = TYPEOF(values) == REALSXP
                           ? ell::json_array(ell::Span(REAL_RO(values) + first, size))
                           : ell::json_array(ell::Span(INTEGER_RO(values) + first, size));
      first += size;
      glue::check_interrupt();
    }
    return arrays;
  });
}

// The nearest floats; or, with a `step` of 1 or -1, the floats above or below those.
// [[Rcpp::export(rng = false)]]
std::vector<double> engine_floats(std::vector<double> values, int step = 0) {
  for (double& value : values) {
    const auto nearest = static_cast<float>(value);
    value = step == 0 ? nearest : std::nextafter(nearest, step > 0 ? HUGE_VALF : -HUGE_VALF);
  }
  return values;
}

// The doubles above, with a `step` of 1, or below, with -1.
// [[Rcpp::export(rng = false)]]
std::vector<double> engine_next_doubles(std::vector<double> values, int step) {
  for (double& value : values) value = std::nextafter(value, step > 0 ? HUGE_VAL : -HUGE_VAL);
  return values;
}
