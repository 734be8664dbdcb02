// Training and prediction, and the forest as a plain R list.
#include "boost/backend.h"
#include "boost/train.h"
#include "glue_data.h"
#include "glue_loss.h"
#include "glue_tree.h"

namespace glue = ell::glue;
using ell::Fault;

namespace {

Rcpp::List forest_to_r(const ell::Forest& forest) {
  const auto* sets = reinterpret_cast<const Rbyte*>(forest.level_sets.data());
  Rcpp::NumericVector threshold = Rcpp::wrap(forest.threshold);
  std::replace_if(
      threshold.begin(), threshold.end(), [](double x) { return ell::is_missing(x); }, NA_REAL);
  Rcpp::NumericVector value = Rcpp::wrap(forest.value);
  if (forest.leaf_size > 1) {
    value.attr("dim") = Rcpp::Dimension(forest.leaf_size, forest.feature.size());
  }
  return Rcpp::List::create(
      Rcpp::Named("tree_start") = forest.tree_start, Rcpp::Named("feature") = forest.feature,
      Rcpp::Named("left") = forest.left, Rcpp::Named("threshold") = threshold,
      Rcpp::Named("missing_left") =
          Rcpp::LogicalVector(forest.missing_left.begin(), forest.missing_left.end()),
      Rcpp::Named("level_set") = forest.level_set, Rcpp::Named("value") = value,
      Rcpp::Named("gain") = forest.gain, Rcpp::Named("cover") = forest.cover,
      Rcpp::Named("level_sets") =
          Rcpp::RawVector(sets, sets + forest.level_sets.size() * sizeof(ell::SymbolSet)));
}

Rcpp::List usage_to_r(const ell::Trained& trained, const ell::Budget& budget) {
  const auto number = [](ell::Index count) { return static_cast<double>(count); };
  return Rcpp::List::create(
      Rcpp::Named("pages") = glue::placed_bytes_to_r(trained.page_bytes),
      Rcpp::Named("row_state") = glue::name_of(trained.traffic.row_state),
      Rcpp::Named("hold_rows") = number(trained.traffic.hold_rows),
      Rcpp::Named("moved_bytes") = number(trained.traffic.moved_bytes),
      Rcpp::Named("peak_host_bytes") = number(budget.peak(ell::Side::kHost)),
      Rcpp::Named("peak_device_bytes") = number(budget.peak(ell::Side::kDevice)));
}

template <class T>
std::vector<T> field(const Rcpp::List& forest, const char* name, int type) {
  if (!forest.containsElementNamed(name) || TYPEOF(forest[name]) != type) {
    ell::fail(Fault::kModel, "The model is damaged: its forest has no valid `", name, "`.");
  }
  return forest[name];
}

// Only what a walk needs.
ell::Forest forest_from_r(const Rcpp::List& list) {
  ell::Forest forest;
  forest.tree_start = field<int>(list, "tree_start", INTSXP);
  forest.feature = field<int>(list, "feature", INTSXP);
  forest.left = field<int>(list, "left", INTSXP);
  forest.threshold = field<double>(list, "threshold", REALSXP);
  forest.missing_left = field<int>(list, "missing_left", LGLSXP);
  forest.level_set = field<int>(list, "level_set", INTSXP);
  forest.value = field<double>(list, "value", REALSXP);
  if (SEXP value = list["value"]; Rf_isMatrix(value)) forest.leaf_size = Rf_nrows(value);
  const std::vector<Rbyte> sets = field<Rbyte>(list, "level_sets", RAWSXP);
  forest.level_sets.resize(sets.size() / sizeof(ell::SymbolSet));
  std::copy_n(sets.data(), forest.level_sets.size() * sizeof(ell::SymbolSet),
              reinterpret_cast<Rbyte*>(forest.level_sets.data()));
  return forest;
}

// A limit that is infinite becomes `none`.
int limit_from_r(double limit, int none) {
  return std::isinf(limit) ? none : static_cast<int>(limit);
}

ell::TrainingSettings settings_from_r(const Rcpp::List& settings) {
  const ell::TreeSettings tree{settings["learning_rate"],
                               limit_from_r(settings["max_depth"], ell::kAnyDepth),
                               settings["lambda"],
                               settings["alpha"],
                               settings["min_gain"],
                               settings["min_child_weight"],
                               settings["level_smoothing"],
                               settings["level_penalty"],
                               limit_from_r(settings["max_leaves"], ell::kAnyLeaves),
                               settings["max_step"]};
  const ell::SamplingSettings sampling{static_cast<ell::Key>(Rcpp::as<int>(settings["seed"])),
                                       settings["subsample"],
                                       Rcpp::as<std::string>(settings["sampling"]) == "gradient",
                                       settings["colsample"],
                                       settings["colsample_level"],
                                       settings["colsample_node"],
                                       Rcpp::as<std::vector<double>>(settings["column_weights"])};
  return {glue::family_from_r(settings["family"]),
          settings["rounds"],
          tree,
          sampling,
          settings["vector_leaves"],
          settings["keep_margins"],
          glue::constraints_from_r(settings["constraints"])};
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_train(SEXP data, const Rcpp::List& settings, const Rcpp::List& storage,
                        const Rcpp::List& run) {
  return glue::guarded([&] {
    auto& handle = glue::handle_of<glue::DataHandle>(data);
    handle.budget.set_limits(glue::make_limits(storage));
    ell::Context context = glue::make_context(run, handle.budget);
    const ell::Trained trained = ell::train(handle.data, settings_from_r(settings), context);
    const size_t outputs = trained.intercept.size();
    return Rcpp::List::create(
        Rcpp::Named("intercept") = trained.intercept,
        Rcpp::Named("forest") = forest_to_r(trained.forest),
        Rcpp::Named("usage") = usage_to_r(trained, handle.budget),
        Rcpp::Named("too_light") = trained.too_light,
        Rcpp::Named("margins") =
            arma::mat(trained.margins.data(), trained.margins.size() / outputs, outputs));
  });
}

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
    const ell::Predictor predictor(forest_from_r(forest), intercept, link, batch.width());
    ell::Context context = glue::make_context(run);
    ell::predict(predictor, batch, out.begin(), context);
    return out;
  });
}
