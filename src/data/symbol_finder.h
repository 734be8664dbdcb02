// Finds values' symbols among one feature's cuts. A table over evenly spaced buckets gives the
// first symbol that a value could have, which for most columns leaves one comparison to make.
#pragma once

#include <vector>

#include "base/portable.h"

namespace ell {

class SymbolFinder {
 public:
  explicit SymbolFinder(const std::vector<double>& cuts);

  // For symbols of 8 or 16 bits.
  template <class Out>
  void find(const double* values, int count, Out* symbols) const;

 private:
  // Never falls as x rises. Bucket 0 is for missing values alone.
  struct Buckets {
    double low = 0;
    double high = 0;
    double per_unit = 0;

    int of(double x) const;
  };

  Buckets buckets_;
  std::vector<std::uint16_t> first_symbol_;  // of each bucket
  std::vector<double> ceilings_;  // the value at which each symbol ends; then NaN, as padding
  int first_step_ = 1;            // of a binary search that covers the fullest bucket
};

// The same symbols by binary search, for features that have too few values to repay a table.
void search_symbols(const std::vector<double>& cuts, const double* values, int count,
                    std::uint16_t* symbols);

}  // namespace ell
