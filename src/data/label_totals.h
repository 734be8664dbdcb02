// What training must know of the labels before it starts, gathered while they are binned.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "base/exact_sum.h"
#include "base/threads.h"
#include "data/page.h"

namespace ell {

class Comm;

// Adds the other ranks' parts to each sum.
void add_other_ranks(const std::vector<ExactSum*>& sums, Comm& comm);

// The largest of the ranks' values, none of which is NaN.
double largest_of_ranks(double value, Comm& comm);

// Whether an outcome is the code of one of so many classes.
inline bool is_class(double y, Index classes) {
  return y >= 0 && y < static_cast<double>(classes) &&
         y == static_cast<double>(static_cast<Index>(y));
}

// The kinds of number, of which a family may refuse some. Fractions lie between 0 and 1.
enum NumberKind { kNegative, kZero, kFraction, kOne, kWholeAboveOne, kOtherAboveOne, kNumberKinds };

// Of one outcome, less the offset.
struct ResidualTotals {
  double largest = 0;  // in size
  ExactSum weighted;
  // Where the outcome itself is first of each kind, whatever the row's weight.
  std::array<std::optional<Index>, kNumberKinds> first_row;
};

struct LabelTotals {
  Index rows = 0;
  Index weighted_rows = 0;
  double largest_weight = 0;
  double largest_outcome = 0;  // of the first column, or 0 if none is positive
  ExactSum weight;
  std::vector<ResidualTotals> residuals = std::vector<ResidualTotals>(1);  // for each outcome
  std::vector<ExactSum> class_weights;  // empty for a numeric outcome

  int outcomes() const { return static_cast<int>(residuals.size()); }

  // Adds the view's rows after those already counted.
  void append(const PageView& page, Team& team);

  // The totals of all ranks' rows. Each `first_row` stays this rank's own.
  LabelTotals of_all_ranks(Comm& comm) const;

 private:
  void append_block(const PageView& block);
  void add_classes(const double* classes, Span<const double> weights);
  void append(const LabelTotals& later);
};

}  // namespace ell
