// How often each feature is zero or missing, which decides the format of the pages.
#pragma once

#include <vector>

#include "base/threads.h"
#include "data/column.h"

namespace ell {

// Shares of the rows, for each feature.
struct Blanks {
  std::vector<double> zero;
  std::vector<double> missing;
};

// Counts a sample of the rows. A row's number in the stream says whether it is in the sample, so
// neither the batching nor the input's class matters. Weights play no part, as they play none in a
// page's size.
class BlankCounter {
 public:
  void push(const Batch& batch, Team& team);
  Blanks shares() const;

 private:
  Index rows_ = 0;
  double counted_rows_ = 0;
  Blanks counts_;
};

}  // namespace ell
