// Which memory each page goes to when the user has not said: the card, then the host, then a file.
//
// Room is first set aside for training. If a card cannot hold every page, it takes only pages'
// symbols by row, which are most of what a tree reads, and leaves room to take in a third of the
// other rows at once. The host likewise takes symbols by row before the rest.
#pragma once

#include <optional>

#include "data/page.h"
#include "memory/context.h"

namespace ell {

// Each row's margins, gradients and node.
constexpr Index state_bytes_a_row(int outputs, Index place_bytes = 2) {
  return place_bytes + Index{16} * outputs;
}

// Whether the file cache can hold this much. If not, each pass over a file costs the same, however
// few of its rows are wanted.
bool stays_cached(Index mapped_bytes);

// Tells the budget what binning and training can do with, beside pages that must stay in memory.
void note_working_space(const Budget& budget, Index histogram_cells, int max_depth);

// Whether the rows' state can go to one side and leave room there for training's buffers.
bool state_fits(Index bytes, Side side, const PageShape& shape, const Budget& budget);

// Host memory for a copy of so many bytes, or a file if there is no room.
Place place_for_copy(Index bytes, const Budget& budget);

// The same, but pinned if the context has a card, and that has room to map it.
Place place_for_exchange(Index bytes, const Context& context);

// The driver's share: graphs, and the unused parts of the pages that small allocations come from.
constexpr Index kDriverBytes = Index{4} << 20;

// The most that is sent to a card as one piece of work.
constexpr Index kStreamedBytes = Index{64} << 20;

// A process may have only some 65,000 mappings.
constexpr Index kMostPages = 16384;

// One part in this many of the host's room is left for building sparse pages.
constexpr Index kSparseWorkShare = 4;

class Placement {
 public:
  // Of the shape, only the size of a row matters.
  Placement(const PageShape& shape, std::optional<Index> total_rows, int outputs, Context& context);

  // Whether every page goes whole to the memory of the device that trains.
  bool all_resident() const { return all_resident_; }

  // A size for the next page that is small beside the room it is to fill.
  Index page_rows() const;

  ByPart<Place> place(const PageShape& page);

 private:
  ByPart<Place> place_off_card(const PageShape& page, ByPart<Place> places);

  bool on_gpu_;
  Index row_bytes_;
  bool all_resident_ = false;
  Index page_rows_;
  Index state_to_come_a_row_ = 0;  // not yet set aside, because the rows are not yet counted
  Index card_room_ = 0;
  Index host_room_ = 0;
  Index host_room_for_rest_ = kUnlimited;  // for parts other than the symbols by row
};

}  // namespace ell
