// The table as a round's histograms read it.
//
// If the round has a sample of the columns, and there is room, they are copied into rows of their
// own, with histograms to match. Otherwise the rows are the pages', and the features that are left
// out are padding in their bands.
#pragma once

#include <vector>

#include "cpu/row_state.h"

namespace ell::cpu {

class SampledTable {
 public:
  SampledTable(const TrainingJob& job, const RowState& rows, Context& context);

  // Of one target's histogram, in any round.
  Index most_cells() const { return most_cells_; }

  bool on_disk() const { return rows_.on_disk() && !copies_; }

  // Whether the layout has only the round's features.
  bool is_compact() const { return copies_; }

  void start_round(int round);

  // These number the features in their own way, which keeps their order.
  const HistogramLayout& layout() const { return layout_; }
  const RowFormat& format() const { return copies_ ? format_ : job_.format; }
  const std::vector<Slab>& slabs() const { return copies_ ? slabs_ : rows_.slabs(); }
  ColumnMask mask(int output, int depth, Key path) const;

  // The job's number for one of them.
  int feature(int number) const { return copies_ ? sampler_.columns()[number] : number; }

  // Of sparse rows, with their padding.
  Index entries() const { return entries_; }

 private:
  void mask_bands();
  void copy_dense();
  void copy_sparse();
  void copy_entries(Index slab);

  const TrainingJob& job_;
  const RowState& rows_;
  Team& team_;
  const Kernels& kernels_;
  ColumnSampler sampler_;
  bool samples_;
  bool copies_ = false;
  HistogramLayout layout_;
  Index most_cells_;
  Index entries_ = 0;

  RowFormat format_;
  std::vector<Slab> slabs_;
  Array<std::uint32_t> words_;
  std::vector<Index> first_words_;  // of each slab, and then the end
};

}  // namespace ell::cpu
