// The quantile sketch of a stream of rows. It works on fixed blocks of the rows that have weight,
// merged in a fixed order, so neither the batching nor the device changes a cut.
#pragma once

#include <memory>
#include <vector>

#include "data/sparse_sketch.h"
#include "data/summariser.h"

namespace ell {

class Sketch {
 public:
  using MakeSummariser = std::unique_ptr<Summariser> (*)(Index columns, int max_bin,
                                                         Context& context);

  Sketch(Index features, int max_bin, MakeSummariser make_summariser,
         SparseSketch::MakeWorker make_worker);

  ~Sketch();

  // Saying which batch is the last spares a copy of its final rows.
  void push(const Batch& batch, bool last, Context& context);

  // Each ends the stream. The cuts are those of all ranks' rows, and the summaries of this one's.
  const std::vector<std::vector<double>>& cuts(Context& context);
  std::vector<Summary> summaries(Context& context);

 private:
  void push_whole_table(const Batch& batch, Context& context);
  void push_rows(Span<const Column> columns, const Batch& batch, bool last, Context& context);
  Index hold(Span<const Column> columns, const Batch& batch, Index first, Context& context);
  Batch held_batch() const;
  void push_held(Context& context);
  void push_block(Block block, Context& context);
  void append_cuts(Context& context);
  void go_sparse(Context& context);
  void finish_sparse(const Batch& last, Context& context);
  void record(Index feature, const Summary& summary, const Context& context);
  void make_places(Index features, const Context& context);
  void claim_kept(const Context& context);

  Index features_;
  int max_bin_;
  MakeSummariser make_summariser_;
  SparseSketch::MakeWorker make_worker_;
  std::unique_ptr<Summariser> summariser_;
  std::unique_ptr<SparseSketch> sparse_;  // takes over at the first sparse batch, on either device
  std::shared_ptr<void> claim_;           // on the vectors here and in the summariser
  bool trim_ = false;
  Index blocks_ = 0;
  // The rows of a block that is not yet full.
  std::vector<std::vector<double>> held_;
  std::vector<double> held_weights_;
  int held_rows_ = 0;
  std::vector<std::vector<double>> cuts_;
  // One of several ranks keeps summaries in place of cuts, until the others' are there too.
  std::vector<Summary> kept_;
  std::shared_ptr<void> kept_claim_;
};

}  // namespace ell
