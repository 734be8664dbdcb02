// Builds the histograms of a batch of nodes and finds their best splits, on all threads.
//
// A piece is some bands of one node, for all its targets. Whoever finishes a piece subtracts and
// scans it at once, while it is in cache, so the threads meet only at the end of the batch. Pages
// on disk are taken a window at a time, for all the pieces, so that a batch reads them once.
#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include "cpu/router.h"
#include "cpu/sampled_table.h"

namespace ell::cpu {

// One node's search for a split.
struct Search {
  int node = 0;
  GradientSum* histogram = nullptr;     // [target][cell]
  const GradientSum* totals = nullptr;  // for each target
  bool wanted = false;                  // if not, the histogram only serves the sibling
  ColumnMask mask{};                    // empty if every feature of the round may be used
  Monotony monotony{};
  Split best{};  // its feature has the SampledTable's number
};

// A node whose histogram is built from its rows, and the sibling whose histogram follows from that.
struct Siblings {
  Search built;
  Search derived;  // if wanted, its histogram is the parent's on entry
  VectorRule rule;
  const Gradient* gradients;  // of the first target
  int tree;
  int place;   // of `built`
  Index rows;  // likewise
};

class SplitFinder {
 public:
  SplitFinder(const TrainingJob& job, const SampledTable& table, const Router& router,
              Context& context);

  // Fills in each search's best split.
  void find(Span<Siblings> pairs) { fill(pairs, true); }

  // The same in two steps, between which the ranks add up the histograms that are built.
  void build(Span<Siblings> pairs) { fill(pairs, false); }
  void search(Span<Siblings> pairs, Index first_band, Index end_band);

  // One target's sums in the left child of a search's best split.
  GradientSum left_of(const Search& search, int target) const;

 private:
  struct Piece {
    Siblings* pair;
    Index first_band;
    Index bands;
    Index tasks_a_window;
    Index tasks;
    Index finished = 0;
    std::mutex mutex;

    Piece(Siblings* of, Index first, Index count, Index parts, Index windows)
        : pair(of),
          first_band(first),
          bands(count),
          tasks_a_window(parts),
          tasks(parts * windows) {}
  };

  struct Task {
    Piece* piece;
    Index first_slab;  // within the window
    Index end_slab;
    Index steps;
  };

  Index slabs() const { return static_cast<Index>(table_.slabs().size()); }
  Span<const Band> bands(Index first, Index count) const {
    return {&table_.layout().bands[first], count};
  }
  BandCells cells(const Search& search, Index first_band, Index count) const;
  Index bands_within(Index first, Index end, Index most_cells) const;
  Index steps_for(Index rows, Index first_band, Index count) const;

  void fill(Span<Siblings> pairs, bool searches);
  Index plan(Span<Siblings> pairs);
  void plan_pair(Siblings& pair, Index grain, Index windows);
  void run(const Task& task, int worker);
  void add_rows(const Task& task, const BandCells& sums, bool from_zero) const;
  void finish_bands(Siblings& pair, Index first, Index end, bool unpairs, bool searches);
  void search_bands(Siblings& pair, Index first, Index count);

  Team& team_;
  Comm& comm_;
  const Kernels& kernels_;
  const SampledTable& table_;
  const Router& router_;
  Index rows_;
  int targets_;
  Layers layers_;
  Index window_slabs_;
  Index partial_cells_;         // for each layer
  Array<GradientSum> partial_;  // for each worker
  std::deque<Piece> pieces_;
  std::vector<Task> tasks_;
  bool searches_ = true;  // whoever finishes a piece
  std::mutex result_mutex_;
};

}  // namespace ell::cpu
