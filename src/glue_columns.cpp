// R's vectors as the engine's columns.
#include <unordered_map>

#include "base/maths.h"
#include "glue.h"

namespace ell::glue {
namespace {

constexpr Index kLabelsBetweenChecks = 1 << 18;

// Shared R strings have one address, so labels are matched without reading them.
std::shared_ptr<const Column::LabelCodes> label_codes(SEXP keys, Span<const int> codes) {
  if (TYPEOF(keys) != STRSXP || XLENGTH(keys) != codes.size()) {
    fail(Fault::kInternal, "A character column has no codes.");
  }
  auto table = std::make_shared<Column::LabelCodes>(codes.size());
  for (Index i = 0; i < codes.size(); ++i) {
    if ((i + 1) % kLabelsBetweenChecks == 0) check_interrupt();
    table->emplace(STRING_ELT(keys, i), codes[i]);
  }
  return table;
}

Column make_column(SEXP vector, Index first, Index rows, SEXP codes, SEXP keys) {
  if (!Rf_isVectorAtomic(vector) || first < 0 || first + rows > XLENGTH(vector)) {
    fail(Fault::kInput, "A column is shorter than its table.");
  }
  Column column;
  if (TYPEOF(codes) == INTSXP) column.level_codes = {INTEGER_RO(codes), XLENGTH(codes)};
  switch (TYPEOF(vector)) {
    case REALSXP:
      column.type =
          Rf_inherits(vector, "integer64") ? Column::Type::kInteger64 : Column::Type::kDouble;
      column.data = REAL_RO(vector) + first;
      break;
    case INTSXP:
      column.type = TYPEOF(codes) == INTSXP ? Column::Type::kLevel : Column::Type::kInteger;
      column.data = INTEGER_RO(vector) + first;
      break;
    case LGLSXP:
      column.type = Column::Type::kInteger;
      column.data = LOGICAL_RO(vector) + first;
      break;
    case STRSXP:
      column.type = Column::Type::kLabel;
      column.data = static_cast<const void*>(STRING_PTR_RO(vector) + first);
      column.label_codes = label_codes(keys, column.level_codes);
      break;
    default:
      fail(Fault::kInternal, "A column has a type that the engine cannot read.");
  }
  return column;
}

// The slots of a matrix that R has found valid.
class SparseTable {
 public:
  SparseTable(SEXP values, SEXP rows, SEXP starts) {
    if (TYPEOF(values) != REALSXP || TYPEOF(rows) != INTSXP || TYPEOF(starts) != INTSXP) {
      fail(Fault::kInput, "A sparse matrix has a slot of the wrong type.");
    }
    all_ = {INTEGER_RO(rows), REAL_RO(values), lesser<Index>(XLENGTH(rows), XLENGTH(values))};
    starts_ = {INTEGER_RO(starts), XLENGTH(starts)};
  }

  Column column(Index j) const {
    if (j < 0 || j + 1 >= starts_.size() || starts_[j] < 0 || starts_[j] > starts_[j + 1] ||
        starts_[j + 1] > all_.count) {
      fail(Fault::kInput, "A column lies outside its sparse matrix.");
    }
    return Column::of_entries(
        {all_.rows + starts_[j], all_.values + starts_[j], starts_[j + 1] - starts_[j]});
  }

 private:
  SparseEntries all_{};
  Span<const int> starts_;
};

std::optional<SparseTable> find_sparse_table(const Rcpp::List& columns, const Rcpp::List& vectors) {
  if (!columns.containsElementNamed("sparse_index") || Rf_isNull(columns["sparse_index"])) {
    return std::nullopt;
  }
  const Rcpp::IntegerVector index = columns["sparse_index"];
  return SparseTable(vectors.at(0), vectors.at(index.at(0) - 1), vectors.at(index.at(1) - 1));
}

Column expand(const Column& column, Batch& batch) {
  const auto values = std::make_shared<std::vector<double>>(batch.rows);
  column.copy(0, batch.rows, values->data());
  batch.owned.push_back(values);
  return Column::of_doubles(values->data());
}

const double* doubles_or_null(SEXP vector, Index rows) {
  if (Rf_isNull(vector)) return nullptr;
  if (TYPEOF(vector) != REALSXP || XLENGTH(vector) != rows) {
    fail(Fault::kInternal, "Weights and offsets must be one double for each row.");
  }
  return REAL_RO(vector);
}

}  // namespace

Batch make_batch(const Rcpp::List& columns, SEXP weights, SEXP offset) {
  const Rcpp::List vectors = columns["vectors"];
  const Rcpp::IntegerVector vector = columns["vector"];
  const Rcpp::IntegerVector within = columns["column"];
  const Rcpp::NumericVector scale = columns["scale"];
  const Rcpp::NumericVector origin = columns["origin"];
  const Rcpp::NumericVector anchor = columns["anchor"];
  const Rcpp::List codes = columns["codes"];
  const Rcpp::List keys = columns["keys"];
  const Index width = vector.size();
  for (const Index size :
       {within.size(), scale.size(), origin.size(), anchor.size(), codes.size(), keys.size()}) {
    if (size != width) fail(Fault::kModel, "The description of the columns is damaged.");
  }
  Batch batch;
  batch.rows = static_cast<Index>(Rcpp::as<double>(columns["rows"]));
  batch.features.resize(width);
  const std::optional<SparseTable> sparse = find_sparse_table(columns, vectors);
  for (Index j = 0; j < width; ++j) {
    if (vector[j] == NA_INTEGER) continue;
    Column& column = batch.features[j];
    if (sparse && vector[j] == 1) {
      column = sparse->column(within[j] - Index{1});
      if (scale[j] == 1 && origin[j] == 0 && is_missing(anchor[j])) continue;
      // Only a feature that training had as large 64-bit integers needs a map.
      column = expand(column, batch);
    } else {
      column = make_column(vectors.at(vector[j] - 1), (within[j] - Index{1}) * batch.rows,
                           batch.rows, codes[j], keys[j]);
    }
    column.scale = scale[j];
    column.origin = origin[j];
    if (!is_missing(anchor[j])) column.stretch.emplace(anchor[j]);
  }
  batch.weights = doubles_or_null(weights, batch.rows);
  batch.offset = doubles_or_null(offset, batch.rows);
  return batch;
}

}  // namespace ell::glue

namespace glue = ell::glue;
using ell::Index;

// The type of each column that is a factor or plain numbers, and NA for the rest. A call of R for
// each column would be most of the cost of predicting a row.
// [[Rcpp::export(rng = false)]]
Rcpp::CharacterVector engine_usual_types(const Rcpp::List& columns) {
  const Rcpp::CharacterVector names{"number", "factor", "ordered"};
  Rcpp::CharacterVector types(columns.size(), NA_STRING);
  for (Index j = 0; j < columns.size(); ++j) {
    SEXP x = columns[j];
    if (Rf_isArray(x) || (TYPEOF(x) != REALSXP && TYPEOF(x) != INTSXP)) continue;
    if (!Rf_isObject(x)) types[j] = names[0];
    if (Rf_isFactor(x)) types[j] = names[Rf_isOrdered(x) ? 2 : 1];
  }
  return types;
}

// Counts the rows of each level of a factor, or of each distinct string.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_tally(SEXP x, SEXP weights) {
  return glue::guarded([&] {
    const Index count = XLENGTH(x);
    const double* weight = glue::doubles_or_null(weights, count);
    std::vector<double> rows;
    std::vector<double> weighted_rows;
    Rcpp::CharacterVector labels;
    if (TYPEOF(x) == STRSXP) {
      const SEXP* strings = STRING_PTR_RO(x);
      std::unordered_map<SEXP, size_t> found;
      for (Index row = 0; row < count; ++row) {
        if ((row + 1) % glue::kLabelsBetweenChecks == 0) glue::check_interrupt();
        if (strings[row] == NA_STRING) continue;
        const size_t label = found.try_emplace(strings[row], found.size()).first->second;
        if (label == rows.size()) rows.push_back(0), weighted_rows.push_back(0);
        ++rows[label];
        if (weight == nullptr || weight[row] > 0) ++weighted_rows[label];
      }
      labels = Rcpp::CharacterVector(found.size());
      // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): each has its own place
      for (const auto& [string, label] : found) {
        SET_STRING_ELT(labels, static_cast<Index>(label), string);
      }
    } else {
      SEXP declared = Rf_getAttrib(x, R_LevelsSymbol);
      if (!Rf_isNull(declared)) labels = declared;
      const int* levels = INTEGER_RO(x);
      rows = ell::count_levels({levels, count}, labels.size(), nullptr);
      weighted_rows =
          weight != nullptr ? ell::count_levels({levels, count}, labels.size(), weight) : rows;
    }
    return Rcpp::List::create(Rcpp::Named("labels") = labels, Rcpp::Named("rows") = rows,
                              Rcpp::Named("weighted_rows") = weighted_rows);
  });
}

// Carries on the survey of an integer64 feature, from its `anchor` and the bits of its `far`
// values. Gives both anew, and stops at two values that are `merged`, with the `row` of the second.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_survey_integer64(SEXP x, int column, double rows, SEXP weights, double anchor,
                                   const std::vector<double>& far) {
  return glue::guarded([&] {
    const auto count = static_cast<Index>(rows);
    const ell::Column view =
        glue::make_column(x, (column - Index{1}) * count, count, R_NilValue, R_NilValue);
    if (view.type != ell::Column::Type::kInteger64) {
      ell::fail(ell::Fault::kInput, "An integer64 column is damaged.");
    }
    const auto* values = static_cast<const std::int64_t*>(view.data);
    const double* weight = glue::doubles_or_null(weights, count);
    ell::StretchSurvey survey;
    if (!ell::is_missing(anchor)) survey.anchor = anchor;
    for (const double bits : far) survey.add(ell::bit_cast<std::int64_t>(bits));

    std::vector<std::string> merged;
    Index row = 0;
    for (; row < count && merged.empty(); ++row) {
      if ((row + 1) % glue::kLabelsBetweenChecks == 0) glue::check_interrupt();
      if (weight != nullptr && weight[row] == 0) continue;
      if (const auto twin = survey.add(values[row])) {
        merged = {std::to_string(*twin), std::to_string(values[row])};
      }
    }
    std::vector<double> kept;
    kept.reserve(survey.far_values.size());
    for (const auto& entry : survey.far_values) kept.push_back(ell::bit_cast<double>(entry.second));
    return Rcpp::List::create(Rcpp::Named("anchor") = survey.anchor.value_or(NA_REAL),
                              Rcpp::Named("far") = kept, Rcpp::Named("merged") = merged,
                              Rcpp::Named("row") = static_cast<double>(row));
  });
}

// Each cut as a value of its column, given that column's anchor.
// [[Rcpp::export(rng = false)]]
std::vector<double> engine_unstretch(std::vector<double> cuts, const std::vector<double>& anchors) {
  return glue::guarded([&] {
    for (size_t i = 0; i < cuts.size(); ++i) {
      if (!ell::is_missing(anchors.at(i))) cuts[i] = ell::Stretch(anchors[i]).invert(cuts[i]);
    }
    return cuts;
  });
}
