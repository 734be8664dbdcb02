// The feeder's columns: those that a batch splits on, those that the card keeps, and the narrow
// copy of a round's sample.
#include "cuda/feeder.h"

namespace ell::cuda {

void Feeder::open_column_cache(Index room) {
  if (off_card_rows_ == 0) return;
  const Index slots = lesser(greater<Index>(room, 0) / off_card_rows_,
                             lesser(shape_.columns, greater<Index>(32, shape_.columns / 2)));
  cache_ = ColumnCache(shape_.columns, slots);
  cached_columns_.reserve(context_.budget(), Place::kDevice, slots * off_card_rows_);
}

void Feeder::plan_columns(const std::vector<int>& columns) {
  columns_ = cache_.plan(columns);
  queue().stream.copy(column_places_.data(), columns_.places.data(), column_places_.bytes());
}

void Feeder::fetch_columns(const Section& section, Bay& bay) {
  const PageView& page = section.page;
  const auto upload = [&](const Layout& from, void* to) {
    staging_->upload(from, section.places[kByColumn], to, bay.queue.stream, context_.team());
  };
  Symbol* cached = cached_columns_.data() + section.first_cached;
  for (const int column : columns_.entering) {
    upload({page.by_column + column * page.column_stride, page.rows},
           cached + columns_.places[column] * off_card_rows_);
  }
  upload({page.by_column, page.rows, shape_.columns, page.column_stride, columns_.passing.data()},
         bay.room.data());
  bay.open.page.by_column = reinterpret_cast<Symbol*>(bay.room.data());
  bay.open.page.column_stride = page.rows;
  bay.open.cache = {column_places_.data(), cached, off_card_rows_};
}

// It pays if it spares the histograms a group, or spares the link.
bool Feeder::open_narrow(Index columns, Index room) {
  const Index stride = round_up(columns, kRowAlignment);
  const bool pays = divide_up(stride, kGroupBytes) < divide_up(shape_.row_stride(), kGroupBytes) ||
                    (!off_card_.empty() && stride < shape_.row_stride());
  if (!pays || charge_for(Place::kDevice, job_.rows * stride) > room) return false;
  narrow_columns_.reserve(context_.budget(), Place::kDevice, stride);
  narrow_rows_.reserve(context_.budget(), Place::kDevice, job_.rows * stride);
  narrow_ = all_;
  for (Section& section : narrow_) {
    section.page.by_row = &narrow_rows_[section.first * stride];
    section.page.row_stride = stride;
    section.places[kByRow] = Place::kDevice;
    section.kind = Section::Kind::kNarrow;
  }
  return true;
}

// With no cache, a column's place is its rank among those planned, and so its byte in a narrow row.
void Feeder::choose_narrow(std::vector<int> columns) {
  plan_columns(columns);
  columns.resize(narrow_stride(), columns.back());
  queue().stream.copy(narrow_columns_.data(), columns.data(), narrow_columns_.bytes());
}

void Feeder::fill_narrow() {
  if (narrow_.empty()) return;
  sweep(all_, {kSplitColumns, 0}, 0, [&](const Queue& queue, const PageState& state) {
    narrow_rows(queue, state, narrow_columns_, &narrow_rows_[state.first_row * narrow_stride()]);
  });
}

}  // namespace ell::cuda
