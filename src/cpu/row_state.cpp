#include "cpu/row_state.h"

#include <mutex>

#include "comm/comm.h"
#include "data/placement.h"

namespace ell::cpu {
namespace {

// The state must leave room for the few histograms that a tree cannot do without.
Place place_for_state(const TrainingJob& job, const Budget& budget) {
  const Index bytes = job.rows * state_bytes_a_row(job.loss.outputs);
  const PageShape& shape = job.pages.front().shape;
  const Index histograms = 3 * shape.histogram_cells * targets_of(job) * Index{sizeof(GradientSum)};
  const bool fits = state_fits(bytes, Side::kHost, shape, budget) &&
                    bytes + histograms <= budget.room(Side::kHost);
  return fits ? Place::kHeap : Place::kMapped;
}

bool outgrows_memory(const TrainingJob& job, const Budget& budget) {
  Index mapped = 0;
  for (const Page& page : job.pages)
    mapped += page.places[kByRow] == Place::kMapped ? page.shape.bytes() : 0;
  return mapped > 0 && mapped > budget.room(Side::kHost);
}

// Neighbouring rows often share an exponent, so they count in separate tables.
void count_exponents(const Gradient* gradients, int rows, ExponentCounts& counts,
                     std::mutex& mutex) {
  constexpr int kTables = 4;
  std::uint16_t tables[kTables][2][kExponentSlots] = {};
#pragma GCC unroll 4
  for (int i = 0; i < rows; ++i) {
    ++tables[i % kTables][0][exponent_slot(gradients[i].g)];
    ++tables[i % kTables][1][exponent_slot(gradients[i].h)];
  }
  const std::lock_guard lock(mutex);
  for (int part = 0; part < 2; ++part) {
    for (int slot = 0; slot < kExponentSlots; ++slot) {
      int total = 0;
      for (const auto& table : tables) total += table[part][slot];
      counts[part][slot] += total;
    }
  }
}

}  // namespace

RowState::RowState(const TrainingJob& job, Context& context)
    : job_(job),
      team_(context.team()),
      comm_(context.comm()),
      kernels_(kernels_for(context.instructions())),
      place_(place_for_state(job, context.budget())),
      margins_(context.budget(), place_, job.rows * job.loss.outputs),
      gradients_(context.budget(), place_, job.rows * job.loss.outputs),
      on_disk_(outgrows_memory(job, context.budget())),
      slabs_(cut_into_slabs(job, team_.size())),
      slabs_claim_(
          context.budget().claim(Side::kHost, static_cast<Index>(slabs_.size() * sizeof(Slab)))) {
  for_each_slab(margins_.size(), [&](const Slab& slab) {
    for (int output = 0; output < job.loss.outputs; ++output) {
      double* margins = &margins_[output * rows() + slab.first];
      for (int row = 0; row < slab.page.rows; ++row) {
        margins[row] = starting_margin(job.intercept[output], slab.page.offset, row);
      }
    }
  });
}

std::vector<ExponentCounts> RowState::start_round(int round) {
  const SamplingSettings& sampling = job_.sampling;
  const int outputs = job_.loss.outputs;
  const Index steps = margins_.size() * 10;
  std::mutex mutex;
  const auto update = [&](const Slab& slab) {
    if (job_.is_steered) return;
    add_leaves(slab);
    kernels_.gradients(job_.loss, &margins_[slab.first], rows(), slab.page,
                       &gradients_[slab.first]);
  };

  // Chances that follow the gradients' sizes need a pass of their own.
  const bool by_size = sampling.samples_rows() && sampling.by_gradient;
  SizeCounts sizes{};
  if (by_size) {
    for_each_slab(steps, [&](const Slab& slab) {
      update(slab);
      count_sizes(slab, sizes, mutex);
    });
    comm_.all_reduce(sizes, Fold::kSum);
  }
  const RowSampler sampler =
      sampling.samples_rows() ? RowSampler(sampling, round, sizes) : RowSampler();

  std::vector<ExponentCounts> exponents(outputs);
  for_each_slab(steps, [&](const Slab& slab) {
    if (!by_size) update(slab);
    if (sampling.samples_rows()) {
      kernels_.sample(sampler, slab.first, slab.page.rows, &gradients_[slab.first], rows(),
                      outputs);
    }
    for (int output = 0; output < outputs; ++output) {
      count_exponents(gradients(output) + slab.first, slab.page.rows, exponents[output], mutex);
    }
  });
  leaf_values_.clear();
  return exponents;
}

std::vector<GradientSum> RowState::totals(int first_output, Span<const SplitRule> rules) const {
  std::vector<GradientSum> sums(rules.size());
  std::mutex mutex;
  for_each_slab(rows() * rules.size() / 2, [&](const Slab& slab) {
    for (int k = 0; k < rules.size(); ++k) {
      const GradientSum part = kernels_.total(gradients(first_output + k) + slab.first,
                                              slab.page.rows, rules[k].quantiser());
      const std::lock_guard lock(mutex);
      sums[k] = sums[k] + part;
    }
  });
  return sums;
}

void RowState::read_margins(double* margins) {
  for_each_slab(margins_.size(), [&](const Slab& slab) { add_leaves(slab); });
  leaf_values_.clear();
  std::copy_n(margins_.data(), margins_.size(), margins);
}

void RowState::add_leaves(const Slab& slab) {
  if (leaf_values_.empty()) return;
  const Index targets = targets_of(job_);
  for (int output = 0; output < job_.loss.outputs; ++output) {
    const Gradient* leaves = gradients(job_.vector_leaves ? 0 : output) + slab.first;
    const double* values = &leaf_values_[job_.vector_leaves ? output : 0];
    double* margins = &margins_[output * rows() + slab.first];
#pragma GCC unroll 4
    for (int row = 0; row < slab.page.rows; ++row) {
      margins[row] += values[bit_cast<int>(leaves[row].g) * targets];
    }
  }
}

void RowState::count_sizes(const Slab& slab, SizeCounts& counts, std::mutex& mutex) const {
  SizeCounts mine{};
  const Gradient* first = &gradients_[slab.first];
  for (int row = 0; row < slab.page.rows; ++row) {
    mine[size_slot(first + row, rows(), job_.loss.outputs)] += first[row].h > 0 ? 1 : 0;
  }
  const std::lock_guard lock(mutex);
  for (int slot = 0; slot < kExponentSlots; ++slot) counts[slot] += mine[slot];
}

}  // namespace ell::cpu
