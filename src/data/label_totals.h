// What training must know of the labels before it starts, gathered while they are binned.
#pragma once

#include <optional>
#include <vector>

#include "base/exact_sum.h"
#include "base/threads.h"
#include "data/page.h"

namespace ell {

// Of one outcome, less the offset.
struct ResidualTotals {
  double largest = 0;  // in size
  ExactSum weighted;
};

struct LabelTotals {
  Index rows = 0;
  Index weighted_rows = 0;
  std::optional<Index> first_non_binary_row;
  double largest_weight = 0;
  ExactSum weight;
  std::vector<ResidualTotals> residuals = std::vector<ResidualTotals>(1);  // for each outcome
  std::vector<ExactSum> class_weights;  // empty for a numeric outcome

  int outcomes() const { return static_cast<int>(residuals.size()); }

  // Adds the view's rows after those already counted.
  void append(const PageView& page, Team& team);

 private:
  void append_row(const PageView& page, int row);
  void append(const LabelTotals& later);
};

}  // namespace ell
