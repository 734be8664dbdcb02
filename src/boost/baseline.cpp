#include "boost/baseline.h"

#include <algorithm>
#include <numeric>

#include "comm/comm.h"
#include "cpu/runner.h"
#include "loss/quantile.h"
#include "memory/array.h"
#include "score/joint.h"

namespace ell {
namespace {

struct Exposure {
  double risk;
  double failed;  // the row's weight, or zero if it is censored
};

// Gives the rows' weights, negative where they are censored. Keys rise from the latest time to the
// earliest, and then come the rows without weight.
Array<double> read_labels(const BinnedData& data, const LabelTotals& totals, cpu::Pairs pairs,
                          const cpu::Runner& runner) {
  Array<double> weights(Budget(), Place::kHeap, totals.rows);
  Comm& comm = runner.comm();
  Index top = comm.before(data.totals.rows);
  for (const Page& page : data.pages) {
    const Page near = on_host(page, Budget(), {false, false, true});
    const PageView view = near.view();
    runner.each(view.rows, 20, [&](Index i) {
      const double weight = view.weights != nullptr ? view.weights[i] : 1;
      const double sign = view.outcome[view.outcome_stride + i] * 2 - 1;
      weights[top + i] = sign * weight / totals.largest_weight;
      pairs.keys[top + i] = weight > 0 ? ~key_of_number(view.outcome[i]) : ~std::uint64_t{0};
    });
    top += page.rows;
  }
  const std::vector<Index> rows = comm.each(data.totals.rows);
  comm.fill_in(weights.data(), rows);
  comm.fill_in(pairs.keys, rows);
  std::iota(pairs.values, pairs.values + totals.rows, std::uint32_t{0});
  return weights;
}

// Each time's own step of the hazard, for now in `log_hazard`.
Baseline steps_latest_first(const std::uint64_t* keys, const Array<Exposure>& exposures) {
  Baseline steps;
  steps.time.reserve(exposures.size());
  steps.log_hazard.reserve(exposures.size());
  Exposure sum{0, 0};
  for (Index i = 0; i < exposures.size(); ++i) {
    sum = {sum.risk + exposures[i].risk, sum.failed + exposures[i].failed};
    if (sum.failed == 0 || (i + 1 < exposures.size() && keys[i + 1] == keys[i])) continue;
    steps.time.push_back(number_of_key(~keys[i]));
    steps.log_hazard.push_back(std::exchange(sum.failed, 0) / sum.risk);
  }
  return steps;
}

}  // namespace

Baseline breslow_baseline(const BinnedData& data, const double* margins, Context& context) {
  const cpu::Runner runner(context);
  const LabelTotals totals = data.totals.of_all_ranks(context.comm());
  const Index rows = totals.rows;
  const Array<std::uint64_t> keys(Budget(), Place::kHeap, 2 * rows);
  const Array<std::uint32_t> order(Budget(), Place::kHeap, 2 * rows);
  const cpu::Pairs pairs{keys.data(), order.data()};
  const Array<double> weights = read_labels(data, totals, pairs, runner);
  cpu::sort_pairs(pairs, pairs + rows, rows, context.team());

  const Array<Exposure> exposures(Budget(), Place::kHeap, totals.weighted_rows);
  double centre = 0;
  for (Index row = 0; row < rows; ++row) centre += weights[row] != 0 ? margins[row] : 0;
  centre /= static_cast<double>(exposures.size());
  runner.each(exposures.size(), 20,
              [&](Index i) { exposures[i] = {margins[order[i]], weights[order[i]]}; });
  runner.each(exposures.size(), 20, [&](Index i) {
    const auto [margin, weight] = exposures[i];
    exposures[i] = {std::abs(weight) * risk_of(margin - centre), greater(weight, 0.0)};
  });

  Baseline baseline = steps_latest_first(keys.data(), exposures);
  std::vector<double>& hazard = baseline.log_hazard;
  std::ranges::reverse(baseline.time);
  std::ranges::reverse(hazard);
  std::partial_sum(hazard.begin(), hazard.end(), hazard.begin());
  runner.each(std::ssize(hazard), 20,
              [&](Index i) { hazard[i] = bounded_log_of(hazard[i]) - centre; });
  return baseline;
}

}  // namespace ell
