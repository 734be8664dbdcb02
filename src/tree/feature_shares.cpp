#include "tree/feature_shares.h"

#include <algorithm>

namespace ell {

void OwnFeatures::narrow(ColumnMask& allowed) const {
  allowed.resize(mask.size(), 0xff);
  for (size_t band = 0; band < mask.size(); ++band) allowed[band] &= mask[band];
}

FeatureShares::FeatureShares(const std::vector<Feature>& features, const std::vector<int>& sampled,
               bool is_compact, int ranks)
    : sampled_(std::ssize(sampled)), kept_bands_(divide_up(sampled_, kBandFeatures)), starts_{0} {
  const Index bands = kept_bands_;
  for (Index first = 0; first < sampled_; first += kBandFeatures) {
    int symbols = 1;
    for (Index i = first; i < lesser(first + kBandFeatures, sampled_); ++i) {
      symbols = greater(symbols, features[sampled[i]].symbols());
    }
    starts_.push_back(starts_.back() + Index{symbols} * kBandFeatures);
  }
  // A band goes to the rank whose equal part of the cells holds its middle.
  for (int rank = 0; rank <= ranks; ++rank) {
    first_bands_.push_back(partition_point(static_cast<int>(bands), [&](int band) {
      return (starts_[band] + starts_[band + 1]) * ranks < Index{2} * rank * starts_.back();
    }));
  }
  if (is_compact || sampled_ == std::ssize(features)) return;
  const HistogramLayout kept(features);
  kept_bands_ = kept.used_bands;
  for (const int j : sampled) {
    const Index cell = kept.bands[j / kBandFeatures].start + j % kBandFeatures;
    homes_.push_back({j, features[j].symbols(), cell});
  }
}

OwnFeatures FeatureShares::features_of(int rank) const {
  OwnFeatures own{0, 0, ColumnMask(kept_bands_)};
  const Index first = first_band(rank) * kBandFeatures;
  for (Index i = first; i < lesser(end_band(rank) * kBandFeatures, sampled_); ++i) {
    const Index number = is_compact() ? i : homes_[i].feature;
    own.mask[number / kBandFeatures] |= 1U << number % kBandFeatures;
    if (i == first) own.first_band = number / kBandFeatures;
    own.end_band = number / kBandFeatures + 1;
  }
  return own;
}

// Gives a cell's place among these bands as they travel, and its place as it is kept.
template <class Visit>
void FeatureShares::for_each_cell(Index first, Index end, Visit visit) const {
  const Index start = starts_[first];
  if (is_compact()) {
    for (Index i = 0, cells = starts_[end] - start; i < cells; ++i) visit(i, start + i);
    return;
  }
  for (Index i = first * kBandFeatures; i < lesser(end * kBandFeatures, sampled_); ++i) {
    const Home home = homes_[i];
    const Index top = starts_[i / kBandFeatures] - start + i % kBandFeatures;
    for (Index step = 0; step < Index{home.symbols} * kBandFeatures; step += kBandFeatures) {
      visit(top + step, home.cell + step);
    }
  }
}

void FeatureShares::pack(Index first, Index end, const GradientSum* kept, GradientSum* travelling) const {
  if (!is_compact()) std::fill_n(travelling, starts_[end] - starts_[first], GradientSum{});
  for_each_cell(first, end, [=](Index there, Index here) { travelling[there] = kept[here]; });
}

void FeatureShares::add(Index first, Index end, const GradientSum* travelling, GradientSum* kept) const {
  for_each_cell(first, end,
                [=](Index there, Index here) { kept[here] = kept[here] + travelling[there]; });
}

}  // namespace ell
