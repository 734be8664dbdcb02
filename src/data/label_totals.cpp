#include "data/label_totals.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "comm/comm.h"

namespace ell {
namespace {

// Counts, rather than branches, because the kinds of neighbouring rows are unrelated.
int kind_of(double y) {
  const double size = std::abs(y);
  const bool is_whole = (size >= 0x1p52) | ((size + 0x1p52) - 0x1p52 == size);
  return int{y >= 0} + int{y > 0} + int{y >= 1} + int{y > 1} + (int{y > 1} & int{!is_whole});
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
  team.run(parts, Index{count} * 30 * outcomes(), [&](Index part, int) {
    LabelTotals mine;
    mine.residuals.resize(residuals.size());
    mine.class_weights.resize(class_weights.size());
    for (Index i = count * part / parts; i < count * (part + 1) / parts; ++i) {
      mine.append_row(page, static_cast<int>(i));
    }
    totals[part] = std::move(mine);
  });
  for (const LabelTotals& part : totals) append(part);
}

void LabelTotals::append_row(const PageView& page, int row) {
  const double y = page.outcome[row];
  const double w = page.weights != nullptr ? page.weights[row] : 1;
  const double* outcome = page.outcome + row;
  for (int k = 0; k < outcomes(); ++k) {
    auto& first = residuals[k].first_row[kind_of(outcome[k * page.outcome_stride])];
    if (!first) first = rows;
  }
  ++rows;
  if (w == 0) return;
  ++weighted_rows;
  largest_weight = greater(largest_weight, w);
  largest_outcome = greater(largest_outcome, y);
  weight.add(w);
  const double offset = page.offset != nullptr ? page.offset[row] : 0;
  for (int k = 0; k < outcomes(); ++k) {
    const double residual = outcome[k * page.outcome_stride] - offset;
    residuals[k].largest = greater(residuals[k].largest, std::abs(residual));
    residuals[k].weighted.add(w * residual);
  }
  if (class_weights.empty()) return;
  if (!(y >= 0 && y < static_cast<double>(class_weights.size()))) {
    fail(Fault::kInput, "An outcome is not one of the classes.");
  }
  class_weights[static_cast<size_t>(y)].add(w);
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
