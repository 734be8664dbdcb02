// Grows the trees that share their passes over the rows, from their gradients.
//
// When the pages are resident, the batches are few and the host has nothing to decide, it need
// not look at the trees until they are grown. Otherwise it reads each new frontier, as it
// does whenever there are other ranks.
//
// Rows that are not on the card are fetched for each level only while their node is too large for
// the hold. A row that has reached its leaf there has its next gradient, so it is added to the next
// tree's root at once, at this tree's scale. If the scale stays, that tree needs no pass for it.
#pragma once

#include <optional>

#include "cuda/feeder.h"
#include "cuda/relay.h"
#include "cuda/tables.h"

namespace ell::cuda {

// How many trees can grow together in the room that there is.
int trees_at_once(const TrainingJob& job, const Budget& budget);

class Planter {
 public:
  Planter(const TrainingJob& job, Feeder& feeder, Context& context);

  // Gives the card's spare room to what saves most. Call it once all else is allocated.
  void use_spare_room();

  bool unattended() const { return unattended_; }
  Index node_capacity() const { return nodes_.size(); }

  // The trees from `output` on.
  TreeState tree(int output = 0) const;

  // Draws the round's columns.
  void start_round(int round, bool more);

  // The exponents must have been counted. If unattended, this only queues work. Returns false,
  // with nothing grown, if there are several ranks and one has an infinite gradient.
  bool grow(int output);

  // After attended growth: the trees' nodes, and the vectors of their leaves.
  const Tree& nodes() const { return known_; }
  const std::vector<double>& leaf_vectors() const { return leaf_vectors_; }

  Index gathered_bytes() const;

 private:
  const gpu::Stream& stream() const { return feeder_.queue().stream; }
  bool host_masks_nodes() const { return job_.sampling.samples_within_tree() || job_.is_sharded; }

  template <class T>
  void enlarge(Array<T>& array, Index size);
  int depth_of_owned_nodes() const;
  void reserve_nodes(Index count);
  void clear_slots(int first, int count) const;
  void build_roots();
  bool begin_root_ahead();
  int expand(const NodeBatch& batch);
  bool expand_attended(const NodeBatch& batch, bool keep);
  void split_children(const NodeBatch& batch, NodeRange children);
  void send_node_masks(const NodeBatch& batch);
  void drop_late(NodeRange children);
  std::vector<int> live_parents(const NodeBatch& batch) const;
  void grow_through_hold(const NodeBatch& batch);
  void grow_in_hold(const NodeBatch& batch);
  void finish_attended();
  Span<const Node> nodes_of(const NodeBatch& batch) const;

  const TrainingJob& job_;
  Feeder& feeder_;
  Context& context_;
  Budget budget_;
  int targets_;
  Index most_nodes_;
  FormatTables tables_;
  ColumnSampler columns_;
  Schedule schedule_;
  bool unattended_;
  int owned_from_ = kMostDepth;
  int output_ = 0;
  int used_slots_ = 0;  // by these trees, if unattended
  Array<GradientSum> histograms_;
  Array<Split> candidates_;
  Array<GradientSum> candidate_sums_;
  Array<TreeHeader> header_;
  Array<SplitRule> rules_;
  Array<ExponentCounts> exponents_;
  Array<Node> nodes_;
  Array<GradientSum> sums_;
  Array<double> values_;
  Array<Bounds> bounds_;
  Array<SetBits> open_sets_;
  Array<CarriedRows> carried_rows_;
  Tree known_;                        // the nodes, as the host last read them
  std::vector<NodeRange> frontiers_;  // by depth
  std::vector<double> leaf_vectors_;
  Array<GradientSum> next_root_;
  std::optional<Quantiser> next_scale_;  // of `next_root_`, if that has every row off the card
  bool wants_next_root_ = false;
  std::optional<Relay> relay_;  // if there are other ranks
};

}  // namespace ell::cuda
