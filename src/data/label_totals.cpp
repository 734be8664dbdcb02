#include "data/label_totals.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "comm/comm.h"

namespace ell {
namespace {

constexpr Index kRowsAtOnce = ExactSum::kMostAtOnce;
using BlockValues = std::array<double, kRowsAtOnce>;

// Counts, rather than branches, because the kinds of neighbouring rows are unrelated.
int kind_of(double y) {
  const double size = std::abs(y);
  const bool is_whole = (size >= 0x1p52) | ((size + 0x1p52) - 0x1p52 == size);
  return int{y >= 0} + int{y > 0} + int{y >= 1} + int{y > 1} + (int{y > 1} & int{!is_whole});
}

void note_first_rows(Span<const double> outcome, Index top, ResidualTotals& totals) {
  for (Index i = 0; i < outcome.size(); ++i) {
    auto& first = totals.first_row[kind_of(outcome[i])];
    if (!first) first = top + i;
  }
}

double largest_size(Span<const double> values, double largest) {
  const Index count = values.size();
#pragma omp simd reduction(max : largest)
  for (Index i = 0; i < count; ++i) largest = greater(largest, std::abs(values[i]));
  return largest;
}

}  // namespace

void add_other_ranks(const std::vector<ExactSum*>& sums, Comm& comm) {
  std::vector<Index> mine;
  for (ExactSum* sum : sums) std::exchange(*sum, {}).write(mine);
  const std::vector<Index> all = comm.all_gather<Index>(mine);
  for (const Index* words = all.data(); words != all.data() + all.size();) {
    for (ExactSum* sum : sums) sum->add(ExactSum::read(words));
  }
}

double largest_of_ranks(double value, Comm& comm) {
  return std::ranges::max(comm.all_gather_equal<double>({&value, 1}));
}

LabelTotals LabelTotals::of_all_ranks(Comm& comm) const {
  LabelTotals all = *this;
  all.rows = comm.sum(rows);
  all.weighted_rows = comm.sum(weighted_rows);
  all.largest_weight = largest_of_ranks(largest_weight, comm);
  all.largest_outcome = largest_of_ranks(largest_outcome, comm);
  std::vector<ExactSum*> sums{&all.weight};
  for (ResidualTotals& residual : all.residuals) {
    residual.largest = largest_of_ranks(residual.largest, comm);
    sums.push_back(&residual.weighted);
  }
  for (ExactSum& sum : all.class_weights) sums.push_back(&sum);
  add_other_ranks(sums, comm);
  return all;
}

void LabelTotals::append(const PageView& page, Team& team) {
  const int count = page.rows;
  const Index parts = lesser<Index>(team.size(), divide_up(count, 1024));
  std::vector<LabelTotals> totals(parts);
  team.run(parts, Index{count} * 20 * outcomes(), [&](Index part, int) {
    LabelTotals mine;
    mine.residuals.resize(residuals.size());
    mine.class_weights.resize(class_weights.size());
    const Index end = count * (part + 1) / parts;
    for (Index top = count * part / parts; top < end; top += kRowsAtOnce) {
      const auto length = static_cast<int>(lesser(kRowsAtOnce, end - top));
      mine.append_block(page.narrowed(static_cast<int>(top), length));
    }
    totals[part] = std::move(mine);
  });
  for (const LabelTotals& part : totals) append(part);
}

void LabelTotals::append_block(const PageView& block) {
  if (block.outcome == nullptr) std::unreachable();
  BlockValues ones;
  if (block.weights == nullptr) std::fill_n(ones.begin(), block.rows, 1);
  const Span<const double> weights(block.weights != nullptr ? block.weights : ones.data(),
                                   block.rows);
  BlockValues values;
  const Span<const double> counted(values.data(), block.rows);
  for (int i = 0; i < block.rows; ++i)
    values[i] = weights[i] > 0 ? greater(block.outcome[i], 0.0) : 0;
  largest_outcome = largest_size(counted, largest_outcome);
  largest_weight = largest_size(weights, largest_weight);
  weighted_rows += std::count_if(weights.begin(), weights.end(), [](double w) { return w > 0; });
  weight.add(weights);

  for (int k = 0; k < outcomes(); ++k) {
    const double* outcome = block.outcome + k * block.outcome_stride;
    note_first_rows({outcome, block.rows}, rows, residuals[k]);
    for (int i = 0; i < block.rows; ++i) {
      const double residual = outcome[i] - (block.offset != nullptr ? block.offset[i] : 0);
      values[i] = weights[i] > 0 ? residual : 0;
    }
    residuals[k].largest = largest_size(counted, residuals[k].largest);
    for (int i = 0; i < block.rows; ++i) values[i] *= weights[i];
    residuals[k].weighted.add(counted);
  }
  if (!class_weights.empty()) add_classes(block.outcome, weights);
  rows += block.rows;
}

// Most weights are 1, or 0 for rows that are held out.
void LabelTotals::add_classes(const double* classes, Span<const double> weights) {
  std::vector<int> ones(class_weights.size());
  for (Index i = 0; i < weights.size(); ++i) {
    const double w = weights[i];
    if (!is_class(classes[i], std::ssize(ones))) {
      if (w == 0) continue;
      fail(Fault::kInput, "An outcome is not one of the classes.");
    }
    const auto k = static_cast<Index>(classes[i]);
    ones[k] += int{w == 1};
    if (w * (w - 1) != 0) class_weights[k].add(w);
  }
  for (size_t k = 0; k < ones.size(); ++k) class_weights[k].add(1, ones[k]);
}

void LabelTotals::append(const LabelTotals& later) {
  for (int k = 0; k < outcomes(); ++k) {
    for (int kind = 0; kind < kNumberKinds; ++kind) {
      auto& first = residuals[k].first_row[kind];
      const auto& theirs = later.residuals[k].first_row[kind];
      if (!first && theirs) first = rows + *theirs;
    }
  }
  rows += later.rows;
  weighted_rows += later.weighted_rows;
  largest_weight = greater(largest_weight, later.largest_weight);
  largest_outcome = greater(largest_outcome, later.largest_outcome);
  weight.add(later.weight);
  for (int k = 0; k < outcomes(); ++k) {
    residuals[k].largest = greater(residuals[k].largest, later.residuals[k].largest);
    residuals[k].weighted.add(later.residuals[k].weighted);
  }
  for (size_t k = 0; k < class_weights.size(); ++k) class_weights[k].add(later.class_weights[k]);
}

}  // namespace ell
