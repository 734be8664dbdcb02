// From margins to predictions on the scale of the outcome, for both devices.
#pragma once

#include <cmath>

#include "base/maths.h"

namespace ell {

// kSorted puts a row's outputs in rising order, so that quantiles never cross.
enum class InverseLink { kIdentity, kLog, kLogit, kSoftmax, kSorted };

// The probability of an event and its complement, each accurate when small.
struct Chances {
  double yes;
  double no;
};

ELL_SHARED Chances logistic(double margin) {
  const double odds = exp_of_negative(-fabs(margin));
  const double likelier = 1 / (1 + odds);
  const double rarer = odds * likelier;
  return {margin < 0 ? rarer : likelier, margin < 0 ? likelier : rarer};
}

template <int kLanes>
class Softmax {
 public:
  ELL_SHARED Softmax(const double* margins, Index stride, int classes) {
    double sum[kLanes] = {};
    for (int i = 0; i < kLanes; ++i) top_[i] = margins[i];
    for (int k = 1; k < classes; ++k) {
      for (int i = 0; i < kLanes; ++i) top_[i] = greater(top_[i], margins[k * stride + i]);
    }
    for (int k = 0; k < classes; ++k) {
      for (int i = 0; i < kLanes; ++i) sum[i] += exp_of_negative(margins[k * stride + i] - top_[i]);
    }
    for (int i = 0; i < kLanes; ++i) share_[i] = 1 / sum[i];
  }

  ELL_SHARED double probability(int lane, double margin) const {
    return exp_of_negative(margin - top_[lane]) * share_[lane];
  }

  // Minus the logarithm of that.
  ELL_SHARED double surprise(int lane, double margin) const {
    return (top_[lane] - margin) - log_of(share_[lane]);
  }

 private:
  double top_[kLanes];
  double share_[kLanes];
};

// By insertion, since the values are nearly in order already.
ELL_SHARED void sort_outputs(double* values, Index stride, int outputs) {
  for (int k = 1; k < outputs; ++k) {
    const double value = values[k * stride];
    int at = k;
    for (; at > 0 && values[(at - 1) * stride] > value; --at) {
      values[at * stride] = values[(at - 1) * stride];
    }
    values[at * stride] = value;
  }
}

// Where `sort_outputs()` would put output k.
ELL_SHARED int sorted_position(const double* values, Index stride, int outputs, int k) {
  const double value = values[k * stride];
  int position = 0;
  for (int j = 0; j < outputs; ++j) {
    position += (j < k ? values[j * stride] <= value : values[j * stride] < value) ? 1 : 0;
  }
  return position;
}

// Replaces one row's margins with its predictions on the scale of the outcome.
ELL_SHARED void to_response(InverseLink link, double* margins, Index stride, int outputs) {
  if (link == InverseLink::kIdentity) return;
  if (link == InverseLink::kSorted) return sort_outputs(margins, stride, outputs);
  if (link == InverseLink::kSoftmax) {
    const Softmax<1> softmax(margins, stride, outputs);
    for (int k = 0; k < outputs; ++k) {
      margins[k * stride] = softmax.probability(0, margins[k * stride]);
    }
    return;
  }
  for (int k = 0; k < outputs; ++k) {
    double& margin = margins[k * stride];
    if (!is_missing(margin))
      margin = link == InverseLink::kLog ? exp_of(margin) : logistic(margin).yes;
  }
}

ELL_SHARED double starting_margin(double intercept, const double* offset, Index row) {
  return offset != nullptr ? intercept + offset[row] : intercept;
}

}  // namespace ell
