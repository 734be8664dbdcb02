// Whether a page from a file is one that the encoder could have written. Kernels trust that every
// symbol, entry and offset is within bounds, and that the two copies agree, so a matching checksum
// is not enough.
#pragma once

#include <atomic>
#include <vector>

#include "data/binned_data.h"

namespace ell {

class PageCheck {
 public:
  // `data` has its features, its format and its number of classes.
  explicit PageCheck(const BinnedData& data);

  bool format_is_sound() const;

  // The format must be sound.
  bool is_sound(const Page& page, Team& team) const;

  bool labels_are_sound(const Page& page) const;

 private:
  // The hashes of a sparse page's entries by row, less those of its entries by column.
  using Balance = std::atomic<std::uint64_t>;

  int symbols_of(Index feature) const;
  bool is_entry(Index feature, Index symbol) const;
  bool dense_rows_are_sound(const PageView& rows) const;
  template <class Entry>
  bool sparse_rows_are_sound(const PageView& rows, Index first, Balance& balance) const;
  bool sparse_columns_are_sound(const Page& page, Team& team, Balance& balance) const;

  const BinnedData& data_;
  HistogramLayout layout_;
  // For each byte of a dense row, the most that it and its low four bits may be.
  std::vector<Symbol> most_;
  std::vector<Symbol> most_low_;
  std::vector<std::pair<int, int>> words_;  // each 16-bit symbol's first byte, and its most
  std::vector<int> band_at_;                // for each eight cells of a sparse table's histogram
};

}  // namespace ell
