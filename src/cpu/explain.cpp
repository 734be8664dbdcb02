// SHAP values and interactions on the CPU, a tile of rows at a time.
#include <algorithm>
#include <memory>

#include "cpu/backend.h"
#include "cpu/kernels.h"

namespace ell::cpu {
namespace {

constexpr Index kLineRows = 8;

// More rows share the cost of an edge's factors, until their sums outgrow the cache.
Index rows_of_a_tile(Index rows, Index sums_a_row, int threads) {
  constexpr Index kSumsInCache = Index{1} << 17;
  const Index most = std::clamp<Index>(kSumsInCache / greater<Index>(sums_a_row, 1), 32, 104);
  return round_up(lesser(most, divide_up(rows, threads)), kLineRows);
}

void read_rows(const Batch& batch, Index first, ShapTile& tile) {
  tile.rows = static_cast<int>(lesser(tile.stride, batch.rows - first));
  for (Index column = 0; column < tile.predictor.columns(); ++column) {
    double* values = &tile.values[column * tile.stride];
    batch.features[tile.predictor.used_features[column]].copy(first, tile.rows, values);
    std::fill(values + tile.rows, values + tile.stride, 0);
  }
}

// Threads share the faults of a large result's first touch.
void clear(double* out, Index count, Team& team) {
  constexpr Index kPiece = Index{1} << 18;
  team.run(divide_up(count, kPiece), count, [&](Index piece, int) {
    std::fill(out + piece * kPiece, out + lesser((piece + 1) * kPiece, count), 0);
  });
}

}  // namespace

void explain(ReadyForest& forest, const Explainer& explainer, const Batch& batch, bool with_pairs,
             double* out, Context& context) {
  const Predictor& predictor = forest.predictor();
  Team& team = context.team();
  const Kernels& kernels = kernels_for(context.instructions());
  const Index width = batch.width() + 1;
  const Index output_stride = batch.rows * (with_pairs ? width * width : width);
  clear(out, output_stride * predictor.outputs(), team);

  const Index sums_a_row = ShapSums::count_a_row(predictor.columns(), with_pairs);
  const Index tile_rows = rows_of_a_tile(batch.rows, sums_a_row, team.size());
  std::vector<std::unique_ptr<ShapTile>> tiles(team.size());
  const auto explain_tile = [&](Index first, int worker) {
    if (!tiles[worker]) {
      tiles[worker] =
          std::make_unique<ShapTile>(predictor, explainer, tile_rows, with_pairs, context.budget());
    }
    ShapTile& tile = *tiles[worker];
    read_rows(batch, first, tile);
    for (int output = 0; output < predictor.outputs(); ++output) {
      std::fill_n(tile.all_sums.data(), tile.all_sums.size(), 0);
      for_each_tree_of(predictor, output, [&](int tree) {
        kernels.explain_tree(tile, tree, output);
        if (worker == 0) context.poll();
      });
      const ShapResult result{out + output * output_stride + first, batch.rows, width,
                              predictor.used_features.data(), predictor.columns()};
      for (Index column = 0; column < predictor.columns(); ++column) {
        result.write(tile.sums, explainer.scales[output], column, 0, tile.rows);
      }
    }
  };

  const Index steps_a_row = 4 * std::ssize(predictor.values) + sums_a_row;
  const Index step = tile_rows * 32 * team.size();
  for (Index first = 0; first < batch.rows; first += step) {
    const Index rows = lesser(step, batch.rows - first);
    team.run(divide_up(rows, tile_rows), rows * steps_a_row,
             [&](Index tile, int worker) { explain_tile(first + tile * tile_rows, worker); });
    context.advance(rows);
  }
}

}  // namespace ell::cpu
