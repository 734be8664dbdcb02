// Chooses a table's RowFormat from its cuts and its density.
#pragma once

#include <vector>

#include "data/blanks.h"
#include "data/row_format.h"

namespace ell {

// All but the first are for tests, which show that the format does not change a model.
enum class FormatWish {
  kAuto,
  kDense,       // 4, 8 or 16 bits, as the bands need
  kBytes,       // at least 8
  kWords,       // 16
  kSparse,      // entries of 2 or 4 bytes, as the histogram needs
  kWideSparse,  // 4
};

RowFormat choose_format(const std::vector<Feature>& features, const Blanks& blanks,
                        FormatWish wish);

// The least bits that hold a band's symbols, and the least bytes that hold a cell's number.
int least_bits(const Band& band);
int least_entry_bytes(const HistogramLayout& layout);

// The dense format with these bits for each band.
RowFormat dense_format(Index features, const std::vector<int>& bits);

// The mean number of entries that a sparse row has, without padding.
double entries_a_row(const Blanks& blanks);

}  // namespace ell
