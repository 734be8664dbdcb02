#include "cuda/row_reader.h"

#include "data/placement.h"

namespace ell::cuda {

std::vector<Layout> runs_by_row(const PageView& page) {
  const SparseRows& rows = page.sparse;
  if (rows.entry_bytes == 0) return {{page.by_row, page.rows * page.row_stride}};
  const Index slices = divide_up(page.rows, kSliceRows);
  const Index first = rows.slice_starts[0];
  return {{rows.slice_starts, (slices + 1) * 4},
          {static_cast<const char*>(rows.entries) + first * rows.entry_bytes,
           (rows.slice_starts[slices] - first) * rows.entry_bytes}};
}

Index bytes_by_row(const PageView& page) {
  Index bytes = 0;
  for (const Layout& run : runs_by_row(page)) bytes += round_up(run.item_bytes, kRowAlignment);
  return bytes;
}

PageView upload_rows(PageView page, Place place, char* room, Staging& staging,
                     const gpu::Stream& stream, Team& team) {
  const std::vector<Layout> runs = runs_by_row(page);
  const Index bytes = staging.upload(runs.front(), place, room, stream, team);
  page.by_row = reinterpret_cast<Symbol*>(room);
  SparseRows& rows = page.sparse;
  if (rows.entry_bytes == 0) return page;
  char* entries = room + round_up(bytes, kRowAlignment);
  staging.upload(runs.back(), place, entries, stream, team);
  rows.entries = entries - Index{rows.slice_starts[0]} * rows.entry_bytes;
  rows.slice_starts = reinterpret_cast<std::uint32_t*>(room);
  return page;
}

RowReader::RowReader(std::vector<Page> pages, const gpu::Stream& stream, Context& context)
    : pages_(std::move(pages)), stream_(stream), context_(context) {
  const Index room = context.budget().room(Side::kDevice);
  Index total = 0;
  Index largest = 0;
  for (const Page& page : pages_) {
    if (page.rows == 0) continue;  // a rank may have none of a validation set
    const Place place = page.places[kByRow];
    const Index fitting = lesser(kStreamedBytes, room / 16) / page.shape.row_bytes() + 1;
    const Index step = on_card(place) ? page.rows : round_up(fitting, kSliceRows);
    for (Index top = 0; top < page.rows; top += step) {
      const auto rows = static_cast<int>(lesser(step, page.rows - top));
      stretches_.push_back({page.view().narrowed(static_cast<int>(top), rows), place});
      const Index bytes = on_card(place) ? 0 : bytes_by_row(stretches_.back().page);
      total += bytes;
      largest = greater(largest, bytes);
    }
  }
  if (total == 0) return;
  staging_.emplace(context.budget());
  room_.reserve(context.budget(), Place::kDevice, total <= room / 4 ? total : largest);
  if (room_.size() < total) return;
  char* next = room_.data();
  for (Stretch& stretch : stretches_) {
    if (on_card(stretch.place)) continue;
    const Index bytes = bytes_by_row(stretch.page);
    stretch = {upload_rows(stretch.page, stretch.place, next, *staging_, stream, context.team()),
               Place::kDevice};
    next += bytes;
  }
  stream.wait();
  staging_.reset();
}

void RowReader::for_each(const std::function<void(const PageView&)>& visit) {
  for (const Stretch& stretch : stretches_) {
    visit(on_card(stretch.place) ? stretch.page
                                 : upload_rows(stretch.page, stretch.place, room_.data(), *staging_,
                                               stream_, context_.team()));
    context_.poll();
  }
}

}  // namespace ell::cuda
