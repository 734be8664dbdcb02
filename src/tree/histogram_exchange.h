// What the growers of several ranks send each other. Both back ends make the same calls in the same
// order, so their ranks can be mixed.
//
// All ranks expand the same batches, and build the histogram of each split's lighter child from
// their own rows. Each rank gets the sums of its share of the features, subtracts and scans only
// those, and offers its best split of each child. The best offer wins on every rank.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "comm/comm.h"
#include "memory/array.h"
#include "memory/context.h"
#include "tree/feature_shares.h"
#include "tree/grower.h"
#include "tree/schedule.h"
#include "tree/split_rule.h"

namespace ell {

// These take what this rank has room for, and give what all have.
int agreed_trees(int trees, Comm& comm);
Schedule agreed_schedule(const TreeSettings& settings, int trees, Index slots, int widest,
                         Comm& comm);

// The best splits of some nodes. Features have the job's numbers.
struct Offers {
  std::vector<Split> splits;
  std::vector<GradientSum> lefts;  // [node][target]

  Offers(Index nodes, int targets) : splits(nodes), lefts(nodes * targets) {}
};

class HistogramExchange {
 public:
  // Some consecutive nodes of a batch. Two legs are under way at a time, one in each `lane`.
  struct Leg {
    Index first;
    Index count;
    int lane;
  };
  using Stage = std::function<void(const Leg& leg)>;

  // This rank's histograms have the round's features only if `is_compact`, and otherwise all.
  HistogramExchange(const TrainingJob& job, bool is_compact, Context& context);

  void start_round(int round);
  const OwnFeatures& own() const { return own_; }
  Index nodes_a_leg() const { return nodes_a_leg_; }

  // Each replaces this rank's figures with their sums over the ranks.
  void sum(Span<Index> counts);
  void sum(Span<GradientSum> sums);

  // Sums the `own()` features of each histogram, which is [target][cell] on the host. `fill` is
  // called to write a leg's while the leg before travels, and `use` once they have their sums.
  void sum(Span<GradientSum* const> histograms, Index target_stride, const Stage& fill,
           const Stage& use);

  // Replaces each offer with the best of all ranks'.
  void agree(Offers& offers);

 private:
  struct Lane {
    Array<GradientSum> packed;
    Array<GradientSum> received;       // [other rank][node][target][cell]
    std::vector<GradientSum*> layers;  // [node][target]
  };

  std::unique_ptr<Exchange> send(Lane& lane);
  void add_received(const Lane& lane);

  const TrainingJob& job_;
  Context& context_;
  Comm& comm_;
  int targets_;
  bool is_compact_;
  ColumnSampler sampler_;
  std::optional<FeatureShares> shares_;
  OwnFeatures own_;
  Index nodes_a_leg_;
  std::array<Lane, 2> lanes_;
};

}  // namespace ell
