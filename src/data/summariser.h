// The back ends' part of the sketch: a stack of summaries for each column.
#pragma once

#include <vector>

#include "data/column.h"
#include "data/cuts.h"
#include "data/summary.h"
#include "memory/context.h"

namespace ell {

constexpr int kBlockRows = 16384;

// Entries in the summary of 2^level blocks. Each prune adds at most 1 / size to the error in rank,
// so sizes grow with the level, and with the bins, until they hold every row.
constexpr int summary_size(int level, int max_bin = kSymbols) {
  return static_cast<int>(
      lesser((1024 + 256 * level) * divide_up(max_bin, kSymbols), Index{kBlockRows} << level));
}

// The most that a column's stack holds while `blocks` blocks are pushed, with a spare for merging.
constexpr Index stack_bytes(Index blocks, int max_bin) {
  Index entries = 0;
  int level = 0;
  for (; blocks >> level != 0; ++level) entries += summary_size(level, max_bin);
  return (entries + 2 * Index{summary_size(level, max_bin)}) *
         static_cast<Index>(sizeof(SummaryEntry));
}

// At most kBlockRows rows. Weights are positive, and their sums are exact in any order.
struct Block {
  Span<const Column> columns;
  Index first;
  int rows;
  const double* weights;       // of these rows, or null
  int size = summary_size(0);  // of its summary
};

class Summariser {
 public:
  virtual ~Summariser() = default;

  // Pushes the block's summary. Then, for each of `merge_sizes`, replaces the top two summaries
  // with their merge, pruned to that size.
  virtual void push(const Block& block, const std::vector<int>& merge_sizes, Context& context) = 0;

  // Merges likewise, and pops the top summary.
  virtual std::vector<Summary> pop(const std::vector<int>& merge_sizes, Context& context) = 0;
};

// The same steps for one column on one thread of the host.
class ColumnSummariser {
 public:
  virtual ~ColumnSummariser() = default;

  virtual Summary summarise(const Block& block, const Column& column) = 0;

  // Leaves the merge in `older`, pruned to `size`, which neither of the two may exceed.
  virtual void merge(Summary& older, Summary newer, int size) = 0;
};

}  // namespace ell
