// One tree's SHAP values for a tile of rows, with a row in each vector lane. `model/explainer.h`
// has the method.
#pragma once

#include "cpu/kernels.h"

namespace ell::cpu {
namespace {

using Reals = double __attribute__((vector_size(8 * ELL_VECTOR_LANES)));
using Flags = std::int64_t __attribute__((vector_size(8 * ELL_VECTOR_LANES)));
using Sums = ShapSum __attribute__((vector_size(8 * ELL_VECTOR_LANES)));

ELL_SHARED Reals* as_vectors(double* values) { return reinterpret_cast<Reals*>(values); }
ELL_SHARED Flags* as_vectors(std::int64_t* flags) { return reinterpret_cast<Flags*>(flags); }
ELL_SHARED Sums* as_vectors(ShapSum* sums) { return reinterpret_cast<Sums*>(sums); }

ELL_SHARED Reals in_all_lanes(double x) { return x - Reals{}; }

ELL_SHARED Sums from_origin(Reals part) { return Sums(part) - bit_cast<ShapSum>(kShapOrigin); }

// For rows that are on, that were on until this edge, and that were off before it.
ELL_SHARED Reals by_state(Flags is_on, Flags was_on, double on, double off, double long_off) {
  const Flags other =
      (Flags(in_all_lanes(off)) & was_on) | (Flags(in_all_lanes(long_off)) & ~was_on);
  return Reals((Flags(in_all_lanes(on)) & is_on) | (other & ~is_on));
}

// kPoints is that of the quadrature, or zero for any number.
template <int kPoints>
class TreeExplainer {
 public:
  TreeExplainer(ShapTile& tile, const Quadrature& rule, int output)
      : tile_(tile),
        forest_(tile.predictor.view()),
        rule_(rule),
        vectors_(divide_up(tile.rows, ELL_VECTOR_LANES)),
        output_(output) {}

  void explain(int root) {
    const Level& top = tile_.levels[0];
    for (Index i = 0; i < vectors_; ++i) {
      as_vectors(top.is_on)[i] = ~Flags{};
      for (Index q = 0; q < points(); ++q) {
        as_vectors(top.product)[i * points() + q] = in_all_lanes(rule_.weights[q]);
      }
    }
    visit(root, 0);
  }

 private:
  using Level = ShapTile::Level;

  Index points() const { return kPoints > 0 ? kPoints : rule_.count; }

  void visit(int node, int depth) {
    const Step& step = forest_.steps[node];
    const Level& here = tile_.levels[depth];
    const Level& before = tile_.levels[tile_.explainer.earlier[node] + 1];
    Level& edge = tile_.levels[depth + 1];
    edge.column = step.column;
    find_sides(step, here.goes_right);
    for (const int side : {0, 1}) {
      const int child = step.left + side;
      const bool is_leaf = tile_.predictor.is_leaf(child);
      const double value =
          is_leaf ? tile_.explainer.scales[output_](forest_.value(child, output_)) : 1;
      const double share = tile_.explainer.shares[child];
      const double z = tile_.explainer.reaches[node] * share;
      for (int q = 0; q < points(); ++q) {
        edge.points[q] = EdgePoint(before.points[q].factor, z, value, rule_, q);
      }
      go_down(here, before, edge, side, share * value, is_leaf ? edge.sum : edge.product);
      if (tile_.sums.pairs != nullptr) keep_changes(before, edge);
      if (!is_leaf) visit(child, depth + 1);
      come_up(here, before, edge, side);
      if (tile_.sums.pairs != nullptr) add_pairs(depth + 1);
    }
  }

  ELL_SHARED void find_sides(const Step& step, std::int64_t* goes_right) const {
    double* x = &tile_.values[step.column * tile_.stride];
    if (step.level_set != kNoLevelSet) {
      for (Index row = 0; row < vectors_ * ELL_VECTOR_LANES; ++row) {
        goes_right[row] = -forest_.goes_right(step, x[row]);
      }
      return;
    }
    const Reals threshold = in_all_lanes(step.threshold);
    const bool missing_right = step.missing_right != 0;
    for (Index i = 0, vectors = vectors_; i < vectors; ++i) {
      const Reals values = as_vectors(x)[i];
      as_vectors(goes_right)[i] = missing_right ? ~(values < threshold) : values >= threshold;
    }
  }

  ELL_SHARED void go_down(const Level& here, const Level& before, const Level& edge, int side,
                          double ratio_long_off, double* __restrict out) const {
    const Flags to_left = Flags{} + (side - 1);
    const EdgePoint* __restrict point = edge.points;
    for (Index i = 0, vectors = vectors_; i < vectors; ++i) {
      const Flags was_on = as_vectors(before.is_on)[i];
      const Flags is_on = was_on & (as_vectors(here.goes_right)[i] ^ to_left);
      as_vectors(edge.is_on)[i] = is_on;
      for (Index q = 0; q < points(); ++q) {
        as_vectors(out)[i * points() + q] =
            as_vectors(here.product)[i * points() + q] *
            by_state(is_on, was_on, point[q].ratio_on, point[q].ratio_off, ratio_long_off);
      }
    }
  }

  ELL_SHARED static Reals change_of(const Level& before, const Level& edge, Index i,
                                    const EdgePoint& point) {
    return by_state(as_vectors(edge.is_on)[i], as_vectors(before.is_on)[i], point.change_on,
                    point.change_off, 0);
  }

  ELL_SHARED void come_up(const Level& here, const Level& before, const Level& edge,
                          int side) const {
    Sums* effects = as_vectors(&tile_.sums.effects[edge.column * tile_.stride]);
    Reals* sums = as_vectors(here.sum);
    const EdgePoint* __restrict point = edge.points;
    for (Index i = 0; i < vectors_; ++i) {
      Reals effect = in_all_lanes(kShapOrigin);
      for (Index q = 0, at = i * points(); q < points(); ++q, ++at) {
        const Reals sum = as_vectors(edge.sum)[at];
        effect += sum * change_of(before, edge, i, point[q]);
        sums[at] = side == 0 ? sum : sums[at] + sum;
      }
      effects[i] += from_origin(effect);
    }
  }

  ELL_SHARED void keep_changes(const Level& before, const Level& edge) const {
    for (Index i = 0; i < vectors_; ++i) {
      for (Index q = 0; q < points(); ++q) {
        as_vectors(edge.change)[i * points() + q] = change_of(before, edge, i, edge.points[q]);
      }
    }
  }

  // Pairs an edge with each one above it. Its own sums are no longer needed.
  ELL_SHARED void add_pairs(int depth) const {
    const Level& edge = tile_.levels[depth];
    Reals* parts = as_vectors(edge.sum);
    for (Index at = 0; at < vectors_ * points(); ++at) parts[at] *= as_vectors(edge.change)[at];
    for (const Level& above : Span<const Level>(&tile_.levels[1], depth - 1)) {
      if (above.column == edge.column) continue;
      Sums* pair =
          as_vectors(&tile_.sums.pairs[pair_index(above.column, edge.column) * tile_.stride]);
      for (Index i = 0; i < vectors_; ++i) {
        Reals sum = in_all_lanes(kShapOrigin);
        for (Index q = 0, at = i * points(); q < points(); ++q, ++at) {
          sum += parts[at] * as_vectors(above.change)[at];
        }
        pair[i] += from_origin(sum);
      }
    }
  }

  ShapTile& tile_;
  const ForestView forest_;
  const Quadrature& rule_;
  const Index vectors_;
  const int output_;
};

template <int kPoints>
void explain_with(ShapTile& tile, const Quadrature& rule, int root, int output) {
  TreeExplainer<kPoints>(tile, rule, output).explain(root);
}

inline void explain_tree(ShapTile& tile, int tree, int output) {
  const int root = tile.predictor.trees[tree].root;
  if (tile.predictor.is_leaf(root)) return;
  for (const Quadrature& rule : tile.explainer.rules[tile.explainer.points[tree]]) {
    const auto explain = rule.count == 2   ? explain_with<2>
                         : rule.count == 3 ? explain_with<3>
                         : rule.count == 4 ? explain_with<4>
                                           : explain_with<0>;
    explain(tile, rule, root, output);
  }
}

}  // namespace
}  // namespace ell::cpu
