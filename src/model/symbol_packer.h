// Rows of a batch as a forest's symbols, as the transfer planner takes them.
#pragma once

#include <vector>

#include "memory/transfer.h"
#include "model/symbol_forest.h"

namespace ell {

struct SymbolCell {
  std::uint32_t place;  // among the symbols
  std::uint8_t symbol;
};

// The symbols lie by column, `stride` apart. What is given must outlive this and its packers.
class SymbolPacker {
 public:
  SymbolPacker(const std::vector<SymbolColumn>& columns, const Batch& batch, Index first,
               Index rows, Index stride);

  // One for each column.
  static std::vector<std::uint8_t> symbols_of_zero(const std::vector<SymbolColumn>& columns);

  Packer symbols() const;

  // The same, less the zeros that sparse columns leave out.
  Packer cells() const;

 private:
  const Column& source(Index j) const { return batch_.features[columns_[j].feature]; }
  void pack_cells(Index j, Index skipped, Index count, SymbolCell* to) const;

  const std::vector<SymbolColumn>& columns_;
  const Batch& batch_;
  Index first_;
  Index rows_;
  Index stride_;
};

}  // namespace ell
