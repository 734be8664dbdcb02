// A node's histogram is cut into bands of eight features. A band is [symbol][feature], as long as
// its feature with most symbols, so that a scan down the symbols runs across features at once.
#pragma once

#include <vector>

#include "data/cuts.h"
#include "data/page.h"

namespace ell {

constexpr int kBandFeatures = 8;

struct Band {
  Index start;  // in cells from the start of the histogram
  int symbols;
  unsigned numeric;      // a bit for each feature
  unsigned categorical;  // likewise; padding is neither

  ELL_SHARED int cells() const { return symbols * kBandFeatures; }
};

struct HistogramLayout {
  std::vector<Band> bands;  // with padding, to a multiple of kRowAlignment features
  Index used_bands;         // those that hold a feature
  Index cells = 0;

  explicit HistogramLayout(const std::vector<Feature>& features)
      : used_bands(divide_up(static_cast<Index>(features.size()), kBandFeatures)) {
    bands.resize(round_up(used_bands, kRowAlignment / kBandFeatures), Band{0, 1, 0, 0});
    for (size_t j = 0; j < features.size(); ++j) {
      Band& band = bands[j / kBandFeatures];
      band.symbols = greater(band.symbols, features[j].symbols());
      (features[j].categorical ? band.categorical : band.numeric) |= 1U << j % kBandFeatures;
    }
    for (Band& band : bands) {
      band.start = cells;
      cells += band.cells();
    }
  }
};

}  // namespace ell
