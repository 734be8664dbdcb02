// Metrics, from the `engine` element of what `check_metrics()` gives, and joint losses, from
// `family_for_engine()`.
#pragma once

#include "glue.h"
#include "score/joint.h"
#include "score/metric.h"

namespace ell::glue {

MetricSettings metric_from_r(const Rcpp::List& metric);
JointLoss joint_loss_from_r(const Rcpp::List& family);

}  // namespace ell::glue
