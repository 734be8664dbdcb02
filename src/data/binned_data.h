// A table as pages, ready to train on.
#pragma once

#include <vector>

#include "data/cuts.h"
#include "data/label_totals.h"
#include "data/page.h"
#include "data/row_format.h"
#include "memory/context.h"

namespace ell {

struct BinnedData {
  std::vector<Feature> features;
  std::vector<Page> pages;
  LabelTotals totals;
  int device = kNoDevice;  // whose memory holds the parts that are on a card
  bool placed_by_user = false;
  RowFormat format{};

  // How many margins a row is likely to have; the family is not known until training.
  int likely_outputs() const {
    const auto classes = static_cast<int>(totals.class_weights.size());
    return classes > 2 ? classes : totals.outcomes();
  }
};

// Bytes of pages, by Place.
using PlacedBytes = std::array<Index, 5>;
PlacedBytes placed_bytes(const std::vector<Page>& pages);

// The shape of the table's pages, with no rows.
PageShape empty_shape(const BinnedData& data, bool weighted, bool has_offset, int outcomes);

// A shape whose rows are as long as the pages' are on average.
PageShape mean_shape(const std::vector<Page>& pages);

// The page with those of `parts` that are on a card copied to the host, or to a file if need be.
Page on_host(Page page, const Budget& budget, ByPart<bool> parts = {true, true, true});

// The pages as the context's device should see them. The CPU gets copies of what is on a card. A
// GPU gets copies of what it has room for, unless the pages were placed for it or by the user.
std::vector<Page> pages_for(const BinnedData& data, int outputs, Context& context);

}  // namespace ell
