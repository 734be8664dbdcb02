#include "data/held_out.h"

#include <algorithm>

#include "memory/gpu.h"

namespace ell {
namespace {

// On the host, with weights.
Page reweighted(const Page& original, const int* held_out, Context& context) {
  constexpr Index kRowsATask = Index{1} << 16;
  const Budget& budget = context.budget();
  const Page source = on_host(original, budget, {false, false, true});
  Page page = original;
  page.shape.weighted = true;
  const Index bytes = page.shape.bytes(kLabels);
  Place& place = page.places[kLabels] = place_for_copy(bytes, budget);
  if (place == Place::kHeap && original.places[kLabels] == Place::kPinned) place = Place::kPinned;
  page.parts[kLabels] = budget.allocate(place, bytes);

  const PageView from = source.view();
  const PageView to = page.view();
  context.team().run(divide_up(page.rows, kRowsATask), Index{8} * page.rows, [&](Index task, int) {
    const Index first = task * kRowsATask;
    const Index count = lesser(kRowsATask, page.rows - first);
    for (Index k = 0; k < page.shape.outcomes; ++k) {
      std::copy_n(from.outcome + k * from.outcome_stride + first, count,
                  to.outcome + k * to.outcome_stride + first);
    }
    if (from.offset != nullptr) std::copy_n(from.offset + first, count, to.offset + first);
    for (Index row = first; row < first + count; ++row) {
      const double weight = from.weights != nullptr ? from.weights[row] : 1;
      to.weights[row] = held_out[row] != 0 ? 0 : weight;
    }
  });
  return page;
}

void move_labels_to_card(Page& page, const Budget& budget) {
  const Index bytes = page.shape.bytes(kLabels);
  if (bytes > budget.room(Side::kDevice) / 4) return;
  const std::shared_ptr<void> copy = budget.allocate(Place::kDevice, bytes);
  const gpu::Stream stream;
  stream.copy(copy.get(), page.parts[kLabels].get(), bytes);
  stream.wait();
  page.parts[kLabels] = copy;
  page.places[kLabels] = Place::kDevice;
}

}  // namespace

BinnedData without_rows(const BinnedData& data, Span<const int> held_out, Context& context) {
  BinnedData rest = data;
  rest.totals = {};
  rest.totals.residuals.resize(data.totals.residuals.size());
  rest.totals.class_weights.resize(data.totals.class_weights.size());
  for (Page& page : rest.pages) {
    const bool was_on_card = on_card(page.places[kLabels]);
    page = reweighted(page, &held_out[rest.totals.rows], context);
    rest.totals.append(page.view(), context.team());
    if (was_on_card && context.device() == data.device) move_labels_to_card(page, context.budget());
    context.poll();
  }
  return rest;
}

}  // namespace ell
