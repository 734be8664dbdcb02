// The arithmetic of splitting, in one tree's integer units. Both back ends search in their own way
// but judge by these functions, so they choose the same split.
#pragma once

#include <cmath>

#include "tree/node.h"
#include "tree/settings.h"

namespace ell {

// A candidate's place in the one total order: most merit, then least feature, then least position.
struct Choice {
  double merit = 0;
  int feature = kLeaf;
  // Numeric: twice the last symbol that goes left, plus one if missing values go right.
  // Categorical: how many levels go left.
  int position = 0;

  ELL_SHARED bool beats(const Choice& other) const {
    if (merit != other.merit) return merit > other.merit;
    return feature != other.feature ? feature < other.feature : position < other.position;
  }
};

struct Split {
  Choice choice;
  GradientSum left{};
  SymbolSet goes_left{};
};

ELL_SHARED double clamped(double x, double low, double high) {
  return lesser(greater(x, low), high);
}

// Symbols that a node has not seen follow its heavier child.
ELL_SHARED bool left_is_heavier(GradientSum left, GradientSum total) {
  return left.h >= total.h - left.h;
}

// Histograms hold no counts, so the child with less Hessian is taken to have fewer rows.
ELL_SHARED int lighter_side(const Node& parent, const Node& left) {
  return left_is_heavier(left.sum, parent.sum) ? 1 : 0;
}

// Splits `node`, whose children become nodes[node.left] and the one after.
ELL_SHARED void branch(const Split& split, double gain, Node& node, Node left, Node right,
                       Node* nodes) {
  node.feature = split.choice.feature;
  node.bin = static_cast<std::uint16_t>(split.choice.position / 2);
  node.goes_left = split.goes_left;
  node.gain = gain;
  left.tree = right.tree = node.tree;
  left.path = derive(node.path, 0);
  right.path = derive(node.path, 1);
  nodes[node.left] = left;
  nodes[node.left + 1] = right;
}

class SplitRule {
 public:
  SplitRule() = default;

  // If a gradient overflowed, the tree is one leaf, whose value is NaN.
  ELL_SHARED SplitRule(const TreeSettings& settings, Units stored, Magnitudes g, Magnitudes h)
      : quantiser_{static_cast<float>(power_of_two(g.shift)),
                   static_cast<float>(power_of_two(h.shift))},
        units_{stored.g - g.shift, stored.h - h.shift},
        learning_rate_(g.finite ? settings.learning_rate : kMissing),
        max_step_(settings.max_step),
        lambda_(ldexp(settings.lambda, -units_.h)),
        alpha_(ldexp(settings.alpha, -units_.g)),
        min_gain_(ldexp(settings.min_gain, units_.h - 2 * units_.g)),
        min_child_weight_(g.finite ? ldexp(settings.min_child_weight, -units_.h) : kInfinity),
        min_hessian_(greater(min_child_weight_, 1.0)),
        level_smoothing_(ldexp(settings.level_smoothing, -units_.h)),
        level_cost_(settings.level_penalty * ldexp(2 * g.squares / h.sum, 2 * g.shift - h.shift)) {}

  ELL_SHARED Quantiser quantiser() const { return quantiser_; }

  ELL_SHARED bool can_split(GradientSum total) const {
    return static_cast<double>(total.h) >= 2 * min_hessian_;
  }

  // The children's summed score, or 0 if one is too light. Swapping them changes no bit.
  ELL_SHARED double merit(double left_g, double left_h, double right_g, double right_h) const {
    const double sum = summed_score(left_g, left_h, right_g, right_h);
    return lesser(left_h, right_h) >= min_hessian_ ? sum : 0;
  }

  ELL_SHARED double merit(GradientSum left, GradientSum total) const {
    const GradientSum right = total - left;
    return merit(static_cast<double>(left.g), static_cast<double>(left.h),
                 static_cast<double>(right.g), static_cast<double>(right.h));
  }

  // The best split of a numeric feature, or none if it gains too little.
  ELL_SHARED Split numeric_split(Choice choice, GradientSum left, GradientSum missing,
                                 GradientSum total) const {
    if (!gains_enough(choice.merit, total)) return {};
    const bool missing_left =
        missing.h > 0 ? choice.position % 2 == 0 : left_is_heavier(left, total);
    return {choice, left, SymbolSet::up_to(choice.position / 2, missing_left)};
  }

  // Levels are cut in order of this: their mean gradient about the node's, shrunk so that rare
  // levels stay in the middle and do not form a child of their own.
  ELL_SHARED double level_key(GradientSum level, GradientSum total) const {
    const auto h = static_cast<double>(level.h);
    const double mean = static_cast<double>(total.g) / static_cast<double>(total.h);
    return (static_cast<double>(level.g) - mean * h) / (h + level_smoothing_);
  }

  // The best cut of `levels` ordered levels, as it competes with other features. Ordering noise
  // gains about one dispersion (the gradients' variance for a unit of Hessian) a level, so that is
  // charged; the gain for each degree of freedom is always left.
  ELL_SHARED Choice categorical_choice(Choice choice, int levels, GradientSum total) const {
    if (!gains_enough(choice.merit, total)) return {};
    return charged(choice, choice.merit - score(total), levels, level_cost_);
  }

  ELL_SHARED Node leaf(GradientSum sum) const {
    Node node{};
    node.sum = sum;
    node.value = value_of(step(sum));
    node.cover = ldexp(static_cast<double>(sum.h), units_.h);
    node.feature = kLeaf;
    return node;
  }

  ELL_SHARED double gain(GradientSum left, GradientSum total) const {
    return ldexp(merit(left, total) - score(total), gain_exponent());
  }

  // Splits `node`, whose children become nodes[node.left] and the one after.
  ELL_SHARED void apply(const Split& split, Node& node, Node* nodes) const {
    branch(split, gain(split.left, node.sum), node, leaf(split.left), leaf(node.sum - split.left),
           nodes);
  }

 private:
  friend class MonotoneRule;
  friend class RoughRule;
  friend class VectorRule;

  ELL_SHARED static Choice charged(Choice choice, double gain, int levels, double cost) {
    const double charge = lesser((levels - 2) * cost, gain - gain / (levels - 1));
    return {choice.merit - charge, choice.feature, choice.position};
  }

  ELL_SHARED int gain_exponent() const { return 2 * units_.g - units_.h; }

  // A sample may have no rows.
  ELL_SHARED double step(GradientSum sum) const {
    const auto g = static_cast<double>(sum.g);
    const auto h = static_cast<double>(sum.h);
    return h > 0 ? (g > 0 ? 0 - shrink(g) : shrink(g)) / (h + lambda_) : 0;
  }

  ELL_SHARED double value_of(double step) const {
    return learning_rate_ * clamped(ldexp(step, units_.g - units_.h), -max_step_, max_step_);
  }

  ELL_SHARED double summed_score(double left_g, double left_h, double right_g,
                                 double right_h) const {
    const double left = left_h + lambda_;
    const double right = right_h + lambda_;
    return (square(left_g) * right + square(right_g) * left) / (left * right);
  }

  ELL_SHARED double shrink(double g) const { return greater(fabs(g) - alpha_, 0.0); }
  ELL_SHARED double square(double g) const { return shrink(g) * shrink(g); }

  ELL_SHARED double score(GradientSum sum) const {
    return square(static_cast<double>(sum.g)) / (static_cast<double>(sum.h) + lambda_);
  }

  // A gain within the rounding error of the scores is no gain.
  ELL_SHARED bool exceeds(double merit, double parent_score) const {
    return merit - parent_score > greater(min_gain_, merit * 0x1p-48);
  }

  ELL_SHARED bool gains_enough(double merit, GradientSum total) const {
    return exceeds(merit, score(total));
  }

  Quantiser quantiser_;
  Units units_;
  double learning_rate_;
  double max_step_;
  double lambda_;
  double alpha_;
  double min_gain_;
  double min_child_weight_;
  double min_hessian_;
  double level_smoothing_;
  double level_cost_;
};

}  // namespace ell
