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
  Index used_bands = 0;     // those that hold a feature
  Index cells = 0;

  explicit HistogramLayout(const std::vector<Feature>& features) {
    lay_out(std::ssize(features), [&](Index j) -> const Feature& { return features[j]; });
  }

  // Of the `chosen` features alone, numbered anew in that order.
  HistogramLayout(const std::vector<Feature>& features, const std::vector<int>& chosen) {
    lay_out(std::ssize(chosen), [&](Index j) -> const Feature& { return features[chosen[j]]; });
  }

 private:
  template <class FeatureAt>
  void lay_out(Index features, FeatureAt feature_at) {
    used_bands = divide_up(features, kBandFeatures);
    bands.resize(round_up(used_bands, kRowAlignment / kBandFeatures), Band{0, 1, 0, 0});
    for (Index j = 0; j < features; ++j) {
      const Feature& feature = feature_at(j);
      Band& band = bands[j / kBandFeatures];
      band.symbols = greater(band.symbols, feature.symbols());
      (feature.categorical ? band.categorical : band.numeric) |= 1U << j % kBandFeatures;
    }
    for (Band& band : bands) {
      band.start = cells;
      cells += band.cells();
    }
  }
};

}  // namespace ell
