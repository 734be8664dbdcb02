// The kernels for SHAP values: see `model/explainer.h`. They only queue work.
#pragma once

#include "cuda/conveyor.h"
#include "model/explainer.h"
#include "model/shap_sums.h"

namespace ell::cuda {

// A `Predictor` and an `Explainer` on the card.
struct ShapForest {
  ForestView forest;
  const double* shares;
  const int* earlier;
  const double* reaches;
  const ShapScale* scales;
  const int* features;
  int columns;
};

// One pass over a tree, for one output.
struct ShapPass {
  Quadrature rule;
  int root;
  int nodes;
  int output;
  Index first_edge;  // in its launch's table
};

// Passes with as many points as each other, which one launch takes.
struct ShapLaunch {
  const ShapPass* passes;
  int count;
  int points;
  int depth;  // the greatest
};

struct ShapRows {
  const double* values;  // by the forest's columns
  int rows;
  ShapSum* sums;  // by output
  bool with_pairs;

  // From a row on.
  ELL_SHARED ShapSums sums_of(Index output, Index columns, int row) const {
    ShapSum* own = sums + output * ShapSums::count_a_row(columns, with_pairs) * rows;
    return ShapSums::at(own + row, columns, with_pairs, rows);
  }
};

// What an edge does at one point to a row in one state: on, turned off, or off before.
struct alignas(16) ShapAction {
  double ratio;
  double change;
};

constexpr int kRowStates = 3;

void spread_values(const Conveyor::Chunk& chunk, Index columns, double* values);

// The working space of one block.
Index shap_stack_bytes(int points, int depth);

// Adds the passes' parts to the rows' sums. `table` has room for their edges' actions, and `stacks`
// for one block or more.
void add_shap_parts(const gpu::Stream& stream, const ShapForest& forest, const ShapLaunch& passes,
                    const ShapRows& rows, ShapAction* table, Span<char> stacks);

// `out` has been cleared.
void write_shap_values(const gpu::Stream& stream, const ShapForest& forest, const ShapRows& rows,
                       Index width, double* out);

}  // namespace ell::cuda
