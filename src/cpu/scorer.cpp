// The scorer of `score/`, with the steps that a CPU does better in a way of its own. They give the
// same bits.
#include "cpu/backend.h"
#include "cpu/column_walk.h"
#include "cpu/runner.h"
#include "score/scorer_on.h"

namespace ell {
namespace {

// The same row by another name, which leads to the general walk.
struct ByteRow : DenseRow<false> {
  static ByteRow at(const PageView& page, int row) { return {DenseRow::at(page, row)}; }
};

}  // namespace

template <>
void walk_rows<DenseRow<false>, cpu::Runner>(cpu::Runner& runner, WalkView walk, Visitors visitors,
                                             Index stride, double* margins, int* leaves) {
  if (cpu::walk_columns(walk, visitors, stride, margins, leaves, runner.kernels(), runner.team()))
    return;
  walk_rows<ByteRow>(runner, walk, visitors, stride, margins, leaves);
}

template <>
double total_loss(cpu::Runner& runner, Loss loss, LabelColumns labels, const double* margins) {
  const auto sums =
      runner.block_sums<1>(labels.rows, [&](Index first, int rows, cpu::Runner::Block* out) {
        runner.kernels().losses(loss, labels, margins, first, rows, out->data());
      });
  return over_ranks(labels, sums[0]);
}

// Each group is sorted by itself, in the cache.
template <>
Ranked Ranker<cpu::Runner>::rank(const double* scores) {
  const RunsView groups = groups_.view();
  std::uint64_t* keys = sorter_.keys();
  std::uint32_t* rows = sorter_.values();
  double* sorted = scores_.data();
  runner_.each(groups.places, 4, [=](Index i) {
    rows[i] = groups.row[i];
    keys[i] = ~key_of_number(scores[rows[i]]);
  });
  sorter_.sort_within({groups.start + 1, groups.count});
  runner_.each(groups.places, 4, [=](Index i) { sorted[i] = scores[rows[i]]; });
  return {{groups.places, groups.count, rows, groups.run, groups.start}, sorted};
}

}  // namespace ell

namespace ell::cpu {

std::unique_ptr<Scorer> make_scorer(Context& context) {
  return std::make_unique<ScorerOn<Runner>>(context);
}

}  // namespace ell::cpu
