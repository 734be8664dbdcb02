#include "cpu/sampled_table.h"

#include <functional>

#include "data/format_choice.h"

namespace ell::cpu {
namespace {

constexpr int kWordBytes = sizeof(std::uint32_t);

// At worst, each band of a sample has one of the features with most symbols.
std::vector<int> most_symbols_by_band(const std::vector<Feature>& features, Index sampled) {
  std::vector<int> symbols;
  symbols.reserve(features.size());
  for (const Feature& feature : features) symbols.push_back(feature.symbols());
  std::ranges::sort(symbols, std::greater<>());
  symbols.resize(divide_up(sampled, kBandFeatures));
  return symbols;
}

Index count_entries(const std::vector<Slab>& slabs) {
  Index entries = 0;
  for (const Slab& slab : slabs) entries += entries_of(slab.page);
  return entries;
}

}  // namespace

SampledTable::SampledTable(const TrainingJob& job, const RowState& rows, Context& context)
    : job_(job),
      rows_(rows),
      team_(context.team()),
      kernels_(kernels_for(context.instructions())),
      sampler_(job.sampling, std::ssize(job.features)),
      samples_(sampler_.columns_a_tree() < std::ssize(job.features)),
      layout_(job.features),
      most_cells_(layout_.cells),
      entries_(job.format.is_sparse() ? count_entries(rows.slabs()) : 0) {
  if (!samples_) return;
  const Index sampled = sampler_.columns_a_tree();
  Index cells = kRowAlignment;  // for a band of padding
  Index row_words = 0;
  for (const int symbols : most_symbols_by_band(job.features, sampled)) {
    cells += Index{symbols} * kBandFeatures;
    row_words += least_bits({0, symbols, 0, 0}) / kWordBytes;
  }
  first_words_.push_back(0);
  for (const Slab& slab : rows.slabs()) {
    const Index slices = divide_up(slab.page.rows, kSliceRows);
    const Index words =
        job.format.is_sparse()
            ? slices + 1 + lesser(entries_of(slab.page), slices * kSliceRows * sampled)
            : slab.page.rows * row_words;
    first_words_.push_back(first_words_.back() + words);
  }
  // A band of the job's is shared by at most two of the sample's.
  cells = lesser(cells, 2 * layout_.cells);
  // The copy takes at most half of the room that a parent's and a child's histograms leave.
  const Index room =
      context.budget().room(Side::kHost) - 2 * cells * targets_of(job) * Index{sizeof(GradientSum)};
  copies_ =
      first_words_.back() * kWordBytes <= room / 2 && cells < SparseRow<std::uint32_t>::kPadding;
  if (!copies_) return;
  most_cells_ = cells;
  words_.reserve(context.budget(), Place::kHeap, first_words_.back());
  slabs_ = rows.slabs();
}

void SampledTable::start_round(int round) {
  if (!samples_ && !job_.sampling.samples_within_tree()) return;
  sampler_.start_round(round);
  if (!samples_) return;
  if (!copies_) return mask_bands();
  layout_ = HistogramLayout(job_.features, sampler_.columns());
  job_.format.is_sparse() ? copy_sparse() : copy_dense();
}

ColumnMask SampledTable::mask(int output, int depth, Key path) const {
  ColumnMask all = sampler_.mask(output, depth, path);
  if (!copies_) return all;
  ColumnMask mine(layout_.used_bands);
  const std::vector<int>& columns = sampler_.columns();
  for (size_t i = 0; i < columns.size(); ++i) {
    mine[i / 8] |= (all[columns[i] / 8] >> columns[i] % 8 & 1) << i % 8;
  }
  return mine;
}

void SampledTable::mask_bands() {
  layout_ = HistogramLayout(job_.features);
  const ColumnMask sampled = sampler_.mask();
  for (size_t b = 0; b < sampled.size(); ++b)
    layout_.bands[b] = masked(layout_.bands[b], sampled[b]);
}

void SampledTable::copy_dense() {
  const std::vector<int>& columns = sampler_.columns();
  std::vector<int> band_bits(layout_.used_bands);
  for (Index b = 0; b < layout_.used_bands; ++b) band_bits[b] = least_bits(layout_.bands[b]);
  format_ = dense_format(std::ssize(columns), band_bits);
  std::vector<std::vector<BitMove>> words;
  for (size_t i = 0; i < columns.size(); ++i) {
    const BandBytes from = job_.format.bands[columns[i] / kBandFeatures];
    const BandBytes to = format_.bands[i / kBandFeatures];
    const int from_lane = columns[i] % kBandFeatures;
    const auto to_lane = static_cast<int>(i % kBandFeatures);
    words.resize(to.byte_of(to_lane) / kWordBytes + 1);
    const int bits = lesser(from.bits, to.bits);
    for (int byte = 0; byte * 8 < bits; ++byte) {
      words.back().push_back(
          {from.byte_of(from_lane) + byte, from.shift_of(from_lane), (1U << lesser(bits, 8)) - 1,
           (to.byte_of(to_lane) + byte) % kWordBytes * 8 + to.shift_of(to_lane)});
    }
  }
  const Index steps = job_.rows * std::ssize(columns) / 2;
  team_.run(std::ssize(slabs_), steps, [&](Index slab, int) {
    if (rows_.on_disk()) prefetch_columns(rows_.slabs(), slab, job_.format, columns);
    PageView& copy = slabs_[slab].page;
    copy.by_row = reinterpret_cast<Symbol*>(&words_[first_words_[slab]]);
    copy.row_stride = std::ssize(words) * kWordBytes;
    kernels_.transpose(rows_.slabs()[slab].page, words, copy.by_row);
  });
}

void SampledTable::copy_sparse() {
  format_.entry_bytes = kWordBytes;
  format_.omitted.clear();
  for (const int j : sampler_.columns()) format_.omitted.push_back(job_.format.omitted[j]);
  team_.run(std::ssize(slabs_), words_.size(), [&](Index slab, int) { copy_entries(slab); });
  entries_ = count_entries(slabs_);
}

// The slices' starts, and then their entries.
void SampledTable::copy_entries(Index slab) {
  const PageView& page = rows_.slabs()[slab].page;
  const Index slices = divide_up(page.rows, kSliceRows);
  std::vector<std::pair<int, SparseColumn>> columns;
  std::vector<std::uint32_t> places(slices * kSliceRows);  // at first, the rows' lengths
  for (int i = 0; i < static_cast<int>(sampler_.columns().size()); ++i) {
    const SparseColumn column = page.sparse_column(feature(i));
    if (column.count > 0) columns.emplace_back(i, column);
    for (int k = 0; k < column.count; ++k) ++places[column.row(k)];
  }

  std::uint32_t* starts = &words_[first_words_[slab]];
  std::uint32_t* entries = starts + slices + 1;
  starts[0] = 0;
  for (Index slice = 0; slice < slices; ++slice) {
    std::uint32_t* rows = &places[slice * kSliceRows];
    const std::uint32_t stride = *std::max_element(rows, rows + kSliceRows);
    for (int row = 0; row < kSliceRows; ++row) rows[row] = starts[slice] + row * stride;
    starts[slice + 1] = starts[slice] + kSliceRows * stride;
  }
  std::fill_n(entries, starts[slices], SparseRow<std::uint32_t>::kPadding);
  for (const auto& [i, column] : columns) {
    const auto first =
        static_cast<std::uint32_t>(layout_.bands[i / kBandFeatures].start + i % kBandFeatures);
    for (int k = 0; k < column.count; ++k) {
      entries[places[column.row(k)]++] = first + column.symbols[k] * kBandFeatures;
    }
  }
  slabs_[slab].page.sparse = {starts, entries, kWordBytes};
}

}  // namespace ell::cpu
