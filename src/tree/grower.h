// The back ends' part of training: gradients, histograms, splits and routing.
#pragma once

#include <vector>

#include "data/cuts.h"
#include "data/page.h"
#include "data/row_format.h"
#include "loss/loss.h"
#include "tree/constraints.h"
#include "tree/node.h"
#include "tree/sampling.h"
#include "tree/settings.h"

namespace ell {

struct TrainingJob {
  const std::vector<Feature>& features;
  std::vector<Page> pages;
  Index rows;
  Loss loss;
  std::vector<double> intercept;
  TreeSettings settings;
  RowFormat format;
  SamplingSettings sampling{};
  bool vector_leaves = false;  // one tree a round serves every output; there are several
  Constraints constraints{};
  bool is_steered = false;  // gradients are written before each round, and no margins are kept
  int first_round = 0;      // for the draws
  bool is_sharded = false;  // other ranks have the rest of the rows, and this one may have none
};

// How many outputs each tree serves.
inline int targets_of(const TrainingJob& job) { return job.vector_leaves ? job.loss.outputs : 1; }

struct Round {
  std::vector<Tree> trees;           // a tree may hold nodes that cannot be reached from its root
  std::vector<double> leaf_vectors;  // [node][output], with vector leaves

  // Copies each tree out of the `nodes` that they share, in which their roots are first.
  void add_trees(Tree nodes, int roots);
};

// An infinite gradient has no integer, so the tree is one leaf of NaN.
inline Round diverged_round(const TrainingJob& job) {
  return {{Tree{{{}, {}, kMissing, 0, 0, 0, kLeaf, 0, 0, 0, 0}}},
          std::vector<double>(job.vector_leaves ? targets_of(job) : 0, kMissing)};
}

struct Traffic {
  Place row_state;
  Index hold_rows;    // that the card can take at once, of pages that are not on it
  Index moved_bytes;  // between the host and the card, while growing trees
};

class Grower {
 public:
  virtual ~Grower() = default;

  // Grows a round's trees, and adds them to the rows' margins.
  // If `more` will be asked for, the next round may be started.
  virtual Round grow_round(bool more) = 0;

  // These take [output][row] from any place: the margins to start from, and a steered round's
  // gradients.
  virtual void write_margins(const double* margins) = 0;
  virtual void write_gradients(const Gradient* gradients) = 0;

  // Writes the margins as a column-major matrix of rows by outputs.
  virtual void read_margins(double* margins) = 0;

  virtual Traffic traffic() = 0;
};

}  // namespace ell
