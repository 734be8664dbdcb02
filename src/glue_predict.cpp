// Predictions, leaves and SHAP values.
#include <algorithm>
#include <cmath>
#include <limits>

#include "boost/backend.h"
#include "glue_forest.h"
#include "glue_loss.h"
#include "memory/free_memory.h"

namespace ell::glue {
namespace {

struct ForestHandle : Handle {
  ForestHandle(Predictor predictor, Index width) : forest(std::move(predictor)), features(width) {}

  Batch batch_of(const Rcpp::List& columns, SEXP offset) const {
    Batch batch = make_batch(columns, R_NilValue, offset);
    if (batch.width() != features) fail(Fault::kInternal, "The columns are not the model's.");
    return batch;
  }

  ReadyForest forest;
  Index features;
};

// Left to the system, too large a result could end in the death of the process.
template <class Vector>
Vector new_result(std::initializer_list<Index> sizes) {
  constexpr double kSurelyFree = 1e8;
  double bytes = sizeof(typename Vector::stored_type);
  for (const Index size : sizes) bytes *= static_cast<double>(size);
  if (bytes > kSurelyFree && bytes > static_cast<double>(free_host_bytes())) {
    fail(Fault::kMemory, "The result needs ", std::ceil(bytes / 1e8) / 10,
         " GB, which is more than is free. Predict fewer rows at a time.");
  }
  if (std::max(sizes) > std::numeric_limits<int>::max()) {
    fail(Fault::kInput, "The result would have 2^31 or more values for each row.");
  }
  const auto length = static_cast<R_xlen_t>(bytes / sizeof(typename Vector::stored_type));
  Vector result =
      Rcpp::unwindProtect([&] { return Rf_allocVector(Vector::r_type::value, length); });
  prefer_huge_pages(result.begin(), static_cast<Index>(bytes));
  result.attr("dim") = Rcpp::IntegerVector(sizes.begin(), sizes.end());
  return result;
}

}  // namespace
}  // namespace ell::glue

namespace glue = ell::glue;

// [[Rcpp::export(rng = false)]]
SEXP engine_forest_new(const Rcpp::List& forest, const std::vector<double>& intercept,
                       int features) {
  return glue::guarded([&] {
    return glue::own(std::make_unique<glue::ForestHandle>(
        ell::Predictor(glue::forest_from_r(forest), intercept, features), features));
  });
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector engine_predict(SEXP forest, const std::string& link, const Rcpp::List& columns,
                                   SEXP offset, const Rcpp::List& run) {
  return glue::guarded([&] {
    auto& handle = glue::handle_of<glue::ForestHandle>(forest);
    const ell::Batch batch = handle.batch_of(columns, offset);
    auto out =
        glue::new_result<Rcpp::NumericVector>({batch.rows, handle.forest.predictor().outputs()});
    handle.forest.set_link(glue::link_from_r(link));
    ell::Context context = glue::make_context(run);
    ell::predict(handle.forest, batch, out.begin(), context);
    return out;
  });
}

// [[Rcpp::export(rng = false)]]
Rcpp::IntegerVector engine_leaves(SEXP forest, const Rcpp::List& columns, const Rcpp::List& run) {
  return glue::guarded([&] {
    auto& handle = glue::handle_of<glue::ForestHandle>(forest);
    const ell::Batch batch = handle.batch_of(columns, R_NilValue);
    auto out =
        glue::new_result<Rcpp::IntegerVector>({batch.rows, handle.forest.predictor().tree_count()});
    ell::Context context = glue::make_context(run);
    ell::find_leaves(handle.forest, batch, out.begin(), context);
    return out;
  });
}

// A matrix with a row for each row, and the rest of the array's dimensions across.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector engine_explain(SEXP forest, const Rcpp::NumericVector& cover, bool with_pairs,
                                   const Rcpp::List& columns, SEXP offset, const Rcpp::List& run) {
  return glue::guarded([&] {
    auto& handle = glue::handle_of<glue::ForestHandle>(forest);
    const ell::Batch batch = handle.batch_of(columns, offset);
    const ell::Predictor& predictor = handle.forest.predictor();
    const ell::Explainer& explainer = handle.forest.explainer({cover.begin(), cover.size()});
    const ell::Index width = batch.width() + 1;
    auto out = glue::new_result<Rcpp::NumericVector>(
        {batch.rows, width * (with_pairs ? width : 1) * predictor.outputs()});
    ell::Context context = glue::make_context(run);
    ell::explain(handle.forest, explainer, batch, with_pairs, out.begin(), context);
    return out;
  });
}
