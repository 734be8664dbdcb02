// A figure that says how well margins fit their labels.
#pragma once

#include <string>

#include "base/error.h"
#include "score/label_columns.h"

namespace ell {

enum class MetricKind {
  kLoss,
  kRmse,
  kMae,
  kMape,
  kError,
  kAuc,
  kPrAuc,
  kNdcg,
  kMap,
  kConcordance,
  kPartialLikelihood
};

struct MetricSettings {
  MetricKind kind;
  std::string name;
  int top;  // how many of each group's first rows count, for kNdcg and kMap

  // `cause` is what the rows have or lack.
  [[noreturn]] void refuse(const LabelColumns& labels, const char* cause) const {
    fail(Fault::kInput, "The metric \"", name, "\" is undefined on the validation set of ",
         labels.all_rows, labels.all_rows == 1 ? " row" : " rows", ", which has ", cause, ".");
  }
};

// A metric that is undefined on its labels refuses them when it is made.
class Metric {
 public:
  virtual ~Metric() = default;

  // `margins` is [output][row], on the device.
  virtual double measure(const double* margins) = 0;
};

}  // namespace ell
