// Prediction on the CPU: a tile of rows goes down every tree while it is in cache.
#include <algorithm>

#include "cpu/backend.h"
#include "cpu/sparse_tiles.h"
#include "memory/array.h"

namespace ell::cpu {
namespace {

constexpr int kTileRows = 256;
constexpr int kAtOnce = 8;
// Not a multiple of the cache's way size, or all a row's values would compete for one set.
constexpr Index kStride = kTileRows + 8;

template <int kLanes>
void add_leaves(const ForestView& forest, int tree, const double* rows, Index stride,
                double* margins, Index output_stride) {
  if (forest.leaf_size > 1) {
    forest.add_vector_tree<kLanes>(tree, rows, stride, margins, output_stride);
  } else {
    forest.add_tree<kLanes>(tree, rows, stride, margins + tree % forest.outputs * output_stride);
  }
}

void walk_tile(const Predictor& predictor, const Batch& batch, Index first, int rows,
               const double* tile, Index stride, double* out) {
  const ForestView forest = predictor.view();
  if (forest.outputs <= 0) return;
  for (int output = 0; output < forest.outputs; ++output) {
    double* margins = out + output * batch.rows + first;
    for (int row = 0; row < rows; ++row) {
      margins[row] = starting_margin(forest.intercept[output], batch.offset, first + row);
    }
  }
  for (int tree = 0; tree < forest.tree_count; ++tree) {
    int row = 0;
    for (; row + kAtOnce <= rows; row += kAtOnce) {
      add_leaves<kAtOnce>(forest, tree, tile + row, stride, out + first + row, batch.rows);
    }
    for (; row < rows; ++row) {
      add_leaves<1>(forest, tree, tile + row, stride, out + first + row, batch.rows);
    }
  }
  for (int row = 0; row < rows; ++row) {
    to_response(predictor.link, out + first + row, batch.rows, forest.outputs);
  }
}

void predict_tile(const Predictor& predictor, const Batch& batch, Index first, double* tile,
                  double* out) {
  const auto rows = static_cast<int>(lesser<Index>(kTileRows, batch.rows - first));
  for (Index column = 0; column < predictor.columns(); ++column) {
    batch.features[predictor.used_features[column]].copy(first, rows, tile + column * kStride);
  }
  walk_tile(predictor, batch, first, rows, tile, kStride, out);
}

}  // namespace

void predict(const Predictor& predictor, const Batch& batch, double* out, Context& context) {
  Team& team = context.team();
  const Index walk_steps = 20 * static_cast<Index>(predictor.trees.size());
  if (batch.has_sparse()) {
    const auto walk = [&](Index first, int rows, const double* tile, Index stride) {
      walk_tile(predictor, batch, first, rows, tile, stride, out);
    };
    return visit_sparse_tiles(batch, predictor.used_features, walk_steps, walk, context);
  }
  std::vector<Array<double>> tiles(team.size());
  const Index steps_a_row = predictor.columns() + walk_steps;
  const Index step = Index{kTileRows} * 64 * team.size();
  for (Index first = 0; first < batch.rows; first += step) {
    const Index rows = lesser(step, batch.rows - first);
    team.run(divide_up(rows, kTileRows), rows * steps_a_row, [&](Index tile, int worker) {
      tiles[worker].reserve(context.budget(), Place::kHeap, predictor.columns() * kStride);
      predict_tile(predictor, batch, first + tile * kTileRows, tiles[worker].data(), out);
    });
    context.advance(rows);
  }
}

}  // namespace ell::cpu
