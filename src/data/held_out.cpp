#include "data/held_out.h"

#include <algorithm>

#include "data/placement.h"
#include "memory/array.h"
#include "memory/gpu.h"

namespace ell {
namespace {

// Writes the weights of the next rows, which are on the host, and counts those rows.
void reweight(const PageView& rows, bool has_weights, Span<const int> held_out, LabelTotals& totals,
              Team& team) {
  constexpr Index kRowsATask = Index{1} << 14;
  const int* is_out = &held_out[totals.rows];
  team.run(divide_up(rows.rows, kRowsATask), Index{4} * rows.rows, [&](Index task, int) {
    const Index end = lesser<Index>((task + 1) * kRowsATask, rows.rows);
    for (Index row = task * kRowsATask; row < end; ++row) {
      const double weight = has_weights ? rows.weights[row] : 1;
      rows.weights[row] = is_out[row] != 0 ? 0 : weight;
    }
  });
  totals.append(rows, team);
}

// Labels on a card pass through a small window, since new host memory is slow to touch.
void reweight_from_card(const Page& original, const Page& page, Span<const int> held_out,
                        LabelTotals& totals, Context& context) {
  constexpr Index kWindowBytes = Index{8} << 20;
  const Budget& budget = context.budget();
  const Index most_bytes = lesser(kWindowBytes, budget.room(Side::kHost) / 4);
  const PageShape shape = page.shape.with_capacity(
      std::clamp<Index>(most_bytes / 8 / page.shape.labels_a_row(), 1, page.shape.capacity));
  const Index bytes = shape.bytes(kLabels);
  const Array<char> memory(budget, place_for_exchange(bytes, context), bytes);
  const gpu::Stream stream;
  const auto copy = [&](void* to, const void* from, Index count) { stream.copy(to, from, count); };
  for (int top = 0; top < page.rows; top += shape.capacity) {
    const int rows = lesser(shape.capacity, page.rows - top);
    const PageView window = shape.view({nullptr, nullptr, memory.data()}, rows);
    copy_labels(original.view().narrowed(top, rows), window, shape.outcomes, copy);
    stream.wait();
    reweight(window, original.shape.weighted, held_out, totals, context.team());
    copy_labels(window, page.view().narrowed(top, rows), shape.outcomes, copy);
  }
  stream.wait();
}

Place place_for_labels(Index bytes, Place original, bool is_for_card, const Context& context) {
  const Budget& budget = context.budget();
  if (is_for_card && on_card(original) && bytes <= budget.room(Side::kDevice) / 4) {
    return Place::kDevice;
  }
  const bool pins = is_for_card && (on_card(original) || original == Place::kPinned);
  return pins ? place_for_exchange(bytes, context) : place_for_copy(bytes, budget);
}

}  // namespace

BinnedData without_rows(const BinnedData& data, Span<const int> held_out, Context& context) {
  const Budget& budget = context.budget();
  const bool is_for_card = context.on_gpu() && context.device() == data.device;
  BinnedData rest = data;
  rest.totals = {};
  rest.totals.residuals.resize(data.totals.residuals.size());
  rest.totals.class_weights.resize(data.totals.class_weights.size());
  for (Page& page : rest.pages) {
    const Page original = page;
    page.shape.weighted = true;
    const Index bytes = page.shape.bytes(kLabels);
    page.places[kLabels] = place_for_labels(bytes, original.places[kLabels], is_for_card, context);
    page.parts[kLabels] = budget.allocate(page.places[kLabels], bytes);
    if (on_card(original.places[kLabels])) {
      reweight_from_card(original, page, held_out, rest.totals, context);
    } else if (page.rows > 0) {
      copy_labels(original.view(), page.view(), page.shape.outcomes);
      reweight(page.view(), original.shape.weighted, held_out, rest.totals, context.team());
    }
    context.poll();
  }
  return rest;
}

}  // namespace ell
