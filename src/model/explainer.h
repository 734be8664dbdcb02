// What SHAP values need to know of a forest, beside its splits.
//
// Let a leaf of value v have the distinct features j on its path. A row follows all the splits on j
// (o_j = 1) or does not (0), and a share z_j of the cover follows them. The leaf then gives feature
// i the Shapley value
//   v (o_i - z_i) * integral over t from 0 to 1 of the product over j != i of (z_j + (o_j - z_j)
//   t).
// That is a polynomial, so Gauss-Legendre quadrature with half as many points as features is exact.
// An interaction is half the same with two features taken out of the product.
#pragma once

#include <vector>

#include "model/predictor.h"

namespace ell {

// Points within (0, 1), and their weights.
struct Quadrature {
  std::vector<double> points;
  std::vector<double> weights;
  std::vector<double> slopes_off;  // of the logarithm of a factor whose o is 0: -1 / (1 - t)

  explicit Quadrature(int count);
};

struct Explainer {
  // For each node: its share of its parent's cover, and the depth of the nearest split above it on
  // its own feature, or -1.
  std::vector<double> shares;
  std::vector<int> earlier;
  std::vector<int> points;        // that each tree needs
  std::vector<Quadrature> rules;  // by their number of points
  std::vector<double> baseline;   // of each output: the intercept and the trees' means
  int depth = 0;                  // the greatest

  Explainer(const Predictor& predictor, Span<const double> cover);
};

}  // namespace ell
