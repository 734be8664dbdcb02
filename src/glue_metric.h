// Metrics, from the `engine` element of what `check_metrics()` gives.
#pragma once

#include "glue.h"
#include "score/metric.h"

namespace ell::glue {

MetricSettings metric_from_r(const Rcpp::List& metric);

}  // namespace ell::glue
