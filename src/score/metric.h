// A figure that says how well margins fit their labels.
#pragma once

#include "score/label_columns.h"

namespace ell {

enum class MetricKind { kRmse };

struct MetricSettings {
  MetricKind kind;
};

class Metric {
 public:
  virtual ~Metric() = default;

  // `margins` is [output][row], on the device.
  virtual double measure(const double* margins) = 0;
};

}  // namespace ell
