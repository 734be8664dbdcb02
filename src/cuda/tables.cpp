#include "cuda/tables.h"

#include <algorithm>
#include <numeric>

namespace ell::cuda {
namespace {

constexpr ByteCells kUncounted{-1, -1, 0};

}  // namespace

template <class T>
const T* FormatTables::upload(const std::vector<T>& values, Array<T>& array) const {
  if (values.empty()) return nullptr;
  array.reserve(budget_, Place::kDevice, static_cast<Index>(values.size()));
  stream_.copy(array.data(), values.data(), static_cast<Index>(values.size() * sizeof(T)));
  return array.data();
}

FormatTables::FormatTables(const TrainingJob& job, Index row_stride, const Budget& budget,
                           const gpu::Stream& stream)
    : format_(job.format), budget_(budget), stream_(stream), layout_(job.features) {
  view_.bands = upload(layout_.bands, bands_);
  view_.used_bands = static_cast<int>(layout_.used_bands);
  view_.features = static_cast<int>(job.features.size());
  view_.has_long_bands = std::any_of(layout_.bands.begin(), layout_.bands.end(),
                                     [](const Band& band) { return band.symbols > kSymbols; });
  upload(job.constraints.directions, directions_);
  upload(job.constraints.memberships, memberships_);
  if (format_.is_sparse()) {
    view_.omitted = upload(format_.omitted, omitted_);
  } else {
    describe_dense_rows(row_stride);
  }
  if (job.sampling.columns_by_tree < 1 || job.sampling.samples_within_tree() || job.is_sharded ||
      !job.sampling.column_weights.empty()) {
    round_mask_.reserve(budget, Place::kDevice, layout_.used_bands);
    view_.round_mask = round_mask_.data();
    if (view_.scatters()) cell_mask_.reserve(budget, Place::kDevice, layout_.cells / kBandFeatures);
    view_.cell_mask = cell_mask_.data();
  }
}

void FormatTables::describe_dense_rows(Index row_stride) {
  std::vector<WideFeature> wide;
  of_each_byte_.assign(format_.columns, kUncounted);
  for (int j = 0; j < view_.features; ++j) {
    const Band& band = layout_.bands[j / kBandFeatures];
    const BandBytes bytes = format_.bands[j / kBandFeatures];
    const int lane = j % kBandFeatures;
    const auto cell = static_cast<int>(band.start + lane);
    ByteCells& cells = of_each_byte_[bytes.byte_of(lane)];
    if (bytes.bits == 16) {
      wide.push_back({bytes.byte_of(lane), cell});
    } else if (bytes.shift_of(lane) == 0) {
      cells = {cell, -1, band.symbols};
    } else {
      cells = {cells.low, cell, 16 * band.symbols};
    }
  }
  view_.wide = upload(wide, wide_);
  view_.wide_features = static_cast<int>(wide.size());
  if (std::any_of(format_.bands.begin(), format_.bands.end(),
                  [](BandBytes band) { return band.bits != 8; })) {
    view_.band_bytes = upload(format_.bands, band_bytes_);
  }
  if (view_.wide_features == view_.features) return;
  std::vector<int> bytes(format_.columns);
  std::iota(bytes.begin(), bytes.end(), 0);
  use_bytes(bytes, row_stride);
}

std::vector<int> FormatTables::bytes_of(const std::vector<int>& features) const {
  std::vector<int> bytes;
  for (const int j : features) {
    const BandBytes band = format_.bands[j / kBandFeatures];
    bytes.push_back(band.byte_of(j % kBandFeatures));
    if (band.bits == 16) bytes.push_back(bytes.back() + 1);
  }
  bytes.erase(std::unique(bytes.begin(), bytes.end()), bytes.end());
  return bytes;
}

void FormatTables::use_bytes(const std::vector<int>& bytes, Index stride) {
  std::vector<ByteCells> table(round_up(stride, kGroupBytes), kUncounted);
  std::transform(bytes.begin(), bytes.end(), table.begin(),
                 [&](int byte) { return of_each_byte_[byte]; });
  for (auto group = table.begin(); group != table.end(); group += kGroupBytes) {
    int symbols = 0;
    for (int i = 0; i < kGroupBytes; ++i) symbols = greater(symbols, group[i].group_symbols);
    for (int i = 0; i < kGroupBytes; ++i) group[i].group_symbols = symbols;
  }
  view_.byte_cells = upload(table, byte_cells_);
  view_.groups = static_cast<int>(table.size() / kGroupBytes);
}

void FormatTables::reserve_node_masks(Index children) {
  node_masks_.reserve(budget_, Place::kDevice, children * layout_.used_bands);
  view_.node_masks = node_masks_.data();
}

void FormatTables::set_round_mask(const ColumnMask& mask) const {
  stream_.copy(round_mask_.data(), mask.data(), round_mask_.bytes());
  if (!view_.scatters()) return;
  ColumnMask cells;
  for (Index b = 0; b < layout_.used_bands; ++b) {
    cells.insert(cells.end(), layout_.bands[b].symbols, mask[b]);
  }
  stream_.copy(cell_mask_.data(), cells.data(), static_cast<Index>(cells.size()));
}

void FormatTables::set_node_masks(const ColumnMask& masks) const {
  stream_.copy(node_masks_.data(), masks.data(), static_cast<Index>(masks.size()));
}

}  // namespace ell::cuda
