// The first pass over the data: the sketch.
#include <RcppArmadillo.h>  // before Rcpp

#include "boost/backend.h"
#include "cpu/backend.h"
#include "data/sketch.h"
#include "glue_data.h"

namespace glue = ell::glue;
using ell::Fault;

namespace {

struct SketchHandle : glue::Handle, ell::Sketch {
  using ell::Sketch::Sketch;

  ell::BlankCounter blanks;
};

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP engine_sketch_new(int features, int max_bin, const Rcpp::List& storage) {
  return glue::guarded([&] {
    if (max_bin < 2 || max_bin > ell::kMostSymbols) {
      ell::fail(Fault::kInput, "`max_bin` is out of range.");
    }
    auto handle = std::make_unique<SketchHandle>(features, max_bin, ell::make_summariser,
                                                 ell::cpu::make_column_summariser);
    handle->budget.set_limits(glue::make_limits(storage));
    return glue::own(std::move(handle));
  });
}

// [[Rcpp::export(rng = false)]]
void engine_sketch_push(SEXP sketch, const Rcpp::List& columns, SEXP weights, const Rcpp::List& run,
                        bool last = false) {
  glue::guarded([&] {
    auto& handle = glue::handle_of<SketchHandle>(sketch);
    ell::Context context = glue::make_context(run, handle.budget);
    const ell::Batch batch = glue::make_batch(columns, weights);
    handle.push(batch, last, context);
    handle.blanks.push(batch, context.team());
  });
}

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_sketch_cuts(SEXP sketch, const Rcpp::List& run) {
  return glue::guarded([&] {
    auto& handle = glue::handle_of<SketchHandle>(sketch);
    ell::Context context = glue::make_context(run, handle.budget);
    return Rcpp::List(Rcpp::wrap(handle.cuts(context)));
  });
}

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_sketch_blanks(SEXP sketch) {
  return glue::guarded(
      [&] { return glue::blanks_to_r(glue::handle_of<SketchHandle>(sketch).blanks.shares()); });
}

// For each feature, a matrix of values and the two bounds on their ranks.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_sketch_summaries(SEXP sketch, const Rcpp::List& run) {
  return glue::guarded([&] {
    auto& handle = glue::handle_of<SketchHandle>(sketch);
    ell::Context context = glue::make_context(run, handle.budget);
    Rcpp::List matrices;
    for (const ell::Summary& summary : handle.summaries(context)) {
      const std::vector<ell::SummaryEntry> entries = ell::with_zeros(summary);
      // Armadillo takes the address of the first element, even of an empty matrix.
      if (entries.empty()) {
        matrices.push_back(Rcpp::NumericMatrix(0, 3));
        continue;
      }
      const arma::mat fields(reinterpret_cast<const double*>(entries.data()), 3, entries.size());
      matrices.push_back(arma::mat(fields.t()));
    }
    return matrices;
  });
}
