// How the ranks share out a round's histograms, and how a share travels.
//
// A histogram travels in the layout of the round's sampled features alone, and each rank gets a run
// of that layout's bands. A rank may keep its own histograms in that layout too, or in the one of
// all the features, so ranks that differ in this can still work together.
#pragma once

#include <vector>

#include "data/histogram_layout.h"
#include "tree/sampling.h"

namespace ell {

// One rank's features, in the layout that it keeps.
struct OwnFeatures {
  Index first_band = 0;
  Index end_band = 0;
  ColumnMask mask;  // for every band

  // Takes the other ranks' features from a node's mask, which is empty if it allows all.
  void narrow(ColumnMask& allowed) const;
};

class FeatureShares {
 public:
  // The `sampled` features are in order. Unless it `is_compact`, this rank keeps all `features`.
  FeatureShares(const std::vector<Feature>& features, const std::vector<int>& sampled, bool is_compact,
         int ranks);

  Index first_band(int rank) const { return first_bands_[rank]; }
  Index end_band(int rank) const { return first_bands_[rank + 1]; }
  Index start_of(Index band) const { return starts_[band]; }  // up to one after the last
  Index cells_of(int rank) const { return start_of(end_band(rank)) - start_of(first_band(rank)); }

  // If so, a share lies in this rank's histograms as it travels.
  bool is_compact() const { return homes_.empty(); }

  OwnFeatures features_of(int rank) const;

  // Between some bands as they travel, and one target's whole histogram as it is kept.
  void pack(Index first, Index end, const GradientSum* kept, GradientSum* travelling) const;
  void add(Index first, Index end, const GradientSum* travelling, GradientSum* kept) const;

 private:
  struct Home {
    int feature;
    int symbols;
    Index cell;  // of its first symbol
  };

  template <class Visit>
  void for_each_cell(Index first, Index end, Visit visit) const;

  Index sampled_;
  Index kept_bands_;
  std::vector<Index> starts_;
  std::vector<Index> first_bands_;
  std::vector<Home> homes_;  // of each sampled feature, unless it is kept as it travels
};

}  // namespace ell
