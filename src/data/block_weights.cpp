#include "data/block_weights.h"

#include <algorithm>

#include "base/error.h"

namespace ell {
namespace {

constexpr int kLevels = 40;

}  // namespace

double weight_unit(Span<const double> weights) {
  const int top = exponent_of(*std::ranges::max_element(weights));
  if (top > 900) fail(Fault::kInput, "`weights` must be less than 1e270.");
  return power_of_two(greater(top, -900) - 36);
}

std::vector<Index> BlockWeights::add_rows(Index rows, const double* weights) {
  if (rows > 0) is_weighted_ = weights != nullptr;
  std::vector<Index> ends;
  for (Index row = 0; row < rows;) {
    if (weights == nullptr) {
      const Index taken = lesser(kBlockRows - open_rows_, rows - row);
      open_rows_ += taken;
      row += taken;
    } else if (const double weight = weights[row++]; weight != 0) {
      open_weights_.push_back(weight);
      ++open_rows_;
    }
    if (open_rows_ == kBlockRows) {
      close();
      ends.push_back(row);
    }
  }
  return ends;
}

void BlockWeights::close() {
  if (open_rows_ == 0) return;
  const double block_unit = is_weighted_ ? weight_unit(open_weights_) : 1;
  double sum = is_weighted_ ? 0 : static_cast<double>(open_rows_);
  for (const double weight : open_weights_) sum += round_weight(weight, block_unit);
  const Index block = closed();
  units_.push_back(block_unit);
  totals_.resize(kLevels);
  for (int level = 0; level < kLevels; ++level) {
    const BlockRun run{level, block >> level << level};
    if (level > 0) sum = total(run.earlier_half()) + total(run.later_half());
    totals_[level].resize((block >> level) + 1);
    totals_[level].back() = sum;
  }
  open_weights_.clear();
  open_rows_ = 0;
}

double BlockWeights::total(BlockRun run) const {
  return run.first < closed() ? totals_[run.level][run.first >> run.level] : 0;
}

BlockRun BlockWeights::whole() const {
  BlockRun run{0, 0};
  while (run.end() < closed()) ++run.level;
  return run;
}

}  // namespace ell
