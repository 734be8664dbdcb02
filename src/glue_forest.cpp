#include "glue_forest.h"

namespace ell::glue {
namespace {

template <class T>
std::vector<T> field(const Rcpp::List& forest, const char* name, int type) {
  if (!forest.containsElementNamed(name) || TYPEOF(forest[name]) != type) {
    fail(Fault::kModel, "The model is damaged: its forest has no valid `", name, "`.");
  }
  return forest[name];
}

template <class Vector, class T>
Vector copy_to_r(const std::vector<T>& values) {
  Vector copy = Rcpp::no_init(std::ssize(values));
  populate(copy.begin(), copy.size() * Index{sizeof(T)});
  std::ranges::copy(values, copy.begin());
  return copy;
}

}  // namespace

Rcpp::List forest_to_r(const Forest& forest) {
  const auto* sets = reinterpret_cast<const Rbyte*>(forest.level_sets.data());
  const auto integers = copy_to_r<Rcpp::IntegerVector, int>;
  const auto numbers = copy_to_r<Rcpp::NumericVector, double>;
  Rcpp::NumericVector threshold = numbers(forest.threshold);
  std::replace_if(
      threshold.begin(), threshold.end(), [](double x) { return is_missing(x); }, NA_REAL);
  Rcpp::NumericVector value = numbers(forest.value);
  if (forest.leaf_size > 1) {
    value.attr("dim") = Rcpp::Dimension(forest.leaf_size, forest.feature.size());
  }
  return Rcpp::List::create(
      Rcpp::Named("tree_start") = forest.tree_start,
      Rcpp::Named("feature") = integers(forest.feature),
      Rcpp::Named("left") = integers(forest.left), Rcpp::Named("threshold") = threshold,
      Rcpp::Named("missing_left") = copy_to_r<Rcpp::LogicalVector>(forest.missing_left),
      Rcpp::Named("level_set") = integers(forest.level_set), Rcpp::Named("value") = value,
      Rcpp::Named("gain") = numbers(forest.gain), Rcpp::Named("cover") = numbers(forest.cover),
      Rcpp::Named("level_sets") =
          Rcpp::RawVector(sets, sets + forest.level_sets.size() * sizeof(SymbolSet)));
}

Forest forest_from_r(const Rcpp::List& list) {
  Forest forest;
  forest.tree_start = field<int>(list, "tree_start", INTSXP);
  forest.feature = field<int>(list, "feature", INTSXP);
  forest.left = field<int>(list, "left", INTSXP);
  forest.threshold = field<double>(list, "threshold", REALSXP);
  forest.missing_left = field<int>(list, "missing_left", LGLSXP);
  forest.level_set = field<int>(list, "level_set", INTSXP);
  forest.value = field<double>(list, "value", REALSXP);
  if (SEXP value = list["value"]; Rf_isMatrix(value)) forest.leaf_size = Rf_nrows(value);
  const std::vector<Rbyte> sets = field<Rbyte>(list, "level_sets", RAWSXP);
  forest.level_sets.resize(sets.size() / sizeof(SymbolSet));
  std::copy_n(sets.data(), forest.level_sets.size() * sizeof(SymbolSet),
              reinterpret_cast<Rbyte*>(forest.level_sets.data()));
  return forest;
}

Forest whole_forest_from_r(const Rcpp::List& list) {
  Forest forest = forest_from_r(list);
  forest.gain = field<double>(list, "gain", REALSXP);
  forest.cover = field<double>(list, "cover", REALSXP);
  return forest;
}

}  // namespace ell::glue
