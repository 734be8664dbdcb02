// Turns values into symbols. This runs on the host for either device: a core encodes a value about
// as fast as it could stage it for the card, and an eighth of the bytes then cross the link.
#pragma once

#include <vector>

#include "base/threads.h"
#include "data/column.h"
#include "data/page.h"
#include "data/row_format.h"
#include "data/symbol_finder.h"

namespace ell {

class DenseEncoder {
 public:
  DenseEncoder(const std::vector<Feature>& features, const RowFormat& format, const Budget& budget);

  // Fills the view with the batch's rows, starting at `first`.
  void encode(const Batch& batch, Index first, const PageView& page, Team& team) const;

 private:
  // What one byte of a row holds.
  struct ByteSource {
    int feature;  // the first, if there are two
    int bits;
  };

  int encode_column(const Batch& batch, Index first, Index column, const PageView& tile) const;

  std::shared_ptr<void> claim_;
  std::vector<SymbolFinder> finders_;
  std::vector<ByteSource> sources_;
};

// Fills the view's outcomes, weights and offset likewise.
void encode_labels(const Batch& batch, Index first, const PageView& page);

}  // namespace ell
