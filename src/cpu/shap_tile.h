// One thread's working space for the SHAP values of a tile of rows.
#pragma once

#include <vector>

#include "memory/array.h"
#include "model/explainer.h"

namespace ell::cpu {

// Of two different columns, in a triangle.
inline Index pair_index(Index a, Index b) {
  const Index high = greater(a, b);
  return high * (high - 1) / 2 + lesser(a, b);
}

struct ShapTile {
  // What an edge does at one point of the quadrature. A row is "on" while it follows all the splits
  // on the edge's feature, and "off" from this edge on if it does not follow this one.
  struct Point {
    double inverse;  // of the feature's factor for a row that is on
    double slope;    // of its logarithm
    double ratio_on;
    double ratio_off;
    double change_on;
    double change_off;
  };

  // A node on the current path, and the edge that leads to it.
  struct Level {
    int column;
    double share;  // of the cover that follows all the splits on that column so far
    Point* points;
    // For each row, all bits or none:
    std::int64_t* is_on;
    std::int64_t* goes_right;
    // For each vector of rows, and within it for each point:
    double* product;
    double* sum;
    double* change;
  };

  // `most_rows` fills whole cache lines.
  ShapTile(const Predictor& forest, const Explainer& facts, Index most_rows, bool with_pairs,
           const Budget& budget)
      : predictor(forest),
        explainer(facts),
        stride(most_rows),
        values(budget, Place::kHeap, forest.columns() * stride),
        effects(budget, Place::kHeap, forest.columns() * stride),
        pairs(budget, Place::kHeap, with_pairs ? pair_index(forest.columns(), 0) * stride : 0),
        levels(facts.depth + 1) {
    const auto count = std::ssize(levels);
    const auto points = std::ssize(facts.rules);
    const Index cells = points * stride;
    points_.resize(count * points);
    flags_ = {budget, Place::kHeap, count * 2 * stride};
    cells_ = {budget, Place::kHeap, count * 3 * cells};
    for (Index i = 0; i < count; ++i) {
      std::int64_t* flags = &flags_[i * 2 * stride];
      double* first = &cells_[i * 3 * cells];
      levels[i] = {-1,
                   1,
                   points_.data() + i * points,
                   flags,
                   flags + stride,
                   first,
                   first + cells,
                   first + 2 * cells};
    }
  }

  const Predictor& predictor;
  const Explainer& explainer;
  Index stride;
  int rows = 0;
  // By the forest's columns, or their pairs, and then by row:
  Array<double> values;
  Array<double> effects;
  Array<double> pairs;  // twice the interactions, if they are wanted
  std::vector<Level> levels;

 private:
  std::vector<Point> points_;
  Array<std::int64_t> flags_;
  Array<double> cells_;
};

}  // namespace ell::cpu
