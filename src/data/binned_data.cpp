#include "data/binned_data.h"

#include <utility>

#include "data/placement.h"
#include "memory/staging.h"

namespace ell {

PlacedBytes placed_bytes(const std::vector<Page>& pages) {
  PlacedBytes bytes{};
  for (const Page& page : pages) {
    for (const PagePart part : kPageParts)
      bytes[std::to_underlying(page.places[part])] += page.shape.bytes(part);
  }
  return bytes;
}

PageShape empty_shape(const BinnedData& data, bool weighted, bool has_offset, int outcomes) {
  return {data.format.columns,
          weighted,
          has_offset,
          0,
          outcomes,
          HistogramLayout(data.features).cells,
          data.format.entry_bytes};
}

PageShape mean_shape(const std::vector<Page>& pages) {
  const PageShape& first = pages.front().shape;
  if (!first.is_sparse()) return first;
  double rows = 0;
  double padded = 0;
  double listed = 0;
  for (const Page& page : pages) {
    rows += page.rows;
    padded += static_cast<double>(page.shape.entries);
    listed += static_cast<double>(page.shape.column_entries);
  }
  rows = greater(rows, 1.0);
  return first.with_mean_row(padded / rows, listed / rows);
}

Page on_host(Page page, const Budget& budget, ByPart<bool> parts) {
  for (const PagePart part : kPageParts) {
    if (!parts[part] || !on_card(page.places[part])) continue;
    const Index bytes = page.shape.bytes(part);
    const Place place = place_for_copy(bytes, budget);
    const std::shared_ptr<void> copy = budget.allocate(place, bytes);
    const gpu::Stream stream;
    stream.copy(copy.get(), page.parts[part].get(), bytes);
    stream.wait();
    page.places[part] = place;
    page.parts[part] = copy;
  }
  return page;
}

std::vector<Page> pages_for(const BinnedData& data, int outputs, Context& context) {
  std::vector<Page> pages = data.pages;
  if (context.device() == data.device) return pages;
  if (data.device != kNoDevice) {
    gpu::select(data.device);
    for (Page& page : pages) {
      page = on_host(page, context.budget());
      context.poll();
    }
  }
  if (!context.on_gpu()) return pages;
  gpu::select(context.device());
  if (data.placed_by_user) return pages;

  Placement placement(mean_shape(pages), data.totals.rows, outputs, context);
  Staging staging(context.budget());
  const gpu::Stream stream;
  for (Page& page : pages) {
    const ByPart<Place> places = placement.place(page.shape);
    for (const PagePart part : kPageParts) {
      if (!on_card(places[part])) continue;
      const std::shared_ptr<void> copy =
          context.budget().allocate(places[part], page.shape.bytes(part));
      staging.upload({page.parts[part].get(), page.shape.bytes(part)}, page.places[part],
                     copy.get(), stream, context.team());
      stream.wait();
      page.places[part] = places[part];
      page.parts[part] = copy;
    }
  }
  return pages;
}

}  // namespace ell
