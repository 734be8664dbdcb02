#include "data/blanks.h"

#include <array>

#include "base/maths.h"

namespace ell {
namespace {

// The first rows all count. After them, one run in each period stands for the period.
constexpr Index kRun = 32;
constexpr Index kPeriod = 1024;
constexpr Index kFirstRows = 4 * kPeriod;
constexpr Index kColumnsATask = 16;

Index rows_stood_for(Index row) {
  return row < kFirstRows ? 1 : row % kPeriod < kRun ? kPeriod / kRun : 0;
}

// Calls `visit(first, count, stood_for)` for the sampled runs of a batch that follows `before`
// rows.
template <class Visit>
void for_each_run(Index before, Index rows, Visit visit) {
  for (Index row = before; row < before + rows;) {
    const Index stood_for = rows_stood_for(row);
    const Index end = lesser(round_up(row + 1, stood_for > 0 ? kRun : kPeriod), before + rows);
    if (stood_for > 0) visit(row - before, end - row, stood_for);
    row = end;
  }
}

}  // namespace

void BlankCounter::push(const Batch& batch, Team& team) {
  counts_.zero.resize(batch.width());
  counts_.missing.resize(batch.width());
  Index counted = 0;
  for_each_run(rows_, batch.rows, [&](Index, Index count, Index each) { counted += count * each; });
  const auto count_column = [&](Index j) {
    const Column& column = batch.features[j];
    Index zeros = 0;
    Index missing = 0;
    if (column.is_sparse()) {
      const SparseEntries entries = column.entries();
      zeros = counted;
      for (Index i = 0; i < entries.count; ++i) {
        const Index each = rows_stood_for(rows_ + entries.rows[i]);
        if (each == 0) continue;
        zeros -= entries.values[i] != 0 ? each : 0;
        missing += is_missing(entries.values[i]) ? each : 0;
      }
    } else {
      for_each_run(rows_, batch.rows, [&](Index first, Index count, Index each) {
        std::array<double, kRun> buffer;
        for (const double x : Span(column.read(first, count, buffer.data()), count)) {
          zeros += x == 0 ? each : 0;
          missing += is_missing(x) ? each : 0;
        }
      });
    }
    counts_.zero[j] += static_cast<double>(zeros);
    counts_.missing[j] += static_cast<double>(missing);
  };
  const Index steps = batch.width() * (lesser(batch.rows, kFirstRows) + batch.rows / kRun);
  team.run(divide_up(batch.width(), kColumnsATask), steps, [&](Index task, int) {
    const Index end = lesser((task + 1) * kColumnsATask, batch.width());
    for (Index j = task * kColumnsATask; j < end; ++j) count_column(j);
  });
  rows_ += batch.rows;
  counted_rows_ += static_cast<double>(counted);
}

Blanks BlankCounter::shares() const {
  Blanks shares = counts_;
  for (double& share : shares.zero) share /= greater(counted_rows_, 1.0);
  for (double& share : shares.missing) share /= greater(counted_rows_, 1.0);
  return shares;
}

}  // namespace ell
