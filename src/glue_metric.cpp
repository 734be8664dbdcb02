#include "glue_metric.h"

#include "boost/backend.h"
#include "glue_data.h"
#include "glue_loss.h"
#include "loss/intercept.h"

namespace ell::glue {
namespace {

constexpr const char* kMetrics[] = {"loss",
                                    "rmse",
                                    "mae",
                                    "mape",
                                    "error",
                                    "auc",
                                    "pr_auc",
                                    "ndcg",
                                    "map",
                                    "concordance",
                                    "neg_partial_loglik"};
constexpr const char* kJointLosses[] = {"none", "cox", "pairwise", "lambdamart"};

}  // namespace

MetricSettings metric_from_r(const Rcpp::List& metric) {
  return {enumerator<MetricKind>(kMetrics, metric["kind"]), metric["name"], metric["top"]};
}

JointLoss joint_loss_from_r(const Rcpp::List& family) {
  if (!family.containsElementNamed("joint")) return {};
  const Rcpp::List joint = family["joint"];
  return {enumerator<JointKind>(kJointLosses, joint["kind"]), joint["top"]};
}

}  // namespace ell::glue

namespace glue = ell::glue;

// For tests: the weighted gradients and Hessians of a joint loss, where the margins are the offset.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_joint_gradients(SEXP data, const Rcpp::List& family,
                                  const std::vector<int>& groups, const Rcpp::List& run) {
  return glue::guarded([&] {
    const auto& handle = glue::handle_of<glue::DataHandle>(data);
    ell::Context context = glue::make_context(run, handle.budget);
    const ell::Loss loss = ell::make_loss(glue::family_from_r(family), handle.data, context.comm());
    const auto scorer = ell::make_scorer(context);
    const auto scores = scorer->make_scores(
        {handle.data,
         handle.data.pages,
         {},
         {groups.empty() ? nullptr : groups.data(), static_cast<ell::Index>(groups.size())}},
        1);
    scores->restart({0});
    const auto objective = scorer->make_objective(loss, glue::joint_loss_from_r(family), *scores);
    const ell::Index rows = handle.data.totals.rows;
    std::vector<ell::Gradient> stored(rows);
    scorer->copy(stored.data(), objective->gradients(0), rows * ell::Index{sizeof(ell::Gradient)});
    Rcpp::NumericVector g(rows);
    Rcpp::NumericVector h(rows);
    for (ell::Index row = 0; row < rows; ++row) {
      g[row] = std::ldexp(double{stored[row].g}, loss.units().g);
      h[row] = std::ldexp(double{stored[row].h}, loss.units().h);
    }
    return Rcpp::List::create(Rcpp::Named("g") = g, Rcpp::Named("h") = h);
  });
}
