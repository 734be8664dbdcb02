#include "glue_metric.h"

namespace ell::glue {
namespace {

constexpr const char* kMetrics[] = {"rmse"};

}  // namespace

MetricSettings metric_from_r(const Rcpp::List& metric) {
  return {enumerator<MetricKind>(kMetrics, metric["kind"])};
}

}  // namespace ell::glue
