// The second pass over the data: pages.
#include "glue_data.h"

#include <algorithm>
#include <set>

#include "data/format_choice.h"

namespace ell::glue {
namespace {

constexpr const char* kPlaces[] = {"heap", "host", "device", "managed", "mmap"};
constexpr const char* kFormats[] = {"auto", "dense", "bytes", "words", "sparse", "wide_sparse"};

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

Blanks make_blanks(const Rcpp::List& shares, size_t features) {
  Blanks blanks{shares["zero"], shares["missing"]};
  const auto is_sound = [=](const std::vector<double>& values) {
    return values.size() == features &&
           std::ranges::all_of(values, [](double x) { return x >= 0 && x <= 1; });
  };
  if (!is_sound(blanks.zero) || !is_sound(blanks.missing)) {
    fail(Fault::kModel, "The shares of zeros and missing values do not match the features.");
  }
  return blanks;
}

// From the cuts' lengths alone, because a copy of so many would take gigabytes.
void check_histogram_size(const Rcpp::List& cuts) {
  Index cells = 0;
  for (Index first = 0; first < round_up(cuts.size(), kRowAlignment); first += kBandFeatures) {
    Index symbols = 1;
    for (Index j = first; j < lesser<Index>(first + kBandFeatures, cuts.size()); ++j) {
      symbols = greater<Index>(symbols, Rf_xlength(cuts[j]) + 2);
    }
    cells += symbols * kBandFeatures;
  }
  if (cells > std::numeric_limits<int>::max()) {
    fail(Fault::kInput, "The features need a histogram of ", cells,
         " cells, but it must have fewer than 2^31. Lower `max_bin`, or use fewer columns.");
  }
}

// The mean number of symbols that a row stores, with its padding if it is sparse.
double symbols_a_row(const BinnedData& data) {
  if (!data.format.is_sparse()) return static_cast<double>(data.features.size());
  Index entries = 0;
  Index rows = 0;
  for (const Page& page : data.pages) {
    entries += page.shape.entries;
    rows += page.shape.slices() * kSliceRows;
  }
  return static_cast<double>(entries) / static_cast<double>(greater<Index>(rows, 1));
}

std::set<int> symbol_bits(const RowFormat& format) {
  if (format.is_sparse()) return {8 * format.entry_bytes};
  std::set<int> bits;
  for (const BandBytes band : format.bands) bits.insert(band.bits);
  return bits;
}

}  // namespace

Rcpp::List blanks_to_r(const Blanks& blanks) {
  return Rcpp::List::create(Rcpp::Named("zero") = blanks.zero,
                            Rcpp::Named("missing") = blanks.missing);
}

std::string name_of(Place place) {
  return kPlaces[std::to_underlying(place == Place::kHeap ? Place::kPinned : place)];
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
  check_histogram_size(cuts);
  std::vector<Feature> features;
  features.reserve(cuts.size());
  for (Index j = 0; j < cuts.size(); ++j) {
    Feature feature{Rcpp::as<std::vector<double>>(cuts[j]), categorical[j] != 0};
    if (feature.symbols() > (feature.categorical ? kSymbols : kMostSymbols) ||
        std::ranges::any_of(feature.cuts, [](double x) { return is_missing(x); }) ||
        !std::ranges::is_sorted(feature.cuts)) {
      fail(Fault::kModel, "The cuts of feature ", j + 1, " are damaged.");
    }
    features.push_back(std::move(feature));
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
  return Rcpp::List::create(Rcpp::Named("rows") = static_cast<double>(totals.rows),
                            Rcpp::Named("page_rows") = rows, Rcpp::Named("page_where") = places,
                            Rcpp::Named("page_bytes") = placed_bytes_to_r(placed_bytes(data.pages)),
                            Rcpp::Named("layout") = data.format.is_sparse() ? "sparse" : "dense",
                            Rcpp::Named("row_stride") = symbols_a_row(data),
                            Rcpp::Named("symbol_bits") = symbol_bits(data.format),
                            Rcpp::Named("weighted") = data.pages.at(0).shape.weighted);
}

}  // namespace ell::glue

namespace glue = ell::glue;

// The shares of zeros and of missing values in one batch.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_blanks(const Rcpp::List& columns, const Rcpp::List& run) {
  return glue::guarded([&] {
    ell::Context context = glue::make_context(run);
    ell::BlankCounter counter;
    counter.push(glue::make_batch(columns), context.team());
    return glue::blanks_to_r(counter.shares());
  });
}

// [[Rcpp::export(rng = false)]]
SEXP engine_data_new(const Rcpp::List& cuts, const Rcpp::LogicalVector& categorical,
                     const Rcpp::List& blanks, const std::string& format, double rows, int classes,
                     int outcomes, bool weighted, bool offset, const Rcpp::List& storage,
                     const Rcpp::List& run) {
  return glue::guarded([&] {
    auto handle = std::make_unique<glue::DataHandle>();
    if (SEXP other = storage["beside"]; !Rf_isNull(other)) {
      handle->budget = glue::handle_of<glue::DataHandle>(other).budget;
    }
    handle->budget.set_limits(glue::make_limits(storage));
    ell::Context context = glue::make_context(run, handle->budget);
    handle->data.features = glue::make_features(cuts, categorical);
    const ell::Blanks shares = glue::make_blanks(blanks, handle->data.features.size());
    handle->data.format = ell::choose_format(
        handle->data.features, shares, glue::enumerator<ell::FormatWish>(glue::kFormats, format));
    handle->data.totals.class_weights.resize(classes);
    handle->data.totals.residuals.resize(outcomes);
    ell::StoragePlan plan = glue::make_plan(storage, rows, context);
    plan.entries_a_row = ell::entries_a_row(shares);
    handle->builder.emplace(
        handle->data, ell::empty_shape(handle->data, weighted, offset, outcomes), plan, context);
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
Rcpp::List engine_data_finish(SEXP data, const Rcpp::List& run) {
  return glue::guarded([&] {
    auto& handle = glue::handle_of<glue::DataHandle>(data);
    ell::Context context = glue::make_context(run, handle.budget);
    glue::builder_of(handle).finish(context);
    handle.builder.reset();
    return glue::describe(handle.data);
  });
}
