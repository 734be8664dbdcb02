// The second pass over the data: pages.
#include "glue_data.h"

#include <algorithm>

namespace ell::glue {
namespace {

constexpr const char* kPlaces[] = {"heap", "host", "device", "managed", "mmap"};

std::optional<Index> count_or_none(double count) {
  if (is_missing(count)) return std::nullopt;
  return static_cast<Index>(count);
}

StoragePlan make_plan(const Rcpp::List& storage, double rows, const Context& context) {
  StoragePlan plan{std::nullopt, count_or_none(storage["page_rows"]), count_or_none(rows)};
  const std::string where = storage["where"];
  if (where != "auto") plan.place = enumerator<Place>(kPlaces, where);
  if (plan.place == Place::kPinned && !context.on_gpu()) plan.place = Place::kHeap;
  return plan;
}

PageBuilder& builder_of(DataHandle& handle) {
  if (!handle.builder) fail(Fault::kInternal, "The binned data is already complete.");
  return *handle.builder;
}

}  // namespace

std::string name_of(Place place) {
  return kPlaces[static_cast<int>(place == Place::kHeap ? Place::kPinned : place)];
}

Rcpp::NumericVector placed_bytes_to_r(const PlacedBytes& bytes) {
  Rcpp::NumericVector named =
      Rcpp::NumericVector::create(Rcpp::Named("device") = 0, Rcpp::Named("managed") = 0,
                                  Rcpp::Named("host") = 0, Rcpp::Named("mmap") = 0);
  for (size_t place = 0; place < bytes.size(); ++place) {
    named[named.findName(name_of(static_cast<Place>(place)))] += static_cast<double>(bytes[place]);
  }
  return named;
}

std::vector<Feature> make_features(const Rcpp::List& cuts, const Rcpp::LogicalVector& categorical) {
  if (cuts.size() == 0 || cuts.size() != categorical.size()) {
    fail(Fault::kModel, "The cuts do not match the features.");
  }
  std::vector<Feature> features;
  for (Index j = 0; j < cuts.size(); ++j) {
    const Feature feature{Rcpp::as<std::vector<double>>(cuts[j]), categorical[j] != 0};
    if (feature.symbols() > kSymbols ||
        std::any_of(feature.cuts.begin(), feature.cuts.end(),
                    [](double x) { return is_missing(x); }) ||
        !std::is_sorted(feature.cuts.begin(), feature.cuts.end())) {
      fail(Fault::kModel, "The cuts of feature ", j + 1, " are damaged.");
    }
    features.push_back(feature);
  }
  return features;
}

Rcpp::List describe(const BinnedData& data) {
  std::vector<double> rows;
  std::vector<std::string> places;
  for (const Page& page : data.pages) {
    rows.push_back(page.rows);
    places.push_back(name_of(page.places[kByRow]));
  }
  const LabelTotals& totals = data.totals;
  const auto non_binary = static_cast<double>(totals.first_non_binary_row.value_or(-1) + 1);
  return Rcpp::List::create(
      Rcpp::Named("rows") = static_cast<double>(totals.rows), Rcpp::Named("page_rows") = rows,
      Rcpp::Named("page_where") = places,
      Rcpp::Named("page_bytes") = placed_bytes_to_r(placed_bytes(data.pages)),
      Rcpp::Named("first_non_binary_row") = non_binary > 0 ? non_binary : NA_REAL);
}

}  // namespace ell::glue

namespace glue = ell::glue;

// [[Rcpp::export(rng = false)]]
SEXP engine_data_new(const Rcpp::List& cuts, const Rcpp::LogicalVector& categorical, double rows,
                     int classes, int outcomes, bool weighted, bool offset,
                     const Rcpp::List& storage, const Rcpp::List& run) {
  return glue::guarded([&] {
    auto handle = std::make_unique<glue::DataHandle>();
    handle->budget.set_limits(glue::make_limits(storage));
    ell::Context context = glue::make_context(run, handle->budget);
    handle->data.features = glue::make_features(cuts, categorical);
    handle->data.format = ell::RowFormat::of_bytes(cuts.size());
    handle->data.totals.class_weights.resize(classes);
    handle->data.totals.residuals.resize(outcomes);
    handle->builder.emplace(handle->data,
                            ell::PageShape{cuts.size(), weighted, offset, 0, outcomes},
                            glue::make_plan(storage, rows, context), context);
    return glue::own(std::move(handle));
  });
}

// [[Rcpp::export(rng = false)]]
void engine_data_push(SEXP data, const Rcpp::List& columns, const Rcpp::List& outcome, SEXP weights,
                      SEXP offset, const Rcpp::List& run) {
  glue::guarded([&] {
    auto& handle = glue::handle_of<glue::DataHandle>(data);
    ell::Context context = glue::make_context(run, handle.budget);
    ell::Batch batch = glue::make_batch(columns, weights, offset);
    const ell::Batch labels = glue::make_batch(outcome);
    if (labels.rows != batch.rows) {
      ell::fail(ell::Fault::kInternal, "The outcome must be one value for each row.");
    }
    batch.outcomes = labels.features;
    glue::builder_of(handle).append(batch, context);
  });
}

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_data_finish(SEXP data) {
  return glue::guarded([&] {
    auto& handle = glue::handle_of<glue::DataHandle>(data);
    glue::builder_of(handle).finish();
    handle.builder.reset();
    return glue::describe(handle.data);
  });
}
