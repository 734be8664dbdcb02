#include "model/symbol_packer.h"

#include <algorithm>
#include <array>

namespace ell {
namespace {

constexpr Index kValuesAtOnce = 4096;

}  // namespace

SymbolPacker::SymbolPacker(const std::vector<SymbolColumn>& columns, const Batch& batch,
                           Index first, Index rows, Index stride)
    : columns_(columns), batch_(batch), first_(first), rows_(rows), stride_(stride) {}

std::vector<std::uint8_t> SymbolPacker::symbols_of_zero(const std::vector<SymbolColumn>& columns) {
  constexpr double kZero = 0;
  std::vector<std::uint8_t> symbols;
  for (const SymbolColumn& column : columns) column.find(&kZero, 1, &symbols.emplace_back());
  return symbols;
}

Packer SymbolPacker::symbols() const {
  const auto pack = [this](Index offset, Index end, char* to) {
    std::array<double, kValuesAtOnce> values;
    for_each_run(offset, end, stride_, [&](Index j, Index top, Index bytes) {
      for (Index done = 0, rows = lesser(bytes, rows_ - top); done < rows; done += kValuesAtOnce) {
        const auto count = static_cast<int>(lesser(kValuesAtOnce, rows - done));
        columns_[j].find(source(j).read(first_ + top + done, count, values.data()), count,
                         reinterpret_cast<std::uint8_t*>(to + done));
      }
      to += bytes;
    });
  };
  return {std::ssize(columns_) * stride_, pack};
}

Packer SymbolPacker::cells() const {
  constexpr Index kWidth = sizeof(SymbolCell);
  std::vector<Index> starts{0};
  for (Index j = 0; j < std::ssize(columns_); ++j) {
    starts.push_back(starts.back() +
                     (source(j).is_sparse() ? source(j).entries(first_, rows_).count : rows_));
  }
  const auto pack = [this, starts](Index offset, Index end, char* to) {
    auto* cells = reinterpret_cast<SymbolCell*>(to);
    for (Index at = offset / kWidth; at < end / kWidth;) {
      const Index j = std::ranges::upper_bound(starts, at) - starts.begin() - 1;
      const Index count = std::min({starts[j + 1] - at, end / kWidth - at, kValuesAtOnce});
      pack_cells(j, at - starts[j], count, cells);
      at += count;
      cells += count;
    }
  };
  return {starts.back() * kWidth, pack};
}

void SymbolPacker::pack_cells(Index j, Index skipped, Index count, SymbolCell* to) const {
  std::array<double, kValuesAtOnce> values;
  std::array<std::uint8_t, kValuesAtOnce> symbols;
  const bool is_sparse = source(j).is_sparse();
  const SparseEntries entries = is_sparse ? source(j).entries(first_, rows_) : SparseEntries{};
  columns_[j].find(
      is_sparse ? entries.values + skipped : source(j).read(first_ + skipped, count, values.data()),
      static_cast<int>(count), symbols.data());
  for (Index i = 0; i < count; ++i) {
    const Index row = is_sparse ? entries.rows[skipped + i] - first_ : skipped + i;
    to[i] = {static_cast<std::uint32_t>(j * stride_ + row), symbols[i]};
  }
}

}  // namespace ell
