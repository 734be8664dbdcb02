#include "tree/feature_shares.h"

#include <algorithm>

namespace ell {

void OwnFeatures::narrow(ColumnMask& allowed) const {
  allowed.resize(mask.size(), 0xff);
  for (size_t band = 0; band < mask.size(); ++band) allowed[band] &= mask[band];
}

FeatureShares::FeatureShares(const std::vector<Feature>& features, const std::vector<int>& sampled,
                             bool is_compact, int ranks)
    : strip_features_(divide_up(std::ssize(sampled), kBandFeatures) >= ranks ? kBandFeatures : 1),
      is_kept_as_it_travels_(strip_features_ == kBandFeatures &&
                             (is_compact || sampled.size() == features.size())),
      starts_{0} {
  const HistogramLayout kept =
      is_compact ? HistogramLayout(features, sampled) : HistogramLayout(features);
  kept_bands_ = kept.used_bands;
  for (int i = 0; i < std::ssize(sampled); ++i) {
    const int number = is_compact ? i : sampled[i];
    const int symbols = features[sampled[i]].symbols();
    const Index cell = kept.bands[number / kBandFeatures].start + number % kBandFeatures;
    homes_.push_back({number, symbols, cell});
    if (i % strip_features_ == 0) starts_.push_back(0);
    const Index start = starts_[i / strip_features_];
    starts_.back() = greater(starts_.back(), start + Index{symbols} * strip_features_);
  }
  // A strip goes to the rank whose equal part of the cells holds its middle.
  for (int rank = 0; rank <= ranks; ++rank) {
    first_strips_.push_back(partition_point(static_cast<int>(starts_.size()) - 1, [&](int strip) {
      return (starts_[strip] + starts_[strip + 1]) * ranks < Index{2} * rank * starts_.back();
    }));
  }
}

OwnFeatures FeatureShares::features_of(int rank) const {
  OwnFeatures own{0, 0, ColumnMask(kept_bands_)};
  const Index first = first_strip(rank) * strip_features_;
  for (Index i = first; i < lesser(end_strip(rank) * strip_features_, std::ssize(homes_)); ++i) {
    const int number = homes_[i].number;
    own.mask[number / kBandFeatures] |= 1U << number % kBandFeatures;
    if (i == first) own.first_band = number / kBandFeatures;
    own.end_band = number / kBandFeatures + 1;
  }
  return own;
}

// Gives a cell's place among these strips as they travel, and its place as it is kept.
template <class Visit>
void FeatureShares::for_each_cell(Index first, Index end, Visit visit) const {
  const Index start = starts_[first];
  if (is_kept_as_it_travels_) {
    for (Index i = 0, cells = starts_[end] - start; i < cells; ++i) visit(i, start + i);
    return;
  }
  const Index width = strip_features_;
  for (Index i = first * width; i < lesser(end * width, std::ssize(homes_)); ++i) {
    const Home home = homes_[i];
    const Index top = starts_[i / width] - start + i % width;
    for (Index symbol = 0; symbol < home.symbols; ++symbol) {
      visit(top + symbol * width, home.cell + symbol * kBandFeatures);
    }
  }
}

void FeatureShares::pack(Index first, Index end, const GradientSum* kept,
                         GradientSum* travelling) const {
  const bool has_gaps = strip_features_ > 1 && !is_kept_as_it_travels_;
  if (has_gaps) std::fill_n(travelling, starts_[end] - starts_[first], GradientSum{});
  for_each_cell(first, end, [=](Index there, Index here) { travelling[there] = kept[here]; });
}

void FeatureShares::add(Index first, Index end, const GradientSum* travelling,
                        GradientSum* kept) const {
  for_each_cell(first, end,
                [=](Index there, Index here) { kept[here] = kept[here] + travelling[there]; });
}

}  // namespace ell
