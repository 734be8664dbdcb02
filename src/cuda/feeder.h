// Brings to the card what each pass over the rows needs, and no more.
//
// Pages are worked on in sections that fit a bay. Whatever of a section is on the card is used
// where it lies; the rest is fetched into the bay. Unless everything is resident there are two
// bays, so that one's transfers overlap the other's kernels. While the hold has a node's rows, its
// sections stand in for those that are not on the card.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "cuda/hold.h"
#include "memory/context.h"
#include "memory/staging.h"
#include "tree/grower.h"

namespace ell::cuda {

// What a pass reads or writes.
enum Use : unsigned {
  kMargins = 1,
  kGradients = 2,
  kPlaces = 4,
  kEveryOutput = 8,   // of those, and not just the one whose tree is growing
  kLabelValues = 16,  // outcome and weights
  kOffsets = 32,
  kAllRows = 64,
  kListedRows = 128,
  kSplitColumns = 256,
};

struct Pass {
  unsigned reads;
  unsigned writes;
};

struct Section {
  PageView page;
  ByPart<Place> places;
  Index first;  // among all rows, or among the hold's
  Index number;
  bool in_hold;

  bool rows_on_card() const { return on_card(places[kByRow]); }
};

using Sections = std::vector<Section>;

class Feeder {
 public:
  using Step = std::function<void(const Queue& queue, const PageState& state)>;

  Feeder(const TrainingJob& job, Context& context);

  bool resident() const { return bays_.size() == 1; }
  const Sections& all() const { return all_; }
  const Sections& on_the_card() const { return on_card_; }
  const Sections& off_the_card() const { return off_card_; }

  // Every sweep starts after this queue's earlier work, and ends before its later work.
  const Queue& queue() const { return bays_.front().queue; }

  // Makes room to count the rows of `nodes` nodes at each depth. That is a power of two.
  void count_frontiers(int nodes);
  Index bytes_a_counted_node() const;

  void sweep(const Sections& sections, Pass pass, int output, const Step& step);

  // Routes a batch's rows and, unless it is the last, builds its histograms. `nodes` is the host's
  // copy of the batch, which resident pages do not need. If asked to `keep` the built children's
  // rows, it returns whether they have all found room in the hold.
  bool expand(const NodeBatch& batch, Span<const Node> nodes, int output, const TreeState& tree,
              bool keep);

  // Gives up to `room` to a hold, if one pays. Offsets cannot be read afterwards.
  void open_hold(Index room);
  bool has_hold() const { return hold_.has_value(); }
  bool has_labels() const { return has_labels_; }

  // The sections off the card that have rows of a node, in groups that each fit the hold.
  std::vector<Sections> loads_of(NodeAt node) const;
  void fill_hold(const Sections& load, NodeAt node, int output, const TreeState& tree);

  // Until `empty_hold`, batches must be of this node, whose rows fill the hold, or below it.
  void enter_hold(NodeAt node);

  // With a `next` tree, this also adds the rows' next gradients to that one's root histogram.
  void empty_hold(int output, const TreeState& tree, const std::optional<TreeState>& next);

  void read_margins(double* margins) const;
  Traffic traffic() const;

 private:
  struct Bay {
    Array<char> room;  // labels, split columns or rows, in turn; then the list
    Array<std::uint32_t> marks;
    Array<std::uint32_t> marks_on_host;  // then their count
    Array<int> ranks;
    Array<int> packed_rows;
    Array<char> state;
    PageState open{};
    Queue queue;  // last, so that it drains before the rest is freed

    Packing packing() const { return {ranks.data(), packed_rows.data()}; }
  };

  using Stage = std::function<void(const Section& section, Bay& bay)>;

  void cut_sections(Index rows_on_card, Index rows_off_card);
  void add_bay(bool streaming);
  void move_labels_to_card();
  void pipeline(const Sections& sections, Pass pass, int output, const Stage& first,
                const Stage& second);
  void prefetch(const Section& section, Pass pass) const;
  void fetch(const Section& section, Bay& bay, Pass pass);
  void choose_columns(Span<const Node> nodes);
  void report_marks(const Section& section, Bay& bay) const;
  bool fetch_marked(const Section& section, Bay& bay, const TreeState& tree, bool keep);
  void move_state(const Section& section, Bay& bay, unsigned uses, int output, bool to_card);
  PageState state_of(const Section& section, const Bay& bay, int output) const;
  bool gathered_by_card(const Section& section) const;

  const TrainingJob& job_;
  Context& context_;
  const PageShape& shape_;
  Index place_bytes_;
  Index state_bytes_;  // a row
  gpu::Reach reach_{};
  Place state_place_;
  Array<double> margins_;
  Array<Gradient> gradients_;
  Array<char> places_;
  Sections all_;
  Sections on_card_;
  Sections off_card_;
  Sections in_hold_;
  bool is_in_hold_ = false;
  Index off_card_rows_ = 0;
  Index bay_rows_ = 0;  // the most that a bay fetches
  Index bay_bytes_ = 0;
  Index counted_sections_ = 0;
  int counted_nodes_ = 0;
  Array<NodeRows> node_rows_;                 // [depth][node][section]
  std::vector<std::uint32_t> split_columns_;  // a bit for each feature
  Array<int> column_ranks_;
  Array<double> labels_;
  bool has_labels_ = false;
  std::optional<Hold> hold_;
  std::optional<Staging> staging_;
  std::deque<Bay> bays_;
};

}  // namespace ell::cuda
