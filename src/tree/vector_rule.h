// The split rule of a tree whose leaves hold a value for each target. Merits and gains add up over
// the targets, and a child's weight is the mean of its Hessians. For one target it is SplitRule.
//
// `left(t)` gives a target's sums in the left child, and `totals[t]` those in the node.
#pragma once

#include "tree/split_rule.h"

namespace ell {

constexpr int kMostTargets = 256;

// A candidate's figures, added up over the targets in order.
struct Tally {
  double merit = 0;
  double left_weight = 0;
  double right_weight = 0;
};

class VectorRule {
 public:
  VectorRule() = default;

  // The sums are in the units of the target whose units are largest.
  ELL_SHARED VectorRule(const SplitRule* rules, int targets) : rules_(rules), targets_(targets) {
    for (int t = 1; t < targets; ++t) {
      if (rules[t].gain_exponent() > rules[by_gain_].gain_exponent()) by_gain_ = t;
      if (rules[t].units_.h > rules[by_weight_].units_.h) by_weight_ = t;
    }
    least_weight_ = targets * rules[by_weight_].min_child_weight_;
  }

  ELL_SHARED int targets() const { return targets_; }
  ELL_SHARED const SplitRule& operator[](int t) const { return rules_[t]; }

  // What converts one target's merits and Hessians to the common units.
  struct Shares {
    double merit;
    double weight;
  };

  ELL_SHARED Shares shares(int t) const {
    const auto share = [](int exponent) { return power_of_two(greater(exponent, -900)); };
    return {share(rules_[t].gain_exponent() - rules_[by_gain_].gain_exponent()),
            share(rules_[t].units_.h - rules_[by_weight_].units_.h)};
  }

  ELL_SHARED static Tally add(Tally tally, const SplitRule& rule, Shares shares, double left_g,
                              double left_h, double right_g, double right_h) {
    return {tally.merit + shares.merit * rule.summed_score(left_g, left_h, right_g, right_h),
            tally.left_weight + shares.weight * left_h,
            tally.right_weight + shares.weight * right_h};
  }

  ELL_SHARED Tally add(Tally tally, int t, GradientSum left, GradientSum total) const {
    const GradientSum right = total - left;
    return add(tally, rules_[t], shares(t), static_cast<double>(left.g),
               static_cast<double>(left.h), static_cast<double>(right.g),
               static_cast<double>(right.h));
  }

  template <class Left>
  ELL_SHARED Tally tally(Left left, const GradientSum* totals) const {
    Tally sum;
    for (int t = 0; t < targets_; ++t) sum = add(sum, t, left(t), totals[t]);
    return sum;
  }

  // Zero if a child is too light. A row has a positive Hessian for every target, or for none.
  ELL_SHARED double merit(Tally tally) const {
    return lesser(tally.left_weight, tally.right_weight) >= greater(least_weight_, 1.0)
               ? tally.merit
               : 0;
  }

  ELL_SHARED static bool left_is_heavier(Tally tally) {
    return tally.left_weight >= tally.right_weight;
  }

  // The split's `left` is not set.
  ELL_SHARED static Split cut(Choice choice, Tally tally, bool has_missing) {
    const bool missing_left = has_missing ? choice.position % 2 == 0 : left_is_heavier(tally);
    return {choice, {}, SymbolSet::up_to(choice.position / 2, missing_left)};
  }

  ELL_SHARED Split numeric_split(Choice choice, Tally tally, bool has_missing,
                                 const GradientSum* totals) const {
    return gains_enough(choice.merit, totals) ? cut(choice, tally, has_missing) : Split{};
  }

  // Levels are cut in the order of one target's keys: that in which they differ most.
  template <class Cell>
  ELL_SHARED int leading_target(Cell cell, int symbols, const GradientSum* totals) const {
    int leader = 0;
    double widest = 0;
    for (int t = 0; t < targets_; ++t) {
      double spread = 0;
      for (int symbol = 0; symbol < symbols; ++symbol) {
        const GradientSum level = cell(t, symbol);
        const double key = level.h > 0 ? rules_[t].level_key(level, totals[t]) : 0;
        spread += key * key * static_cast<double>(level.h);
      }
      spread *= shares(t).merit;
      if (spread > widest) widest = spread, leader = t;
    }
    return leader;
  }

  // Only the leading target's noise was ordered, but every target's is fitted by the cut.
  ELL_SHARED Choice categorical_choice(Choice choice, int levels, int leader,
                                       const GradientSum* totals) const {
    if (!gains_enough(choice.merit, totals)) return {};
    return SplitRule::charged(choice, choice.merit - score(totals), levels,
                              shares(leader).merit * rules_[leader].level_cost_);
  }

  ELL_SHARED double gain(Tally tally, const GradientSum* totals) const {
    return ldexp(tally.merit - score(totals), rules_[by_gain_].gain_exponent());
  }

  // Writes the node's values. Its own `sum` and `value` are the first target's.
  ELL_SHARED Node leaf(const GradientSum* sums, double* values) const {
    Node node = rules_[0].leaf(sums[0]);
    double weight = 0;
    for (int t = 0; t < targets_; ++t) {
      values[t] = rules_[t].leaf(sums[t]).value;
      weight += shares(t).weight * static_cast<double>(sums[t].h);
    }
    node.cover = ldexp(weight / targets_, rules_[by_weight_].units_.h);
    return node;
  }

  // Splits nodes[id], as SplitRule does. `sums` and `values` are [node][target].
  template <class Left>
  ELL_SHARED void apply(const Split& split, Left left, int id, Node* nodes, GradientSum* sums,
                        double* values) const {
    Node& node = nodes[id];
    const GradientSum* totals = sums + Index{id} * targets_;
    const Index first = Index{node.left} * targets_;
    for (int t = 0; t < targets_; ++t) {
      sums[first + t] = left(t);
      sums[first + targets_ + t] = totals[t] - sums[first + t];
    }
    branch(split, gain(tally([&](int t) { return sums[first + t]; }, totals), totals), node,
           leaf(sums + first, values + first),
           leaf(sums + first + targets_, values + first + targets_), nodes);
  }

 private:
  ELL_SHARED double score(const GradientSum* totals) const {
    double sum = 0;
    for (int t = 0; t < targets_; ++t) sum += shares(t).merit * rules_[t].score(totals[t]);
    return sum;
  }

  ELL_SHARED bool gains_enough(double merit, const GradientSum* totals) const {
    return rules_[by_gain_].exceeds(merit, score(totals));
  }

  const SplitRule* rules_;
  int targets_;
  int by_gain_ = 0;
  int by_weight_ = 0;
  double least_weight_;
};

}  // namespace ell
