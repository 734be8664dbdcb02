#include "data/page_check.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "base/hash.h"
#include "data/format_choice.h"

namespace ell {
namespace {

constexpr Index kBytesATask = Index{4} << 20;

template <class IsSound>
bool all_sound(Index tasks, Index steps, Team& team, IsSound is_sound) {
  std::atomic<bool> sound{true};
  team.run(tasks, steps, [&](Index task, int) {
    if (!is_sound(task)) sound = false;
  });
  return sound;
}

// Whether `count` ranges lie end to end over [0, total), each a multiple of `unit` long.
bool are_starts(const std::uint32_t* starts, Index count, Index total, int unit) {
  const std::uint32_t* end = starts + count + 1;
  return starts[0] == 0 && starts[count] == total && std::is_sorted(starts, end) &&
         std::all_of(starts, end, [=](std::uint32_t start) { return start % unit == 0; });
}

bool rise_below(const std::uint32_t* values, Index count, Index limit) {
  return std::adjacent_find(values, values + count, std::greater_equal<>()) == values + count &&
         (count == 0 || values[count - 1] < limit);
}

Symbol excess(Symbol byte, Symbol most, Symbol most_low) {
  return (greater(byte, most) ^ most) | (greater<Symbol>(byte & 15, most_low) ^ most_low);
}

std::uint64_t hash_of_entry(Index row, Index feature, Index symbol) {
  return derive(derive(row, feature), symbol);
}

}  // namespace

PageCheck::PageCheck(const BinnedData& data) : data_(data), layout_(data.features) {
  if (!format_is_sound()) return;
  if (data.format.is_sparse()) {
    for (int b = 0; b < layout_.used_bands; ++b) {
      band_at_.insert(band_at_.end(), layout_.bands[b].symbols, b);
    }
    return;
  }
  most_.resize(PageShape{data.format.columns}.row_stride());
  most_low_.resize(most_.size(), 15);
  for (Index j = 0; j < std::ssize(data.features); ++j) {
    const BandBytes band = data.format.bands[j / kBandFeatures];
    const auto lane = static_cast<int>(j % kBandFeatures);
    const int byte = band.byte_of(lane);
    const int most = symbols_of(j) - 1;
    if (band.bits == 16) {
      words_.emplace_back(byte, most);
      most_[byte] = most_[byte + 1] = 255;
    } else if (band.shift_of(lane) == 0) {
      most_[byte] = static_cast<Symbol>(most);
    } else {
      most_low_[byte] = most_[byte];
      most_[byte] = static_cast<Symbol>(most << 4 | 15);
    }
  }
}

int PageCheck::symbols_of(Index feature) const { return data_.features[feature].symbols(); }

bool PageCheck::format_is_sound() const {
  const RowFormat& format = data_.format;
  if (format.is_sparse()) {
    for (size_t j = 0; j < format.omitted.size(); ++j) {
      if (format.omitted[j] >= data_.features[j].symbols()) return false;
    }
    return format.entry_bytes >= least_entry_bytes(layout_);
  }
  return std::equal(
      format.bands.begin(), format.bands.end(), layout_.bands.begin(),
      [](BandBytes bytes, const Band& band) { return bytes.bits >= least_bits(band); });
}

bool PageCheck::dense_rows_are_sound(const PageView& rows) const {
  const Symbol* most = most_.data();
  const Symbol* most_low = most_low_.data();
  Symbol over = 0;
  for (Index row = 0; row < rows.rows; ++row) {
    const Symbol* bytes = rows.by_row + row * rows.row_stride;
    for (Index j = 0; j < rows.row_stride; ++j) over |= excess(bytes[j], most[j], most_low[j]);
    for (const auto& [j, limit] : words_) over |= (bytes[j] | bytes[j + 1] << 8) > limit ? 1 : 0;
  }
  // A tile's rows stay in the cache while its columns are compared with them.
  constexpr Index kTileRows = 64;
  for (Index top = 0; top < rows.rows; top += kTileRows) {
    const Index end = lesser<Index>(top + kTileRows, rows.rows);
    for (Index j = 0; j < data_.format.columns; ++j) {
      const Symbol* column = rows.by_column + j * rows.column_stride;
      for (Index row = top; row < end; ++row) {
        over |= column[row] ^ rows.by_row[row * rows.row_stride + j];
      }
    }
  }
  return over == 0;
}

bool PageCheck::is_entry(Index feature, Index symbol) const {
  return feature < std::ssize(data_.features) && symbol < symbols_of(feature) &&
         symbol != data_.format.omitted[feature];
}

template <class Entry>
bool PageCheck::sparse_rows_are_sound(const PageView& rows, Index first, Balance& balance) const {
  std::uint64_t hashes = 0;
  const auto is_padding = [](Entry entry) { return entry == SparseRow<Entry>::kPadding; };
  for (int row = 0; row < round_up(rows.rows, kSliceRows); ++row) {
    const SparseRow<Entry> stored = rows.sparse.row<Entry>(row);
    const Entry* entry = stored.entries;
    const Entry* end = entry + stored.stride;
    for (Index before = -1; row < rows.rows && entry < end && !is_padding(*entry); ++entry) {
      if (*entry / kBandFeatures >= band_at_.size()) return false;
      const Index band = band_at_[*entry / kBandFeatures];
      const Index feature = band * kBandFeatures + *entry % kBandFeatures;
      const Index symbol = (*entry - layout_.bands[band].start) / kBandFeatures;
      if (feature <= before || !is_entry(feature, symbol)) return false;
      before = feature;
      hashes += hash_of_entry(first + row, feature, symbol);
    }
    if (!std::all_of(entry, end, is_padding)) return false;
  }
  balance += hashes;
  return true;
}

bool PageCheck::sparse_columns_are_sound(const Page& page, Team& team, Balance& balance) const {
  constexpr Index kColumnsATask = 64;
  const SparseColumns columns = page.view().sparse_columns;
  const Index entries = page.shape.column_entries;
  if (!rise_below(columns.features, columns.listed, std::ssize(data_.features)) ||
      !are_starts(columns.starts, columns.listed, entries, 1)) {
    return false;
  }
  return all_sound(divide_up(columns.listed, kColumnsATask), entries, team, [&](Index task) {
    const Index end = lesser<Index>((task + 1) * kColumnsATask, columns.listed);
    std::uint64_t hashes = 0;
    for (Index i = task * kColumnsATask; i < end; ++i) {
      const Index first = columns.starts[i];
      const Index count = columns.starts[i + 1] - first;
      if (!rise_below(columns.rows + first, count, page.rows)) return false;
      for (Index at = first; at < first + count; ++at) {
        if (!is_entry(columns.features[i], columns.symbols[at])) return false;
        hashes += hash_of_entry(columns.rows[at], columns.features[i], columns.symbols[at]);
      }
    }
    balance -= hashes;
    return true;
  });
}

bool PageCheck::labels_are_sound(const Page& page) const {
  const PageView view = page.view();
  const auto all = [&](const double* column, auto is_sound) {
    return column == nullptr || std::all_of(column, column + page.rows, is_sound);
  };
  const auto is_finite = [](double x) { return std::isfinite(x); };
  const auto classes = std::ssize(data_.totals.class_weights);
  const auto is_outcome = [=](double y) {
    return classes == 0 ? is_finite(y) : is_class(y, classes);
  };
  for (int k = 0; k < page.shape.outcomes; ++k) {
    if (!all(view.outcome + k * view.outcome_stride, is_outcome)) return false;
  }
  return all(view.offset, is_finite) &&
         all(view.weights, [=](double w) { return w >= 0 && is_finite(w); });
}

bool PageCheck::is_sound(const Page& page, Team& team) const {
  const PageShape& shape = page.shape;
  const PageView view = page.view();
  Balance balance{0};
  if (shape.is_sparse() &&
      !(are_starts(view.sparse.slice_starts, shape.slices(), shape.entries, kSliceRows) &&
        sparse_columns_are_sound(page, team, balance))) {
    return false;
  }
  const Index step = round_up(divide_up(kBytesATask, shape.row_bytes()), kSliceRows);
  const auto rows_are_sound = [&](Index task) {
    const Index first = task * step;
    const PageView rows =
        view.narrowed(static_cast<int>(first), static_cast<int>(lesser(step, page.rows - first)));
    if (rows.sparse.slice_starts == nullptr) return dense_rows_are_sound(rows);
    return shape.entry_bytes == 2 ? sparse_rows_are_sound<std::uint16_t>(rows, first, balance)
                                  : sparse_rows_are_sound<std::uint32_t>(rows, first, balance);
  };
  return all_sound(divide_up(page.rows, step), shape.bytes(), team, rows_are_sound) && balance == 0;
}

}  // namespace ell
