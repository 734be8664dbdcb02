// The split rule of one node of a tree that must be monotone in some features.
//
// A split on such a feature must order its children's steps, and their midpoint then bounds every
// step below them. Steps are held within their bounds, and gains are those of the steps so held.
#pragma once

#include "tree/vector_rule.h"

namespace ell {

// Of a node's step, in its tree's integer units.
struct Bounds {
  double low = -kInfinity;
  double high = kInfinity;

  ELL_SHARED double hold(double step) const { return clamped(step, low, high); }
};

// A merit here is the gain itself, because a score under bounds can be negative. The searches use
// this as they do a VectorRule of one target.
class MonotoneRule {
 public:
  ELL_SHARED MonotoneRule(const SplitRule& rule, Bounds bounds, GradientSum total)
      : rule_(rule), bounds_(bounds) {
    score_ = score(static_cast<double>(total.g), static_cast<double>(total.h) + rule.lambda_,
                   bounds.hold(rule.step(total)));
  }

  // A cut after the missing symbol leaves all present values on one side, so it needs no order.
  ELL_SHARED static int direction_at(int direction, int last_left_symbol) {
    return last_left_symbol > 0 ? direction : 0;
  }

  ELL_SHARED MonotoneRule along(int direction) const {
    MonotoneRule directed = *this;
    directed.direction_ = direction;
    return directed;
  }

  // Zero if a child is too light, or the steps are equal or go against the direction. With no
  // direction, swapping the children changes no bit.
  ELL_SHARED double merit(double left_g, double left_h, double right_g, double right_h,
                          double direction) const {
    const double left = left_h + rule_.lambda_;
    const double right = right_h + rule_.lambda_;
    const double inverse = 1 / (left * right);
    const double left_step = bounds_.hold(pull(left_g) * right * inverse);
    const double right_step = bounds_.hold(pull(right_g) * left * inverse);
    const double gain = score(left_g, left, left_step) + score(right_g, right, right_step) - score_;
    const double rise = right_step - left_step;
    const double ordered = fabs(rise) + direction * rise > 0 ? gain : 0;
    return lesser(left_h, right_h) >= rule_.min_hessian_ ? ordered : 0;
  }

  ELL_SHARED static int targets() { return 1; }
  ELL_SHARED const SplitRule& operator[](int /*target*/) const { return rule_; }

  ELL_SHARED Tally add(Tally /*none*/, int /*target*/, GradientSum left, GradientSum total) const {
    const GradientSum right = total - left;
    const auto left_h = static_cast<double>(left.h);
    const auto right_h = static_cast<double>(right.h);
    return {merit(static_cast<double>(left.g), left_h, static_cast<double>(right.g), right_h,
                  direction_),
            left_h, right_h};
  }

  template <class Left>
  ELL_SHARED Tally tally(Left left, const GradientSum* totals) const {
    return add({}, 0, left(0), *totals);
  }

  ELL_SHARED static double merit(Tally tally) { return tally.merit; }

  template <class Cell>
  ELL_SHARED static int leading_target(Cell /*cell*/, int /*symbols*/,
                                       const GradientSum* /*totals*/) {
    return 0;
  }

  ELL_SHARED Split numeric_split(Choice choice, Tally tally, bool has_missing,
                                 const GradientSum* /*totals*/) const {
    return gains_enough(choice.merit) ? VectorRule::cut(choice, tally, has_missing) : Split{};
  }

  ELL_SHARED Choice categorical_choice(Choice choice, int levels, int /*leader*/,
                                       const GradientSum* /*totals*/) const {
    if (!gains_enough(choice.merit)) return {};
    return SplitRule::charged(choice, choice.merit, levels, rule_.level_cost_);
  }

  ELL_SHARED double gain(GradientSum left, GradientSum total) const {
    return ldexp(add({}, 0, left, total).merit, rule_.gain_exponent());
  }

  // For a node that has just been split as if it had no bounds: corrects its gain and its
  // children's values, and gives them their bounds. `direction` is that of its feature.
  ELL_SHARED void hand_down(int direction, Node& node, Node* nodes, Bounds* bounds) const {
    Node* children = nodes + node.left;
    Bounds* theirs = bounds + node.left;
    node.gain = gain(children[0].sum, node.sum);
    const double steps[] = {bounds_.hold(rule_.step(children[0].sum)),
                            bounds_.hold(rule_.step(children[1].sum))};
    theirs[0] = theirs[1] = bounds_;
    if (direction_at(direction, node.bin) != 0) {
      const int lower = direction > 0 ? 0 : 1;
      theirs[lower].high = theirs[1 - lower].low = (steps[0] + steps[1]) / 2;
    }
    // The search rounds in another way, so it may have seen close steps in the other order.
    children[0].value = rule_.value_of(theirs[0].hold(steps[0]));
    children[1].value = rule_.value_of(theirs[1].hold(steps[1]));
  }

 private:
  // The gradient's opposite, less what the L1 penalty takes.
  ELL_SHARED double pull(double g) const { return clamped(g, -rule_.alpha_, rule_.alpha_) - g; }

  // Twice what a step takes off the penalised loss.
  ELL_SHARED double score(double g, double penalised_h, double step) const {
    return -step * (2 * g + penalised_h * step) - 2 * rule_.alpha_ * fabs(step);
  }

  ELL_SHARED bool gains_enough(double gain) const {
    return rule_.exceeds(gain + fabs(score_), fabs(score_));
  }

  SplitRule rule_;
  Bounds bounds_;
  double score_;
  double direction_ = 0;
};

}  // namespace ell
