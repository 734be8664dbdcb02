// Lays compressed rows out as one sparse page: padded slices by row, and their transpose by column.
#pragma once

#include <vector>

#include "data/sparse_encoder.h"

namespace ell {

class SparsePageWriter {
 public:
  // Measures the page. `like` gives its labels and the size of an entry.
  SparsePageWriter(CompressedRows rows, Index features, const PageShape& like, Context& context);

  const PageShape& shape() const { return shape_; }

  // Fills a page of that shape on the host. It can be done once.
  void write(const Page& page, const HistogramLayout& layout, Team& team);

 private:
  CompressedRows share(Index part) const;
  int top_of(Index part) const;
  void list_features(std::uint32_t* features, std::uint32_t* starts);
  template <class Entry>
  void write_rows(Index part, const std::uint32_t* slice_starts, const HistogramLayout& layout,
                  Entry* entries) const;

  CompressedRows rows_;
  Index features_;
  PageShape shape_;
  Index parts_;                  // of the rows, each for one thread
  Array<std::uint32_t> counts_;  // [part][feature]: its entries, and later where the next one goes
};

}  // namespace ell
