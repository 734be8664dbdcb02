// One thread's working space for the SHAP values of a tile of rows.
#pragma once

#include <vector>

#include "memory/array.h"
#include "model/explainer.h"
#include "model/shap_sums.h"

namespace ell::cpu {

struct ShapTile {
  // A node on the current path, and the edge that leads to it.
  struct Level {
    int column;
    EdgePoint* points;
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
        all_sums(budget, Place::kHeap,
                 ShapSums::count_a_row(forest.columns(), with_pairs) * stride),
        sums(ShapSums::at(all_sums.data(), forest.columns(), with_pairs, stride)),
        levels(facts.depth + 1) {
    const auto count = std::ssize(levels);
    const Index points = Quadrature::kMostPoints;
    const Index cells = points * stride;
    points_.resize(count * points);
    flags_ = {budget, Place::kHeap, count * 2 * stride};
    cells_ = {budget, Place::kHeap, count * 3 * cells};
    for (Index i = 0; i < count; ++i) {
      std::int64_t* flags = &flags_[i * 2 * stride];
      double* first = &cells_[i * 3 * cells];
      levels[i] = {-1,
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
  Array<double> values;  // by the forest's columns, and then by row
  Array<ShapSum> all_sums;
  ShapSums sums;
  std::vector<Level> levels;

 private:
  std::vector<EdgePoint> points_;
  Array<std::int64_t> flags_;
  Array<double> cells_;
};

}  // namespace ell::cpu
