// Families, and what they need to know of the outcome.
#include "glue_loss.h"

#include "glue_data.h"
#include "loss/intercept.h"

namespace ell::glue {
namespace {

constexpr const char* kFamilies[] = {"gaussian",  "binomial", "multinomial", "given",
                                     "poisson",   "gamma",    "tweedie",     "huber",
                                     "expectile", "quantile", "absolute",    "aft"};
constexpr const char* kLinks[] = {"identity", "log", "logit", "softmax", "sorted"};
constexpr const char* kDistributions[] = {"normal", "logistic", "extreme"};

}  // namespace

InverseLink link_from_r(const std::string& name) { return enumerator<InverseLink>(kLinks, name); }

FamilyChoice family_from_r(const Rcpp::List& family) {
  return {enumerator<Family>(kFamilies, family["loss"]),
          link_from_r(family["link"]),
          family["given_outputs"],
          family["shape"],
          Rcpp::as<std::vector<double>>(family["levels"]),
          enumerator<Distribution>(kDistributions, family["distribution"])};
}

}  // namespace ell::glue

namespace glue = ell::glue;

// The first row with each kind of number (down) in each of the outcome's columns (across), or NA.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix engine_first_rows(SEXP data) {
  return glue::guarded([&] {
    const ell::LabelTotals& totals = glue::handle_of<glue::DataHandle>(data).data.totals;
    Rcpp::NumericMatrix rows(ell::kNumberKinds, totals.outcomes());
    for (int k = 0; k < totals.outcomes(); ++k) {
      for (int kind = 0; kind < ell::kNumberKinds; ++kind) {
        const auto& first = totals.residuals[k].first_row[kind];
        rows(kind, k) = first ? static_cast<double>(*first + 1) : NA_REAL;
      }
    }
    return rows;
  });
}

// [[Rcpp::export(rng = false)]]
double engine_outcome_spread(SEXP data, const Rcpp::List& run) {
  return glue::guarded([&] {
    auto& handle = glue::handle_of<glue::DataHandle>(data);
    ell::Context context = glue::make_context(run, handle.budget);
    return ell::outcome_spread(handle.data, context);
  });
}

// For tests: each row's loss, and the gradients and Hessians that it would store.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_loss(const Rcpp::List& family, const Rcpp::NumericMatrix& margins,
                       const Rcpp::NumericMatrix& outcome) {
  return glue::guarded([&] {
    const int rows = margins.nrow();
    const ell::Loss loss = ell::unscaled_loss(glue::family_from_r(family), margins.ncol());
    std::vector<ell::Gradient> stored(margins.size());
    Rcpp::NumericVector value(rows);
    for (int i = 0; i < rows; ++i) {
      value[i] = loss.value(margins.begin() + i, rows, outcome.begin() + i, rows);
      ell::with_family(loss.family, [&](auto constant) {
        loss.gradients<decltype(constant)::value, 1>(margins.begin() + i, rows, outcome.begin() + i,
                                                     nullptr, &stored[i], rows);
      });
    }
    Rcpp::NumericMatrix g(rows, loss.outputs);
    Rcpp::NumericMatrix h(rows, loss.outputs);
    std::transform(stored.begin(), stored.end(), g.begin(), [](ell::Gradient x) { return x.g; });
    std::transform(stored.begin(), stored.end(), h.begin(), [](ell::Gradient x) { return x.h; });
    return Rcpp::List::create(Rcpp::Named("value") = value, Rcpp::Named("g") = g,
                              Rcpp::Named("h") = h);
  });
}
