// A trainer that R holds between rounds.
#include "boost/trainer.h"
#include "cpu/runner.h"
#include "glue_data.h"
#include "glue_forest.h"
#include "glue_loss.h"
#include "glue_metric.h"
#include "glue_tree.h"
#include "memory/gpu.h"

namespace glue = ell::glue;

namespace {

struct TrainerHandle : glue::Handle {
  TrainerHandle(const Rcpp::List& run, const ell::Budget& shared)
      : context(glue::make_context(run, shared)) {}

  std::vector<Rcpp::RObject> data;  // all that the trainer reads
  ell::Context context;
  std::optional<ell::Trainer> trainer;
};

// R code runs between rounds, and may have freed the data or chosen another card.
TrainerHandle& resume(SEXP pointer) {
  auto& handle = glue::handle_of<TrainerHandle>(pointer);
  for (const Rcpp::RObject& data : handle.data) glue::handle_of<glue::DataHandle>(data);
  if (handle.context.on_gpu()) ell::gpu::select(handle.context.device());
  return handle;
}

// NULL, or an integer or logical for each row.
ell::Span<const int> by_row(SEXP values, const ell::BinnedData& data) {
  if (Rf_isNull(values)) return {};
  if ((TYPEOF(values) != INTSXP && TYPEOF(values) != LGLSXP) ||
      XLENGTH(values) != data.totals.rows) {
    ell::fail(ell::Fault::kInternal, "Expected one integer for each row.");
  }
  return {INTEGER(values), XLENGTH(values)};
}

ell::TrainingSettings settings_from_r(const Rcpp::List& settings) {
  const ell::SamplingSettings sampling{static_cast<ell::Key>(Rcpp::as<int>(settings["seed"])),
                                       settings["subsample"],
                                       Rcpp::as<std::string>(settings["sampling"]) == "gradient",
                                       settings["colsample"],
                                       settings["colsample_level"],
                                       settings["colsample_node"],
                                       Rcpp::as<std::vector<double>>(settings["column_weights"])};
  return {glue::family_from_r(settings["family"]),
          glue::tree_settings_from_r(settings),
          sampling,
          settings["vector_leaves"],
          glue::constraints_from_r(settings["constraints"]),
          settings["rate_varies"],
          settings["dropout"],
          settings["parallel_trees"],
          settings["caller_finds_gradients"],
          glue::joint_loss_from_r(settings["family"])};
}

ell::TrainingPlan plan_from_r(const Rcpp::List& plan, const ell::BinnedData& data,
                              TrainerHandle& handle) {
  ell::TrainingPlan made{settings_from_r(plan["settings"]),
                         by_row(plan["held_out"], data),
                         by_row(plan["groups"], data),
                         {},
                         {},
                         {},
                         Rcpp::as<std::vector<double>>(plan["intercept"])};
  for (const Rcpp::List set : Rcpp::List(plan["watched"])) {
    const ell::BinnedData* own = nullptr;
    if (SEXP pointer = set["data"]; !Rf_isNull(pointer)) {
      own = &glue::handle_of<glue::DataHandle>(pointer).data;
      handle.data.emplace_back(pointer);
    }
    const ell::BinnedData& rows = own != nullptr ? *own : data;
    made.watched.push_back(
        {own, by_row(set["rows"], rows), by_row(set["groups"], rows), set["where"]});
  }
  for (const Rcpp::List metric : Rcpp::List(plan["metrics"])) {
    made.metrics.push_back(glue::metric_from_r(metric));
  }
  if (SEXP forest = plan["forest"]; !Rf_isNull(forest)) {
    made.forest = glue::whole_forest_from_r(forest);
  }
  return made;
}

Rcpp::List usage_to_r(const ell::Trainer& trainer, const ell::Budget& budget) {
  const auto number = [](ell::Index count) { return static_cast<double>(count); };
  const ell::Traffic traffic = trainer.traffic();
  return Rcpp::List::create(
      Rcpp::Named("pages") = glue::placed_bytes_to_r(trainer.page_bytes()),
      Rcpp::Named("row_state") = glue::name_of(traffic.row_state),
      Rcpp::Named("hold_rows") = number(traffic.hold_rows),
      Rcpp::Named("moved_bytes") = number(traffic.moved_bytes),
      Rcpp::Named("sent_bytes") = number(trainer.sent_bytes()),
      Rcpp::Named("peak_host_bytes") = number(budget.peak(ell::Side::kHost)),
      Rcpp::Named("peak_device_bytes") = number(budget.peak(ell::Side::kDevice)));
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP engine_trainer_new(SEXP data, const Rcpp::List& plan, const Rcpp::List& storage,
                        const Rcpp::List& run) {
  return glue::guarded([&] {
    auto& binned = glue::handle_of<glue::DataHandle>(data);
    binned.budget.set_limits(glue::make_limits(storage));
    auto handle = std::make_unique<TrainerHandle>(run, binned.budget);
    handle->data.emplace_back(data);
    handle->trainer.emplace(binned.data, plan_from_r(plan, binned.data, *handle), handle->context);
    return glue::own(std::move(handle));
  });
}

// Grows a round for each rate. Gives the metrics of each set after each round, in that nesting.
// [[Rcpp::export(rng = false)]]
std::vector<double> engine_trainer_grow(SEXP pointer, const std::vector<double>& rates, bool more) {
  return glue::guarded([&] {
    ell::Trainer& trainer = *resume(pointer).trainer;
    std::vector<double> figures;
    for (size_t i = 0; i < rates.size(); ++i) {
      trainer.grow_round(rates[i], more || i + 1 < rates.size());
      if (i == 0) trainer.expect_rounds(static_cast<ell::Index>(rates.size()) - 1);
      const std::vector<double> measured = trainer.measure();
      figures.insert(figures.end(), measured.begin(), measured.end());
    }
    return figures;
  });
}

// [[Rcpp::export(rng = false)]]
void engine_trainer_begin(SEXP pointer) {
  glue::guarded([&] { resume(pointer).trainer->begin_round(); });
}

// [[Rcpp::export(rng = false)]]
std::vector<double> engine_trainer_end(SEXP pointer, double rate,
                                       const Rcpp::NumericVector& gradients,
                                       const Rcpp::NumericVector& hessians,
                                       const Rcpp::NumericVector& weights) {
  return glue::guarded([&] {
    ell::Trainer& trainer = *resume(pointer).trainer;
    const ell::Index count = trainer.rows() * trainer.outputs();
    if (gradients.size() != count || hessians.size() != count ||
        (weights.size() != 0 && weights.size() != trainer.rows())) {
      ell::fail(ell::Fault::kInternal, "Expected a gradient for each row and output.");
    }
    trainer.end_round(rate, gradients.begin(), hessians.begin(),
                      weights.size() > 0 ? weights.begin() : nullptr);
    return trainer.measure();
  });
}

// Sets count from 1, and 0 is the training rows.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix engine_trainer_margins(SEXP pointer, int set, const std::string& link) {
  return glue::guarded([&] {
    TrainerHandle& handle = resume(pointer);
    ell::Trainer& trainer = *handle.trainer;
    const ell::Index rows = trainer.rows_of(set - 1);
    if (rows > std::numeric_limits<int>::max()) {
      ell::fail(ell::Fault::kInput, "R cannot hold a matrix of ", rows, " rows.");
    }
    Rcpp::NumericMatrix margins = Rcpp::no_init(static_cast<int>(rows), trainer.outputs());
    ell::prefer_huge_pages(margins.begin(), margins.size() * ell::Index{sizeof(double)});
    trainer.read_margins(set - 1, margins.begin());
    const ell::InverseLink inverse = glue::link_from_r(link);
    if (inverse == ell::InverseLink::kIdentity) return margins;
    const auto respond = [=, values = margins.begin(),
                          outputs = trainer.outputs()](ell::Index row) {
      ell::to_response(inverse, values + row, rows, outputs);
    };
    ell::cpu::Runner(handle.context).each(rows, ell::Index{20} * trainer.outputs(), respond);
    return margins;
  });
}

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_trainer_baseline(SEXP pointer, int round) {
  return glue::guarded([&] {
    const ell::Baseline baseline = resume(pointer).trainer->baseline_after(round);
    return Rcpp::List::create(Rcpp::Named("round") = round, Rcpp::Named("time") = baseline.time,
                              Rcpp::Named("log_hazard") = baseline.log_hazard);
  });
}

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_trainer_result(SEXP pointer) {
  return glue::guarded([&] {
    const TrainerHandle& handle = resume(pointer);
    const ell::Trainer& trainer = *handle.trainer;
    return Rcpp::List::create(Rcpp::Named("intercept") = trainer.intercept(),
                              Rcpp::Named("forest") = glue::forest_to_r(trainer.forest()),
                              Rcpp::Named("usage") = usage_to_r(trainer, handle.context.budget()),
                              Rcpp::Named("too_light") = trainer.too_light());
  });
}
