// How the ranks share out a round's histograms, and how a share travels.
//
// Only the round's sampled features travel, in strips, and each rank gets a run of those. A strip
// is laid out as a band is. It has eight features, or one if some ranks would otherwise get none.
// A rank may keep histograms of the sampled features or of all, whatever the other ranks do.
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
  FeatureShares(const std::vector<Feature>& features, const std::vector<int>& sampled,
                bool is_compact, int ranks);

  Index first_strip(int rank) const { return first_strips_[rank]; }
  Index end_strip(int rank) const { return first_strips_[rank + 1]; }
  Index start_of(Index strip) const { return starts_[strip]; }  // up to one after the last
  Index cells_of(int rank) const { return start_of(end_strip(rank)) - start_of(first_strip(rank)); }

  bool is_kept_as_it_travels() const { return is_kept_as_it_travels_; }

  OwnFeatures features_of(int rank) const;

  // Between some strips as they travel, and one target's whole histogram as it is kept.
  void pack(Index first, Index end, const GradientSum* kept, GradientSum* travelling) const;
  void add(Index first, Index end, const GradientSum* travelling, GradientSum* kept) const;

 private:
  struct Home {
    int number;  // in the layout that is kept
    int symbols;
    Index cell;  // of its first symbol
  };

  template <class Visit>
  void for_each_cell(Index first, Index end, Visit visit) const;

  int strip_features_;
  bool is_kept_as_it_travels_;
  Index kept_bands_;
  std::vector<Index> starts_;
  std::vector<Index> first_strips_;
  std::vector<Home> homes_;  // of each sampled feature
};

}  // namespace ell
