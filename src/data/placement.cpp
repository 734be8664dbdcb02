#include "data/placement.h"

#include <algorithm>

#include "data/cuts.h"
#include "memory/free_memory.h"

namespace ell {
namespace {

constexpr Index kMebibyte = Index{1} << 20;

bool take(Index& room, Index bytes) {
  if (bytes > room) return false;
  room -= bytes;
  return true;
}

// What is left of some room after training's buffers, which shrink to fit half of it.
Index beside_buffers(Index room, Side side, const PageShape& shape) {
  const Index one = shape.histogram_cells * 16;
  const Index histograms = greater(lesser(128 * one, 1024 * kMebibyte), 16 * one);
  return room - lesser(room / 2, histograms + (side == Side::kDevice ? 3 : 1) * kStreamedBytes);
}

// The bytes of symbols by row that a card keeps. The rest of its room is for the labels, and for a
// third of the other rows with their state: trees then move about the fewest bytes.
Index kept_on_card(Index room, Index rows, const PageShape& shape) {
  const Index stride = shape.row_bytes();
  if (rows * stride <= room || !stays_cached(rows * stride - room)) return room;
  const Index taken_in = divide_up(stride + 14, 3);
  const Index spare = room - rows * (taken_in + (shape.weighted ? 16 : 8));
  return spare > 0 ? spare / (stride - taken_in) * stride : 0;
}

}  // namespace

bool stays_cached(Index mapped_bytes) { return mapped_bytes <= free_host_bytes(); }

// Twice the least, because pages may take half of what there is.
void note_working_space(const Budget& budget, Index histogram_cells, int max_depth) {
  const Index histograms = greater(max_depth, 16) * histogram_cells * 16;
  for (const Side side : {Side::kHost, Side::kDevice}) {
    budget.note_enough(side, 2 * (histograms + 2 * kDriverBytes));
  }
}

// With some slack, so that state which the pages were placed around is sure to fit.
bool state_fits(Index bytes, Side side, const PageShape& shape, const Budget& budget) {
  const Index room = budget.room(side);
  const Index spare = beside_buffers(room, side, shape);
  return bytes <= spare + (room - spare) / 4;
}

Place place_for_copy(Index bytes, const Budget& budget) {
  return bytes < budget.room(Side::kHost) / 2 ? Place::kHeap : Place::kMapped;
}

Place place_for_exchange(Index bytes, const Context& context) {
  const Budget& budget = context.budget();
  const Place place = place_for_copy(bytes, budget);
  if (place != Place::kHeap || !context.on_gpu()) return place;
  return bytes / kPinnedACardByte < budget.room(Side::kDevice) / 8 ? Place::kPinned : place;
}

Placement::Placement(const PageShape& shape, std::optional<Index> total_rows, int outputs,
                     Context& context)
    : on_gpu_(context.on_gpu()), row_bytes_(shape.row_bytes()) {
  const Budget& budget = context.budget();
  const Index free_on_host = budget.room(Side::kHost);
  host_room_ = beside_buffers(free_on_host, Side::kHost, shape);
  if (shape.is_sparse())
    host_room_ = lesser(host_room_, free_on_host - free_on_host / kSparseWorkShare);
  if (on_gpu_) {
    const Index free = greater<Index>(budget.room(Side::kDevice) - 2 * kDriverBytes, 0);
    host_room_ = lesser(host_room_, free / 8 * kPinnedACardByte);
    const Index pinned = total_rows ? *total_rows * shape.bytes_a_row() : host_room_;
    card_room_ =
        beside_buffers(free - lesser(pinned, host_room_) / kPinnedACardByte, Side::kDevice, shape);
  }
  Index& room = on_gpu_ ? card_room_ : host_room_;
  const Index page_bytes = greater(std::clamp(room / 8, kMebibyte, 2 * kStreamedBytes),
                                   total_rows.value_or(0) * shape.bytes_a_row() / kMostPages);
  page_rows_ = greater<Index>(page_bytes / shape.bytes_a_row(), kRowAlignment);
  if (!total_rows) {
    state_to_come_a_row_ = state_bytes_a_row(outputs);
    return;
  }

  const Index rows = *total_rows;
  const Index state_bytes = rows * state_bytes_a_row(outputs);
  if (!take(room, state_bytes) && on_gpu_) take(host_room_, state_bytes);
  // Allocations are rounded up, and each resident page is listed at 16 bytes a row.
  const Index extra = on_gpu_ ? lesser<Index>(rows, kMostPageRows) * 16 : 0;
  all_resident_ = rows * shape.bytes_a_row() / 15 * 16 + extra <= room;
  if (all_resident_) room -= extra;
  if (all_resident_ || !on_gpu_) return;
  card_room_ = kept_on_card(card_room_, rows, shape);
  host_room_for_rest_ = host_room_ - greater<Index>(rows * shape.row_bytes() - card_room_, 0);
}

// Pages on the card cost launches for every batch of nodes, so they are fewer.
Index Placement::page_rows() const {
  if (state_to_come_a_row_ > 0) return page_rows_;
  return std::clamp((card_room_ - 2 * kMebibyte) / row_bytes_, page_rows_, 8 * page_rows_);
}

ByPart<Place> Placement::place(const PageShape& page) {
  const auto whole = [](Place place) { return ByPart<Place>{place, place, place}; };
  const Index with_state = page.bytes() + page.capacity * state_to_come_a_row_;
  // The size of a sparse table is only a forecast.
  const bool sure_to_fit = all_resident_ && !page.is_sparse();
  if (!on_gpu_) {
    return whole(sure_to_fit || take(host_room_, with_state) ? Place::kHeap : Place::kMapped);
  }
  if (sure_to_fit) return whole(Place::kDevice);
  ByPart<Place> places = whole(Place::kMapped);
  if (all_resident_ || state_to_come_a_row_ > 0) {
    if (take(card_room_, charge_for(Place::kDevice, with_state))) return whole(Place::kDevice);
  } else if (take(card_room_, charge_for(Place::kDevice, page.bytes(kByRow)))) {
    places[kByRow] = Place::kDevice;
  }
  return place_off_card(page, places);
}

ByPart<Place> Placement::place_off_card(const PageShape& page, ByPart<Place> places) {
  if (places[kByRow] == Place::kMapped && take(host_room_, page.bytes(kByRow))) {
    places[kByRow] = Place::kPinned;
  }
  const Index rest = page.bytes(kByColumn) + page.bytes(kLabels);
  if (take(host_room_for_rest_, rest) && take(host_room_, rest)) {
    places[kByColumn] = places[kLabels] = Place::kPinned;
  }
  return places;
}

}  // namespace ell
