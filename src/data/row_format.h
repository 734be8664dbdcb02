// How a table's symbols lie in its pages. It depends on the values, never on the input's class.
//
// Dense: each band of eight features takes 4, 8 or 16 bits a symbol, and so 4, 8 or 16 bytes of a
// row; the last band takes only what its features need. Two 4-bit symbols share a byte, the earlier
// feature in the low bits; a 16-bit symbol has its low byte first. The copy by column is the rows'
// bytes transposed, so a column of it may hold two features, or half of one.
//
// Sparse: a row lists the histogram cells of those features that do not have their `omitted`
// symbol, in the order of the features. Rows are padded with all-ones entries to the longest of
// their slice.
#pragma once

#include <vector>

#include "data/histogram_layout.h"

namespace ell {

struct BandBytes {
  int first;  // in a row
  int bits;   // of a symbol

  // The byte that has a feature's symbol, or its low half, and the symbol's first bit in that.
  ELL_SHARED int byte_of(int lane) const { return first + lane * bits / 8; }
  ELL_SHARED int shift_of(int lane) const { return lane * bits % 8; }
};

struct RowFormat {
  // Dense.
  std::vector<BandBytes> bands;
  Index columns = 0;  // the bytes of a row, without padding

  // Sparse.
  int entry_bytes = 0;                 // 2 or 4; zero for a dense table
  std::vector<std::uint16_t> omitted;  // for each feature

  bool is_sparse() const { return entry_bytes > 0; }
};

}  // namespace ell
