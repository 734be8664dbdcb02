#include "data/format_choice.h"

#include <numeric>

#include "data/symbol_finder.h"

namespace ell {
namespace {

// A sparse entry costs a histogram several times what a dense symbol does.
constexpr double kMostSparseShare = 0.25;
constexpr Index kLeastSparseFeatures = 16;

RowFormat sparse_format(const std::vector<Feature>& features, const Blanks& blanks,
                        int entry_bytes) {
  RowFormat format;
  format.entry_bytes = entry_bytes;
  format.omitted.resize(features.size());
  const double zero = 0;
  for (size_t j = 0; j < features.size(); ++j) {
    if (blanks.zero[j] >= blanks.missing[j]) {
      search_symbols(features[j].cuts, &zero, 1, &format.omitted[j]);
    }
  }
  return format;
}

// Rows must take fewer bytes, unless nearly all the cells are missing: such a table always gets a
// stride below its number of columns.
bool is_better_sparse(const Blanks& blanks, int entry_bytes, Index dense_bytes) {
  const auto features = static_cast<double>(blanks.zero.size());
  const double entries = entries_a_row(blanks);
  const double present =
      features - std::accumulate(blanks.missing.begin(), blanks.missing.end(), 0.0);
  return features >= kLeastSparseFeatures && entries <= kMostSparseShare * features &&
         (entries * entry_bytes < static_cast<double>(dense_bytes) ||
          present <= kMostSparseShare * features);
}

}  // namespace

int least_bits(const Band& band) { return band.symbols <= 16 ? 4 : band.symbols <= 256 ? 8 : 16; }

// The padding must be beyond the end of every band.
int least_entry_bytes(const HistogramLayout& layout) {
  return layout.cells <= SparseRow<std::uint16_t>::kPadding ? 2 : 4;
}

RowFormat dense_format(Index features, const std::vector<int>& bits) {
  RowFormat format;
  for (const int band_bits : bits) {
    format.bands.push_back({static_cast<int>(format.columns), band_bits});
    format.columns += divide_up(lesser<Index>(features, kBandFeatures) * band_bits, 8);
    features -= kBandFeatures;
  }
  return format;
}

double entries_a_row(const Blanks& blanks) {
  double entries = 0;
  for (size_t j = 0; j < blanks.zero.size(); ++j) {
    entries += 1 - greater(blanks.zero[j], blanks.missing[j]);
  }
  return entries;
}

RowFormat choose_format(const std::vector<Feature>& features, const Blanks& blanks,
                        FormatWish wish) {
  const HistogramLayout layout(features);
  const int entry_bytes = wish == FormatWish::kWideSparse ? 4 : least_entry_bytes(layout);
  const int floor = wish == FormatWish::kWords ? 16 : wish == FormatWish::kBytes ? 8 : 4;
  std::vector<int> bits(layout.used_bands);
  for (Index b = 0; b < layout.used_bands; ++b)
    bits[b] = greater(least_bits(layout.bands[b]), floor);
  RowFormat dense = dense_format(std::ssize(features), bits);
  if (wish == FormatWish::kSparse || wish == FormatWish::kWideSparse ||
      (wish == FormatWish::kAuto && is_better_sparse(blanks, entry_bytes, dense.columns))) {
    return sparse_format(features, blanks, entry_bytes);
  }
  return dense;
}

}  // namespace ell
