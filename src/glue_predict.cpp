// Prediction.
#include "boost/backend.h"
#include "glue_forest.h"
#include "glue_loss.h"

namespace glue = ell::glue;

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix engine_predict(const Rcpp::List& forest, const std::vector<double>& intercept,
                                   const std::string& link_name, const Rcpp::List& columns,
                                   SEXP offset, bool response, const Rcpp::List& run) {
  return glue::guarded([&] {
    const ell::Batch batch = glue::make_batch(columns, R_NilValue, offset);
    const ell::InverseLink link =
        response ? glue::link_from_r(link_name) : ell::InverseLink::kIdentity;
    Rcpp::NumericMatrix out =
        Rcpp::no_init(static_cast<int>(batch.rows), static_cast<int>(intercept.size()));
    const ell::Predictor predictor(glue::forest_from_r(forest), intercept, link, batch.width());
    ell::Context context = glue::make_context(run);
    ell::predict(predictor, batch, out.begin(), context);
    return out;
  });
}
