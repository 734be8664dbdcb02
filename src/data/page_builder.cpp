#include "data/page_builder.h"

#include <algorithm>

#include "base/error.h"
#include "data/encoder.h"

namespace ell {
namespace {

// Resident pages are large, because each costs launches at every level of every tree.
constexpr Index kResidentPageBytes = Index{4} << 30;

// The cuts, and a finder's copy of them and table over them.
Index finder_bytes(const std::vector<Feature>& features) {
  Index bytes = 0;
  for (const Feature& feature : features) bytes += 256 + Index{32} * feature.symbols();
  return bytes;
}

}  // namespace

PageBuilder::PageBuilder(BinnedData& data, PageShape shape, StoragePlan plan, Context& context)
    : data_(data),
      shape_(shape),
      plan_(plan),
      finders_claim_(context.budget().claim(Side::kHost, finder_bytes(data.features))),
      placement_(shape, plan.total_rows, data.likely_outputs(), context) {
  note_working_space(context.budget(), shape.columns, 0);
  data_.device = context.device();
  data_.placed_by_user = plan_.place.has_value();
  if (plan_.place && plan_.place != Place::kMapped && plan_.total_rows) {
    context.budget().require(on_card(*plan_.place) ? Side::kDevice : Side::kHost,
                             *plan_.total_rows * shape_.bytes_a_row());
  }
  const Place resident = context.on_gpu() ? Place::kDevice : Place::kHeap;
  if (placement_.all_resident() && plan_.place.value_or(resident) == resident) {
    page_rows_ = divide_up(kResidentPageBytes, shape_.bytes_a_row());
  } else if (plan_.place) {
    page_rows_ = placement_.page_rows();
  }
  if (plan_.page_rows) page_rows_ = plan_.page_rows;
  for (const Feature& feature : data_.features) finders_.emplace_back(feature.cuts);
  if (context.on_gpu()) staging_.emplace(context.budget());
}

void PageBuilder::open_page(const Context& context) {
  // If the rows are not counted, planned pages start small and double, so that little is wasted.
  constexpr Index kFirstPageRows = 4096;
  const Index rows_left = plan_.total_rows  ? *plan_.total_rows - data_.totals.rows
                          : plan_.page_rows ? kMostPageRows
                                            : greater(data_.totals.rows, kFirstPageRows);
  if (rows_left <= 0) fail(Fault::kInput, "The data has more rows than on the first pass.");
  const Index rows = lesser(page_rows_.value_or(placement_.page_rows()), rows_left);
  const PageShape shape = shape_.with_capacity(lesser<Index>(rows, kMostPageRows));
  ByPart<Place> places = plan_.place ? ByPart<Place>{*plan_.place, *plan_.place, *plan_.place}
                                     : placement_.place(shape);
  try {
    data_.pages.push_back(allocate_page(shape, places, context.budget()));
  } catch (const Error&) {
    // Some systems pin only a share of what is free.
    if (std::find(places.begin(), places.end(), Place::kPinned) == places.end()) throw;
    std::replace(places.begin(), places.end(), Place::kPinned, Place::kHeap);
    data_.pages.push_back(allocate_page(shape, places, context.budget()));
  }
}

void PageBuilder::append(const Batch& batch, Context& context) {
  if (batch.width() != shape_.columns || (batch.weights != nullptr) != shape_.weighted ||
      (batch.offset != nullptr) != shape_.has_offset ||
      static_cast<int>(batch.outcomes.size()) != shape_.outcomes) {
    fail(Fault::kInternal, "A batch does not have the shape of its pages.");
  }
  const Index step =
      round_up(divide_up(Staging::lane_bytes(context.budget()), shape_.bytes_a_row()), 64);
  for (Index first = 0; first < batch.rows;) {
    if (data_.pages.empty() || data_.pages.back().rows == data_.pages.back().shape.capacity) {
      open_page(context);
    }
    Page& page = data_.pages.back();
    const auto rows = static_cast<int>(
        lesser<Index>(lesser(step, batch.rows - first), page.shape.capacity - page.rows));
    append_rows(batch, first, rows, context);
    page.rows += rows;
    first += rows;
    context.advance(rows);
  }
}

// Parts that belong on the card are encoded in a pinned buffer, and then copied into place.
void PageBuilder::append_rows(const Batch& batch, Index first, int rows, Context& context) {
  const Page& page = data_.pages.back();
  const PageView home = page.view().narrowed(page.rows, rows);
  PageView target = home;
  const Staging::Lane* lane = nullptr;
  if (on_card(page.places[kByRow])) {
    if (!staging_) fail(Fault::kInput, "Pages can be kept on a GPU only when binning on one.");
    const PageShape shape = shape_.with_capacity(rows);
    lane = &staging_->next(shape.bytes());
    const PageView staged = shape.view(lane->buffer.data(), rows);
    if (on_card(page.places[kByColumn])) target = staged;
    target.by_row = staged.by_row;
  }
  encode_rows(batch, first, finders_, target, context.team());
  if (lane != nullptr) lane->stream.copy(home.by_row, target.by_row, rows * home.row_stride);
  if (lane != nullptr && on_card(page.places[kByColumn])) {
    lane->stream.copy_runs(home.by_column, home.column_stride, target.by_column,
                           target.column_stride, rows, shape_.columns);
    const Index label_bytes = rows * Index{8};
    lane->stream.copy_runs(home.outcome, page.shape.capacity * Index{8}, target.outcome,
                           label_bytes, label_bytes, shape_.labels_a_row());
  }
  data_.totals.append(target, context.team());
}

void PageBuilder::finish() {
  if (staging_) staging_->wait();
}

}  // namespace ell
