#include "model/explainer.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/error.h"

namespace ell {
namespace {

struct Legendre {
  double value;
  double slope;
};

Legendre legendre(int degree, double x) {
  double value = 1;
  double before = 0;
  for (int n = 1; n <= degree; ++n) {
    before = std::exchange(value, ((2 * n - 1) * x * value - (n - 1) * before) / n);
  }
  return {value, degree * (x * value - before) / (x * x - 1)};
}

// Newton's method finds the roots of the Legendre polynomial.
std::vector<Quadrature> gauss_legendre(int count) {
  constexpr int kSteps = 8;
  std::vector<Quadrature> passes(divide_up(count, Quadrature::kMostPoints));
  for (int i = 0; i < count; ++i) {
    double x = std::cos(std::numbers::pi * (i + 0.75) / (count + 0.5));
    for (int step = 0; step < kSteps; ++step) {
      const Legendre at = legendre(count, x);
      x -= at.value / at.slope;
    }
    const double slope = legendre(count, x).slope;
    Quadrature& pass = passes[i % passes.size()];
    const int q = pass.count++;
    pass.points[q] = (1 - x) / 2;
    pass.weights[q] = 1 / ((1 - x * x) * slope * slope);
    pass.slopes_off[q] = -1 / (1 - pass.points[q]);
  }
  return passes;
}

// The greatest power of two that lets each part be rounded, and each whole sum fit. A sum is at
// most four times that of the trees' largest leaves.
ShapScale scale_of(const Predictor& predictor, int output) {
  constexpr double kTreesThatFit = 1 << (59 - kShapBits);
  const ForestView forest = predictor.view();
  std::vector<double> largest;
  for_each_tree_of(predictor, output, [&](int tree) {
    double& size = largest.emplace_back();
    const int root = predictor.trees[tree].root;
    for (int node = root + 1; node < root + predictor.size_of(tree); ++node) {
      if (!predictor.is_leaf(node)) continue;
      size = greater(size, std::abs(forest.value(node, output)));
    }
  });
  const double most = std::ranges::fold_left(largest, 0.0, std::ranges::max);
  if (most == 0) return {};
  double trees = 0;
  for (const double size : largest) trees += size / most;
  const int bits = kShapBits - 1 - std::ilogb(greater(trees / kTreesThatFit, 1.0));
  const int exponent = bits - std::ilogb(most);
  return {std::ldexp(1, exponent / 2), std::ldexp(1, exponent - exponent / 2)};
}

// The path from the root to a node.
struct Path {
  int parent = -1;
  int depth = 0;
  int features = 0;  // distinct
  double share = 1;
};

}  // namespace

Explainer::Explainer(const Predictor& predictor, Span<const double> cover)
    : shares(predictor.steps.size(), 1),
      earlier(predictor.steps.size(), -1),
      reaches(predictor.steps.size(), 1),
      baseline(predictor.intercept) {
  const auto is_sound = [](double x) { return std::isfinite(2 * x) && x >= 0; };
  if (cover.size() != std::ssize(shares) || !std::ranges::all_of(cover, is_sound)) {
    fail(Fault::kModel, "The model is damaged: its covers are not valid.");
  }
  for (const TreeSpan& tree : predictor.trees) depth = greater(depth, tree.depth);
  std::vector<Path> paths;
  for (int tree = 0; tree < predictor.tree_count(); ++tree) {
    const int root = predictor.trees[tree].root;
    paths.assign(predictor.size_of(tree), {});
    int most_features = 1;
    for (int node = root; node < root + predictor.size_of(tree); ++node) {
      const Path path = paths[node - root];
      const Step& step = predictor.steps[node];
      if (predictor.is_leaf(node)) {
        most_features = greater(most_features, path.features);
        for (int k = 0; k < predictor.leaf_size; ++k) {
          baseline[predictor.first_output(tree) + k] +=
              path.share * predictor.values[Index{node} * predictor.leaf_size + k];
        }
        continue;
      }
      int below = node;
      int above = path.parent;
      while (above >= 0 && predictor.steps[above].column != step.column) {
        below = std::exchange(above, paths[above - root].parent);
      }
      if (above >= 0) {
        earlier[node] = paths[above - root].depth;
        reaches[node] = reaches[above] * shares[below];
      }
      const double total = cover[step.left] + cover[step.left + 1];
      for (const int child : {step.left, step.left + 1}) {
        shares[child] = total > 0 ? cover[child] / total : 0.5;
        paths[child - root] = {node, path.depth + 1, path.features + (above < 0 ? 1 : 0),
                               path.share * shares[child]};
      }
    }
    points.push_back((most_features + 1) / 2);
    while (static_cast<int>(rules.size()) <= points.back()) {
      rules.push_back(gauss_legendre(static_cast<int>(rules.size())));
    }
  }
  for (int output = 0; output < predictor.outputs(); ++output) {
    scales.push_back(scale_of(predictor, output));
  }
}

}  // namespace ell
