// The logistic loss of pairs of rows in a group (Burges 2010). A pair counts if its rows differ in
// relevance and either is among the `top`. LambdaMART weighs it by what a swap would do to NDCG.
//
// Each row sums its own pairs in a fixed order, so no two threads write to one place.
#pragma once

#include "score/ranking.h"
#include "score/scorer.h"

namespace ell {

// By place.
struct Rivals {
  double* odds;            // e^score, over that of the group's first row
  double* gain;            // or the relevance itself, for plain pairs
  const double* discount;  // by rank, for LambdaMART
};

// Of the row of some `rank` against the first `count` of the group that starts at `first`.
template <bool kBySwap>
ELL_SHARED Derivatives sum_pairs(Rivals rivals, int first, int rank, int count) {
  constexpr int kChains = 4;  // sums that a vector can hold side by side
  const double* odds = rivals.odds + first;
  const double* gain = rivals.gain + first;
  double g[kChains] = {};
  double h[kChains] = {};
  const auto add = [&](int other, int chain) {
    const double lead = gain[rank] - gain[other];
    double size = lead != 0 ? 1 : 0;
    if constexpr (kBySwap) size = fabs(lead * (rivals.discount[rank] - rivals.discount[other]));
    const double share = 1 / (odds[rank] + odds[other]);
    const double wins = odds[rank] * share;
    const double loses = odds[other] * share;
    g[chain] += size * (lead > 0 ? -loses : wins);
    h[chain] += size * (wins * loses);
  };
  int other = 0;
  for (; other <= count - kChains; other += kChains) {
    // Or GCC vectorises the outer loop, and must then add the lanes one by one.
    ELL_HOST_UNROLL(1)
    for (int chain = 0; chain < kChains; ++chain) add(other + chain, chain);
  }
  for (; other < count; ++other) add(other, 0);
  return {(g[0] + g[1]) + (g[2] + g[3]), (h[0] + h[1]) + (h[2] + h[3])};
}

template <class Runner, bool kBySwap>
class RankingObjective final : public Objective {
 public:
  RankingObjective(Runner& runner, int top, const Loss& loss, const Scores& scores)
      : runner_(runner),
        scores_(scores),
        top_(top),
        per_unit_(power_of_two(-loss.weight_exponent)),
        ranker_(runner, scores.labels()),
        largest_(ranker_.largest_group()),
        columns_(runner.template array<double>(Index{2} * ranker_.groups().places)),
        gradients_(zeros_of<Gradient>(runner, scores.labels().rows)) {
    if (!has_pair()) {
      fail(Fault::kInput, "There is nothing to rank: no group has two training rows that differ ",
           "in their outcome.");
    }
    if (!kBySwap) return;
    if (weight_outside(runner, scores.labels(), 0, 0, kMostRelevance) > 0) {
      fail(Fault::kInput, "LambdaMART needs an outcome from 0 to ", kMostRelevance, ".");
    }
    ideal_ = ranker_.ideal_gains(top);
    std::vector<double> discounts(largest_);
    for (int rank = 0; rank < largest_; ++rank) discounts[rank] = discount_of(rank);
    discounts_ = array_of(runner, discounts);
  }

  bool has_pair() const {
    const RunsView groups = ranker_.groups();
    const double* outcome = scores_.labels().outcome;
    return 0 < total_of(
                   runner_, scores_.labels(), groups.places, ELL_LAMBDA(Index i, double* terms) {
                     const double first = outcome[groups.row[groups.around(i).first]];
                     terms[0] = outcome[groups.row[i]] == first ? 0 : 1;
                   });
  }

  const Gradient* gradients(int /*round*/) override {
    const Ranked ranked = ranker_.rank(scores_.margins());
    const RunsView groups = ranked.groups;
    const LabelColumns labels = scores_.labels();
    const Rivals rivals{columns_.data(), columns_.data() + groups.places, discounts_.data()};
    runner_.each(
        groups.places, 30, ELL_LAMBDA(Index i) {
          const double relevance = labels.outcome[groups.row[i]];
          rivals.odds[i] = exp_of_negative(ranked.score[i] - ranked.score[groups.around(i).first]);
          rivals.gain[i] = kBySwap ? gain_of(relevance) : relevance;
        });
    const int top = top_;
    const double per_unit = per_unit_;
    const double* ideal = ideal_.data();
    Gradient* out = gradients_.data();
    runner_.each(
        groups.places, Index{16} * lesser(top, largest_), ELL_LAMBDA(Index i) {
          const Places group = groups.around(i);
          const auto rank = static_cast<int>(i - group.first);
          const Derivatives sum =
              sum_pairs<kBySwap>(rivals, group.first, rank, rank < top ? group.size() : top);
          const double weight = labels.weight(groups.row[i]) * per_unit;
          const double best = kBySwap ? ideal[groups.run[i]] : 1;
          const double scale = best > 0 ? weight / best : 0;
          out[groups.row[i]] = narrow(scale * sum.g, scale * sum.h, weight);
        });
    runner_.wait();
    return out;
  }

 private:
  Runner& runner_;
  const Scores& scores_;
  int top_;
  double per_unit_;
  Ranker<Runner> ranker_;
  int largest_;
  Array<double> columns_;
  Array<Gradient> gradients_;
  Array<double> ideal_;
  Array<double> discounts_;
};

}  // namespace ell
