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

class TileWriter {
 public:
  TileWriter(ShapTile& tile, const Batch& batch, Index first)
      : tile_(tile), batch_(batch), first_(first), width_(batch.width() + 1) {}

  void write_effects(double baseline, double* out) const {
    const std::vector<int>& features = tile_.predictor.used_features;
    for (Index column = 0; column < tile_.predictor.columns(); ++column) {
      std::copy_n(&tile_.effects[column * tile_.stride], tile_.rows, at(out, features[column]));
    }
    write_baseline(baseline, at(out, batch_.width()));
  }

  // A feature's own term is what its interactions leave of its effect.
  void write_interactions(double baseline, double* out) const {
    const std::vector<int>& features = tile_.predictor.used_features;
    for (Index a = 0; a < tile_.predictor.columns(); ++a) {
      double* own = &tile_.effects[a * tile_.stride];
      for (Index b = 0; b < tile_.predictor.columns(); ++b) {
        if (a == b) continue;
        const double* pair = &tile_.pairs[pair_index(a, b) * tile_.stride];
        double* halves = at(out, features[a] * width_ + features[b]);
        for (int row = 0; row < tile_.rows; ++row) own[row] -= halves[row] = pair[row] / 2;
      }
      std::copy_n(own, tile_.rows, at(out, features[a] * (width_ + 1)));
    }
    write_baseline(baseline, at(out, width_ * width_ - 1));
  }

 private:
  double* at(double* out, Index column) const { return out + column * batch_.rows + first_; }

  void write_baseline(double baseline, double* out) const {
    for (int row = 0; row < tile_.rows; ++row) {
      out[row] = starting_margin(baseline, batch_.offset, first_ + row);
    }
  }

  ShapTile& tile_;
  const Batch& batch_;
  Index first_;
  Index width_;
};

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

void explain(const Predictor& predictor, const Explainer& explainer, const Batch& batch,
             bool with_pairs, double* out, Context& context) {
  Team& team = context.team();
  const Kernels& kernels = kernels_for(context.instructions());
  const Index width = batch.width() + 1;
  const Index output_stride = batch.rows * (with_pairs ? width * width : width);
  clear(out, output_stride * predictor.outputs(), team);

  const Index sums_a_row = with_pairs ? pair_index(predictor.columns(), 0) : predictor.columns();
  const Index tile_rows = rows_of_a_tile(batch.rows, sums_a_row, team.size());
  const int trees_a_round = predictor.outputs() / predictor.leaf_size;
  std::vector<std::unique_ptr<ShapTile>> tiles(team.size());
  const auto explain_tile = [&](Index first, int worker) {
    if (!tiles[worker]) {
      tiles[worker] =
          std::make_unique<ShapTile>(predictor, explainer, tile_rows, with_pairs, context.budget());
    }
    ShapTile& tile = *tiles[worker];
    read_rows(batch, first, tile);
    const TileWriter writer(tile, batch, first);
    for (int output = 0; output < predictor.outputs(); ++output) {
      std::fill_n(tile.effects.data(), tile.effects.size(), 0);
      std::fill_n(tile.pairs.data(), tile.pairs.size(), 0);
      for (int tree = output % trees_a_round; tree < predictor.tree_count();
           tree += trees_a_round) {
        kernels.explain_tree(tile, tree, output / trees_a_round);
        if (worker == 0) context.poll();
      }
      const auto write = with_pairs ? &TileWriter::write_interactions : &TileWriter::write_effects;
      (writer.*write)(explainer.baseline[output], out + output * output_stride);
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
