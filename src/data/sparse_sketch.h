// The sketch of a stream that has sparse columns. It gives the dense sketch's summaries, bit for
// bit, but goes column by column and visits only the blocks in which a column has entries.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "data/block_weights.h"

namespace ell {

class SparseSketch {
 public:
  using MakeWorker = std::unique_ptr<ColumnSummariser> (*)(const Context& context);
  // Called once for each feature, on any thread.
  using Take = std::function<void(Index feature, Summary&& summary)>;

  // Follows `blocks` blocks, whose summaries must be adopted.
  SparseSketch(Index features, int max_bin, Index blocks, MakeWorker make_worker);
  ~SparseSketch();

  // Takes each feature's summary of a run, which comes before those that it has taken so far.
  void adopt(BlockRun run, std::vector<Summary> summaries);

  void push(const Batch& batch, Context& context);

  // Ends the stream with `last`, which may have no rows and no columns.
  void finish(const Batch& last, const Take& take, Context& context);

 private:
  struct Stream;
  class Worker;
  struct Arrival;

  Arrival receive(const Batch& batch);
  template <class Work>
  void for_each_column(const Arrival& arrival, bool is_last, Context& context, Work work);

  Index features_;
  int max_bin_;
  MakeWorker make_worker_;
  BlockWeights weights_;
  std::vector<Stream> streams_;  // none until a batch is kept
  std::shared_ptr<void> claim_;
};

}  // namespace ell
