// What R needs to know of each row of binned data.
#include "base/hash.h"
#include "glue_data.h"

namespace glue = ell::glue;

namespace {

// Calls visit(column, first row, values) for each label of each page.
template <class Visit>
void for_each_label(const glue::DataHandle& handle, Visit visit) {
  ell::Index top = 0;
  for (const ell::Page& page : handle.data.pages) {
    const ell::Page near = ell::on_host(page, handle.budget, {false, false, true});
    const ell::PageView view = near.view();
    for (ell::Index k = 0; k < page.shape.labels_a_row(); ++k) {
      visit(k, top, ell::Span<const double>(view.outcome + k * view.outcome_stride, page.rows));
    }
    top += page.rows;
    glue::check_interrupt();
  }
}

}  // namespace

// The columns of the outcome, as numbers or codes, then any weights and offset.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_data_labels(SEXP data) {
  return glue::guarded([&] {
    const auto& handle = glue::handle_of<glue::DataHandle>(data);
    const ell::PageShape& shape = handle.data.pages.front().shape;
    std::vector<std::string> names(shape.outcomes, "outcome");
    if (shape.weighted) names.emplace_back("weights");
    if (shape.has_offset) names.emplace_back("offset");
    Rcpp::List columns(names.size());
    for (auto column : columns)
      column = Rcpp::NumericVector(Rcpp::no_init(handle.data.totals.rows));
    for_each_label(handle, [&](ell::Index k, ell::Index top, ell::Span<const double> values) {
      std::copy(values.begin(), values.end(), REAL(columns[k]) + top);
    });
    columns.names() = names;
    return columns;
  });
}

// A hash of every row's labels and group, whatever the pages are.
// [[Rcpp::export(rng = false)]]
std::string engine_data_digest(SEXP data, const Rcpp::Nullable<Rcpp::IntegerVector>& groups) {
  return glue::guarded([&] {
    ell::Key digest = 0;
    if (groups.isNotNull()) {
      for (const int group : Rcpp::IntegerVector(groups.get())) digest = ell::derive(digest, group);
    }
    for_each_label(glue::handle_of<glue::DataHandle>(data),
                   [&](ell::Index k, ell::Index row, ell::Span<const double> values) {
                     for (const double value : values) {
                       digest += ell::derive(ell::derive(ell::bit_cast<ell::Key>(value), k), row++);
                     }
                   });
    return std::to_string(digest);
  });
}

// Uniform draws that depend only on the seed and their position, and on none of the trees' draws.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector engine_draws(int seed, double count) {
  Rcpp::NumericVector draws = Rcpp::no_init(static_cast<R_xlen_t>(count));
  const ell::Key key = ell::derive(static_cast<ell::Key>(seed), -3);
  for (R_xlen_t i = 0; i < draws.size(); ++i) draws[i] = ell::draw(key, i);
  return draws;
}

// Unlike `sum(weights > 0)`, this allocates nothing.
// [[Rcpp::export(rng = false)]]
double engine_count_positive(const Rcpp::NumericVector& weights) {
  return static_cast<double>(
      std::count_if(weights.begin(), weights.end(), [](double w) { return w > 0; }));
}
