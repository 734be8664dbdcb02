// Each row's margins and gradients.
//
// A row that reaches its leaf has no more use for its gradient, so the leaf's number takes its
// place. Margins get the leaves' values just before they are next read, when pruning is over.
#pragma once

#include <algorithm>
#include <mutex>
#include <vector>

#include "cpu/growth_plan.h"
#include "cpu/kernels.h"
#include "cpu/slabs.h"

namespace ell::cpu {

using ExponentCounts = std::array<std::array<Index, kExponentSlots>, 2>;

class RowState {
 public:
  RowState(const TrainingJob& job, Context& context);

  const std::vector<Slab>& slabs() const { return slabs_; }
  Index rows() const { return job_.rows; }
  Place place() const { return place_; }

  // An output's are followed by the next one's.
  Gradient* gradients(int output) const { return &gradients_[output * rows()]; }

  // Whether there are more mapped pages than the file cache can be trusted to hold.
  bool on_disk() const { return on_disk_; }

  // Computes every output's gradients, samples the rows, and counts the exponents of what is left
  // on this rank.
  std::vector<ExponentCounts> start_round(int round);

  // The sums of this rank's rows, for as many outputs as there are rules.
  std::vector<GradientSum> totals(int first_output, Span<const SplitRule> rules) const;

  // Leaves are numbered through a round. Vector leaves use the first output's gradients.
  static void note_leaf(Gradient& gradient, int leaf) { gradient.g = bit_cast<float>(leaf); }

  // `values` is [leaf][target].
  void end_round(std::vector<double> values) { leaf_values_ = std::move(values); }

  void write_margins(const double* margins) const {
    std::copy_n(margins, margins_.size(), margins_.data());
  }
  void write_gradients(const Gradient* gradients) const {
    std::copy_n(gradients, gradients_.size(), gradients_.data());
  }
  void read_margins(double* margins);

 private:
  template <class Visit>
  void for_each_slab(Index steps, Visit visit) const {
    team_.run(std::ssize(slabs_), steps, [&](Index index, int) { visit(slabs_[index]); });
  }

  void add_leaves(const Slab& slab);
  void count_sizes(const Slab& slab, SizeCounts& counts, std::mutex& mutex) const;

  const TrainingJob& job_;
  Team& team_;
  Comm& comm_;
  const Kernels& kernels_;
  Place place_;
  Array<double> margins_;
  Array<Gradient> gradients_;
  bool on_disk_;
  std::vector<Slab> slabs_;
  std::shared_ptr<void> slabs_claim_;
  std::vector<double> leaf_values_;  // that the margins have yet to get
};

}  // namespace ell::cpu
