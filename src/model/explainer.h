// What SHAP values need to know of a forest, beside its splits, and their arithmetic.
//
// Let a leaf of value v have the distinct features j on its path. A row follows all the splits on j
// (o_j = 1) or does not (0), and a share z_j of the cover follows them. At t, the feature's factor
// is z_j + (o_j - z_j) t. The leaf then gives feature i the Shapley value
//   v (o_i - z_i) * integral over t from 0 to 1 of the product of the other features' factors.
// That is a polynomial, so Gauss-Legendre quadrature with half as many points as features is exact.
// An interaction is half the same with two features taken out of the product.
//
// Going down a tree, each point of the quadrature keeps the product of the path's factors. Coming
// up, it keeps the sum over the leaves below of that product times their values. A feature's part
// of that sum is the slope of the logarithm of its factor, and each edge adds what it changes of
// that slope, so a path may meet a feature any number of times.
#pragma once

#include <vector>

#include "model/predictor.h"
#include "model/shap_sums.h"

namespace ell {

// Some points within (0, 1), and their weights: as many as one pass over a tree takes.
struct Quadrature {
  static constexpr int kMostPoints = 8;

  int count;
  double points[kMostPoints];
  double weights[kMostPoints];
  double slopes_off[kMostPoints];  // of the logarithm of a factor whose o is 0: -1 / (1 - t)
};

// A feature's factor at t, for a row that is "on": one that has followed all the splits on it.
struct Factor {
  double value = 1;
  double inverse = 1;
  double slope = 0;  // of its logarithm

  Factor() = default;
  ELL_SHARED Factor(double z, double t)
      : value(z + (1 - z) * t), inverse(1 / value), slope((1 - z) * inverse) {}
};

// What an edge does to the product and to the slope, for rows that stay on and rows that it turns
// off. For those that were off before, the ratio is its share and the slope stays.
struct EdgePoint {
  Factor factor;
  double ratio_on;
  double ratio_off;
  double change_on;
  double change_off;

  EdgePoint() = default;

  // The ratios include `value`, which is 1 unless the edge ends at a leaf.
  ELL_SHARED EdgePoint(const Factor& before, double z, double value, const Quadrature& rule, int q)
      : factor(z, rule.points[q]),
        ratio_on(factor.value * (before.inverse * value)),
        ratio_off(z * (1 - rule.points[q]) * (before.inverse * value)),
        change_on(factor.slope - before.slope),
        change_off(rule.slopes_off[q] - before.slope) {}
};

// Visits the trees that add to one output, in order.
template <class Visit>
void for_each_tree_of(const Predictor& predictor, int output, Visit visit) {
  const int trees_a_round = predictor.outputs() / predictor.leaf_size;
  for (int tree = output % trees_a_round; tree < predictor.tree_count(); tree += trees_a_round) {
    visit(tree);
  }
}

struct Explainer {
  // For each node, its share of its parent's cover.
  std::vector<double> shares;
  // For each split: the depth of the nearest one above it on its feature, or -1, and the share that
  // has followed all of those.
  std::vector<int> earlier;
  std::vector<double> reaches;
  std::vector<int> points;                     // that each tree needs
  std::vector<std::vector<Quadrature>> rules;  // by their number of points
  // For each output:
  std::vector<double> baseline;   // the intercept and the trees' means
  std::vector<ShapScale> scales;  // of its leaves' values
  int depth = 0;                  // the greatest

  Explainer(const Predictor& predictor, Span<const double> cover);
};

}  // namespace ell
