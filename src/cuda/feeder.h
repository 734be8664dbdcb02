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
#include "tree/column_cache.h"
#include "tree/grower.h"

namespace ell::cuda {

// What a pass reads or writes.
enum Use : unsigned {
  kMargins = 1,
  kGradients = 2,
  kPlaces = 4,
  // Those three are of the trees that are growing, unless:
  kEveryOutput = 8,
  kOneOutput = 16,
  kLabelValues = 32,  // outcome and weights
  kOffsets = 64,
  kAllRows = 128,
  kListedRows = 256,
  kSplitColumns = 512,
};

struct Pass {
  unsigned reads;
  unsigned writes;
};

struct Section {
  enum class Kind { kPage, kHold, kNarrow };

  PageView page;
  ByPart<Place> places;
  Index first;  // among all rows, or among the hold's
  Index number;
  Index first_cached = 0;  // among the rows that are not on the card
  Kind kind = Kind::kPage;

  bool rows_on_card() const { return on_card(places[kByRow]); }
};

using Sections = std::vector<Section>;

// A bound on the nodes of the trees that grow together.
inline Index most_nodes(const TreeSettings& settings, int trees) {
  return trees * ((Index{2} << lesser(settings.max_depth, 40)) - 1);
}

class Feeder {
 public:
  using Step = std::function<void(const Queue& queue, const PageState& state)>;

  // Up to `trees` trees grow together.
  Feeder(const TrainingJob& job, int trees, Context& context);

  int trees() const { return trees_; }
  int trees_from(int output) const { return lesser(trees_, job_.loss.outputs - output); }

  bool resident() const { return bays_.size() == 1; }
  const Sections& all() const { return all_; }
  const Sections& growing() const { return narrow_.empty() ? all_ : narrow_; }
  const Sections& on_the_card() const { return on_card_; }
  const Sections& off_the_card() const { return off_card_; }

  // Every sweep starts after this queue's earlier work, and ends before its later work.
  const Queue& queue() const { return bays_.front().queue; }

  // Makes room to count the rows of `nodes` nodes at each depth. That is a power of two.
  void count_frontiers(int nodes);
  Index bytes_a_counted_node() const;

  void sweep(const Sections& sections, Pass pass, int output, const Step& step);

  // Routes a batch's rows and, unless it is the last, builds its histograms. `columns` are those
  // that it splits on, which resident pages do not need. If asked to `keep` the built children's
  // rows, it returns whether they have all found room in the hold.
  bool expand(const NodeBatch& batch, const std::vector<int>& columns, int output,
              const TreeState& tree, bool keep);

  // Gives up to `room` to the columns that are split on most.
  void open_column_cache(Index room);

  // Makes room for a copy of all rows with only so many columns, if that pays and fits. Trees then
  // grow on the copy, which is filled for each round.
  bool open_narrow(Index columns, Index room);
  Index narrow_stride() const { return narrow_columns_.size(); }
  void choose_narrow(std::vector<int> columns);
  void fill_narrow();

  // Gives up to `room` to a hold, if one pays. Offsets cannot be read afterwards.
  void open_hold(Index room);
  bool has_hold() const { return hold_.has_value(); }
  bool has_labels() const { return has_labels_; }

  // The sections off the card that have rows of a node, in groups that each fit the hold.
  std::vector<Sections> loads_of(NodeAt node) const;
  void fill_hold(const Sections& load, NodeAt node, const TreeState& tree);

  // Until `empty_hold`, batches must be of this node, whose rows fill the hold, or below it.
  void enter_hold(NodeAt node);

  // With a `next` tree, this also adds the rows' next gradients to that one's root histogram.
  void empty_hold(const TreeState& tree, const std::optional<TreeState>& next);

  void write_margins(const double* margins) const {
    copy_state(margins_.data(), margins, margins_.bytes());
  }
  void write_gradients(const Gradient* gradients) const {
    copy_state(gradients_.data(), gradients, gradients_.bytes());
  }
  void read_margins(double* margins) const {
    copy_state(margins, margins_.data(), margins_.bytes());
  }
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

  void copy_state(void* to, const void* from, Index bytes) const;
  void cut_sections(Index rows_on_card, Index rows_off_card);
  Index bay_bytes_for(const Section& section) const;
  void add_bay(bool streaming);
  void move_labels_to_card();
  void pipeline(const Sections& sections, Pass pass, int output, const Stage& first,
                const Stage& second);
  void prefetch(const Section& section, Pass pass) const;
  void fetch(const Section& section, Bay& bay, Pass pass);
  void fetch_columns(const Section& section, Bay& bay);
  void plan_columns(const std::vector<int>& columns);
  void report_marks(const Section& section, Bay& bay) const;
  bool fetch_marked(const Section& section, Bay& bay, const TreeState& tree, bool keep);
  void move_state(const Section& section, Bay& bay, unsigned uses, int output, bool to_card);
  PageState state_of(const Section& section, const Bay& bay, int output) const;
  bool gathered_by_card(const Section& section) const;

  const TrainingJob& job_;
  Context& context_;
  const PageShape& shape_;
  int trees_;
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
  Sections narrow_;
  bool is_in_hold_ = false;
  Index off_card_rows_ = 0;
  Index bay_rows_ = 0;  // the most that a bay fetches
  Index bay_bytes_ = 0;
  Index hold_section_rows_ = 0;
  Index counted_sections_ = 0;
  int counted_nodes_ = 0;
  Array<NodeRows> node_rows_;  // [depth][node][section]
  ColumnCache cache_;
  ColumnPlan columns_;
  Array<Symbol> cached_columns_;
  Array<int> column_places_;
  Array<Symbol> narrow_rows_;
  Array<int> narrow_columns_;
  Array<double> labels_;
  bool has_labels_ = false;
  std::optional<Hold> hold_;
  std::optional<Staging> staging_;
  std::deque<Bay> bays_;
};

}  // namespace ell::cuda
