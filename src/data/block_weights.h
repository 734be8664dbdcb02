// The weights of the sketch's blocks, and of the runs of blocks that it merges.
#pragma once

#include <cmath>
#include <vector>

#include "data/summariser.h"

namespace ell {

// A block's weights become multiples of one power of two, few enough bits wide that their sums are
// exact.
double weight_unit(Span<const double> weights);

inline double round_weight(double weight, double unit) {
  return greater(std::rint(weight / unit), 1.0) * unit;
}

// 2^level blocks, from a multiple of as many.
struct BlockRun {
  int level;
  Index first;

  Index end() const { return first + (Index{1} << level); }
  BlockRun earlier_half() const { return {level - 1, first}; }
  BlockRun later_half() const { return {level - 1, earlier_half().end()}; }
};

// Cuts a stream of rows into blocks, and sums each run of them just as merging summaries does.
class BlockWeights {
 public:
  // Starts after `blocks` blocks whose weights are never asked for.
  explicit BlockWeights(Index blocks = 0) : units_(blocks) {}

  // Gives the row of the batch before which each block closes.
  std::vector<Index> add_rows(Index rows, const double* weights);

  // Closes the last block, if it has rows.
  void close();

  Index closed() const { return std::ssize(units_); }
  bool is_weighted() const { return is_weighted_; }
  double unit(Index block) const { return units_[block]; }

  // Of the run's closed blocks.
  double total(BlockRun run) const;

  // The least run that has every closed block.
  BlockRun whole() const;

 private:
  bool is_weighted_ = false;
  Index open_rows_ = 0;
  std::vector<double> open_weights_;
  std::vector<double> units_;
  std::vector<std::vector<double>> totals_;  // by level
};

}  // namespace ell
