#include "data/page_builder.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "data/sparse_page_writer.h"

namespace ell {
namespace {

// Resident pages are large, because each costs launches at every level of every tree. A sparse one
// is smaller, because its rows wait on the host until it is full.
constexpr Index kResidentPageBytes = Index{4} << 30;
constexpr Index kResidentSparsePageBytes = Index{512} << 20;
constexpr Index kSparsePageBytes = Index{32} << 20;

// With padding, this many still have 32-bit offsets.
constexpr Index kMostPageEntries = Index{1} << 27;

// Whether every page is to go whole to the memory of the device that trains.
bool is_resident(const Placement& placement, const StoragePlan& plan, const Context& context) {
  const Place resident = context.on_gpu() ? Place::kDevice : Place::kHeap;
  return placement.all_resident() && plan.place.value_or(resident) == resident;
}

// The side whose budget must hold every page, if the user chose one and the rows are counted.
std::optional<Side> side_of_all_pages(const StoragePlan& plan) {
  if (!plan.place || plan.place == Place::kMapped || !plan.total_rows) return std::nullopt;
  return on_card(*plan.place) ? Side::kDevice : Side::kHost;
}

}  // namespace

PageBuilder::PageBuilder(BinnedData& data, const PageShape& shape, StoragePlan plan,
                         Context& context)
    : data_(data), shape_(shape), plan_(plan), layout_(data.features) {
  if (plan_.place && on_card(*plan_.place) && !context.on_gpu()) {
    fail(Fault::kInput, "Pages can be kept on a GPU only when binning on one.");
  }
  data_.device = context.device();
  data_.placed_by_user = plan_.place.has_value();
  note_working_space(context.budget(), layout_.cells, 0);
  if (shape.is_sparse()) {
    plan_sparse(context);
  } else {
    plan_dense(context);
  }
  if (context.on_gpu()) staging_.emplace(context.budget());
}

void PageBuilder::append(const Batch& batch, Context& context) {
  if (batch.width() != std::ssize(data_.features) ||
      (batch.weights != nullptr) != shape_.weighted ||
      (batch.offset != nullptr) != shape_.has_offset ||
      static_cast<int>(batch.outcomes.size()) != shape_.outcomes) {
    fail(Fault::kInternal, "A batch does not have the shape of its pages.");
  }
  if (plan_.total_rows && data_.totals.rows + batch.rows > *plan_.total_rows) {
    fail(Fault::kInput, "The data has more rows than on the first pass.");
  }
  if (batch.rows == 0) return;
  if (sparse_) {
    append_sparse(batch, context);
  } else {
    append_dense(batch, context);
  }
}

void PageBuilder::finish(Context& context) {
  if (sparse_) write_sparse_pages(true, context);
  // A rank with no rows still has a page, to tell the shape of the others'.
  if (data_.pages.empty() && sparse_) write_sparse_page(sparse_->waiting(), context);
  if (data_.pages.empty()) add_page(shape_.with_capacity(1), context);
  if (staging_) staging_->wait();
}

Page& PageBuilder::add_page(const PageShape& shape, const Context& context) {
  ByPart<Place> places = plan_.place ? ByPart<Place>{*plan_.place, *plan_.place, *plan_.place}
                                     : placement_->place(shape);
  try {
    return data_.pages.emplace_back(allocate_page(shape, places, context.budget()));
  } catch (const Error&) {
    // Some systems pin only a share of what is free.
    if (!std::ranges::contains(places, Place::kPinned)) throw;
    std::ranges::replace(places, Place::kPinned, Place::kHeap);
    return data_.pages.emplace_back(allocate_page(shape, places, context.budget()));
  }
}

void PageBuilder::plan_dense(Context& context) {
  dense_.emplace(data_.features, data_.format, context.budget());
  placement_.emplace(shape_, plan_.total_rows, data_.likely_outputs(), context);
  if (const auto side = side_of_all_pages(plan_)) {
    context.budget().require(*side, *plan_.total_rows * shape_.bytes_a_row());
  }
  if (is_resident(*placement_, plan_, context)) {
    page_rows_ = divide_up(kResidentPageBytes, shape_.bytes_a_row());
  } else if (plan_.place) {
    page_rows_ = placement_->page_rows();
  }
  if (plan_.page_rows) page_rows_ = plan_.page_rows;
}

void PageBuilder::open_dense_page(const Context& context) {
  // If the rows are not counted, planned pages start small and double, so that little is wasted.
  constexpr Index kFirstPageRows = 4096;
  const Index rows_left = plan_.total_rows  ? *plan_.total_rows - data_.totals.rows
                          : plan_.page_rows ? kMostPageRows
                                            : greater(data_.totals.rows, kFirstPageRows);
  const Index rows = lesser(page_rows_.value_or(placement_->page_rows()), rows_left);
  add_page(shape_.with_capacity(lesser<Index>(rows, kMostPageRows)), context);
}

void PageBuilder::append_dense(const Batch& batch, Context& context) {
  const Index step =
      round_up(divide_up(Staging::lane_bytes(context.budget()), shape_.bytes_a_row()), 64);
  for (Index first = 0; first < batch.rows;) {
    if (data_.pages.empty() || data_.pages.back().rows == data_.pages.back().shape.capacity) {
      open_dense_page(context);
    }
    Page& page = data_.pages.back();
    const auto rows = static_cast<int>(
        lesser<Index>(lesser(step, batch.rows - first), page.shape.capacity - page.rows));
    append_dense_rows(batch, first, rows, context);
    page.rows += rows;
    first += rows;
    context.advance(rows);
  }
}

// Parts that belong on the card are encoded in a pinned buffer, and then copied into place.
void PageBuilder::append_dense_rows(const Batch& batch, Index first, int rows, Context& context) {
  const Page& page = data_.pages.back();
  const PageView home = page.view().narrowed(page.rows, rows);
  PageView target = home;
  const Staging::Lane* lane = nullptr;
  if (on_card(page.places[kByRow])) {
    const PageShape shape = shape_.with_capacity(rows);
    lane = &staging_->next(shape.bytes());
    const PageView staged = shape.view(lane->buffer.data(), rows);
    if (on_card(page.places[kByColumn])) target = staged;
    target.by_row = staged.by_row;
  }
  dense_->encode(batch, first, target, context.team());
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

void PageBuilder::plan_sparse(Context& context) {
  // The longest row of a slice is about this many standard deviations above the mean.
  constexpr double kLongestRow = 1.8;
  const double entries = plan_.entries_a_row;
  shape_ = shape_.with_mean_row(entries + kLongestRow * std::sqrt(entries), entries);
  const Index total_bytes = plan_.total_rows.value_or(0) * shape_.bytes_a_row();
  if (const auto side = side_of_all_pages(plan_)) context.budget().note_enough(*side, total_bytes);
  placement_.emplace(shape_, plan_.total_rows, data_.likely_outputs(), context);

  // The encoder's buffers, the rows that wait and a page's copy on the host come to eight of these.
  const Index unit = context.budget().room(Side::kHost) / kSparseWorkShare / 8;
  const Index wanted =
      is_resident(*placement_, plan_, context) ? kResidentSparsePageBytes : kSparsePageBytes;
  sparse_page_bytes_ = greater(lesser(wanted, unit), total_bytes / kMostPages);
  sparse_.emplace(data_, shape_, unit, context);
  const Index rows = lesser(lesser(plan_.total_rows.value_or(0), most_page_rows()),
                            sparse_page_bytes_ / shape_.bytes_a_row());
  sparse_->make_room(rows, static_cast<Index>(static_cast<double>(rows) * entries));
}

void PageBuilder::append_sparse(const Batch& batch, Context& context) {
  sparse_->start(batch);
  for (Index first = 0; first < batch.rows;) {
    const int held = sparse_->waiting().rows();
    const int rows = sparse_->encode(batch, first, context);
    data_.totals.append(sparse_->waiting().labels.narrowed(held, rows), context.team());
    write_sparse_pages(false, context);
    first += rows;
    context.advance(rows);
  }
}

Index PageBuilder::most_page_rows() const {
  return lesser<Index>(plan_.page_rows.value_or(kMostPageRows), kMostPageRows);
}

// Zero if the rows do not fill a page.
int PageBuilder::rows_of_full_page(const CompressedRows& rows) const {
  const auto most = static_cast<int>(most_page_rows());
  const int candidates = lesser(rows.rows(), most);
  const int fitting = partition_point(candidates, [&](int last) {
    // A slice's padding is put at half its entries.
    PageShape page = shape_.with_capacity(last + 1);
    page.column_entries = rows.entries_in(0, last + 1);
    page.entries = page.column_entries / 2 * 3;
    return page.column_entries <= kMostPageEntries &&
           (plan_.page_rows || page.bytes() <= sparse_page_bytes_);
  });
  if (fitting == candidates) return fitting == most ? most : 0;
  // A short slice would take the room of a whole one.
  const int whole_slices = greater(fitting / kSliceRows, 1) * kSliceRows;
  return lesser(whole_slices, most) <= rows.rows() ? lesser(whole_slices, most) : 0;
}

void PageBuilder::write_sparse_pages(bool last, Context& context) {
  CompressedRows rest = sparse_->waiting();
  while (rest.rows() > 0) {
    const int full = rows_of_full_page(rest);
    if (full == 0 && !last) break;
    const int rows = full > 0 ? full : rest.rows();
    write_sparse_page(rest.narrowed(0, rows), context);
    rest = rest.narrowed(rows, rest.rows() - rows);
    context.poll();
  }
  sparse_->drop(sparse_->waiting().rows() - rest.rows());
}

// Parts that belong on the card are written on the host, and then copied into place.
void PageBuilder::write_sparse_page(const CompressedRows& rows, Context& context) {
  const Budget& budget = context.budget();
  SparsePageWriter writer(rows, std::ssize(data_.features), shape_, context);
  Page& page = add_page(writer.shape(), context);
  page.rows = rows.rows();
  Page draft = page;
  for (const PagePart part : kPageParts) {
    if (!on_card(page.places[part])) continue;
    draft.places[part] = place_for_copy(page.shape.bytes(part), budget);
    draft.parts[part] = budget.allocate(draft.places[part], page.shape.bytes(part));
  }
  writer.write(draft, layout_, context.team());
  for (const PagePart part : kPageParts) {
    if (!on_card(page.places[part])) continue;
    const gpu::Stream stream;
    staging_->upload({draft.parts[part].get(), page.shape.bytes(part)}, draft.places[part],
                     page.parts[part].get(), stream, context.team());
    stream.wait();
  }
}

}  // namespace ell
