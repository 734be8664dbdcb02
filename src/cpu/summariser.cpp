// The sketch on the CPU: each column of a block is one task.
#include <numeric>

#include "cpu/backend.h"
#include "cpu/kernels.h"

namespace ell::cpu {
namespace {

struct Scratch {
  Budget budget;
  Array<double> values{budget, Place::kHeap, kBlockRows};
  Array<double> weights{budget, Place::kHeap, kBlockRows};
  Array<double> sorting{budget, Place::kHeap, Index{2} * kBlockRows};
  Array<int> ends{budget, Place::kHeap, kBlockRows};
  Array<int> flags{budget, Place::kHeap, kBlockRows};
  Array<SummaryEntry> merged{};
};

// Moves the ranked values and their weights to the scratch space, and returns how many there are.
int gather_ranked(const Block& block, const Column& column, Scratch& scratch, double& zero_weight) {
  const double* values = column.read(block.first, block.rows, scratch.sorting.data());
  double* ranked = scratch.values.data();
  int count = 0;
  for (int i = 0; i < block.rows; ++i) {
    ranked[count] = values[i];
    count += static_cast<int>(is_ranked(values[i]));
  }
  if (block.weights != nullptr) {
    double* weights = scratch.weights.data();
    for (int i = 0; i < block.rows; ++i) {
      *weights = block.weights[i];
      weights += static_cast<int>(is_ranked(values[i]));
      zero_weight += values[i] == 0 ? block.weights[i] : 0;
    }
  } else if (count < block.rows) {
    zero_weight = static_cast<double>(std::count(values, values + block.rows, 0.0));
  }
  return count;
}

int find_run_ends(const double* sorted, int count, int* ends) {
  int runs = 0;
  for (int i = 0; i + 1 < count; ++i) {
    ends[runs] = i;
    runs += static_cast<int>(sorted[i] < sorted[i + 1]);
  }
  if (count > 0) ends[runs++] = count - 1;
  return runs;
}

class CpuSummariser final : public Summariser {
 public:
  explicit CpuSummariser(const Context& context) : kernels_(kernels_for(context.instructions())) {}

  void push(const Block& block, const std::vector<int>& merge_sizes, Context& context) override {
    stacks_.resize(block.columns.size());
    for_each_column(context, Index{block.rows} * 20, [&](Index column, Scratch& scratch) {
      stacks_[column].push_back(summarise(block, block.columns[column], scratch));
      merge(stacks_[column], merge_sizes, scratch);
    });
  }

  std::vector<Summary> pop(const std::vector<int>& merge_sizes, Context& context) override {
    std::vector<Summary> summaries(stacks_.size());
    const auto steps = static_cast<Index>(merge_sizes.size()) * summary_size(0) * 30;
    for_each_column(context, steps, [&](Index column, Scratch& scratch) {
      merge(stacks_[column], merge_sizes, scratch);
      summaries[column] = std::move(stacks_[column].back());
    });
    stacks_.clear();
    return summaries;
  }

 private:
  template <class Work>
  void for_each_column(Context& context, Index steps, Work work) {
    scratch_.resize(greater<size_t>(scratch_.size(), context.team().size()));
    const auto columns = static_cast<Index>(stacks_.size());
    context.team().run(columns, columns * steps, [&](Index column, int worker) {
      if (!scratch_[worker])
        scratch_[worker] = std::make_unique<Scratch>(Scratch{context.budget()});
      work(column, *scratch_[worker]);
    });
  }

  Summary summarise(const Block& block, const Column& column, Scratch& scratch) const {
    Summary summary;
    if (column.type == Column::Type::kAbsent) return summary;
    const int count = gather_ranked(block, column, scratch, summary.zero_weight);
    double* values = scratch.values.data();
    double* weights = block.weights != nullptr ? scratch.weights.data() : nullptr;
    kernels_.sort(values, weights, count, scratch.sorting.data());
    if (weights != nullptr) std::partial_sum(weights, weights + count, weights);
    const int runs = find_run_ends(values, count, scratch.ends.data());
    kernels_.prune_runs({values, weights, scratch.ends.data(), runs}, block.size,
                        scratch.flags.data(), summary.entries);
    return summary;
  }

  void merge(std::vector<Summary>& stack, const std::vector<int>& sizes, Scratch& scratch) const {
    for (const int size : sizes) {
      const Summary newer = std::move(stack.back());
      stack.pop_back();
      Summary& older = stack.back();
      scratch.merged.reserve(scratch.budget, Place::kHeap, Index{2} * size);
      scratch.flags.reserve(scratch.budget, Place::kHeap, Index{2} * size);
      const int count = merge_entries(entries_of(older.entries), entries_of(newer.entries),
                                      scratch.merged.data());
      kernels_.prune_entries({scratch.merged.data(), count}, size, scratch.flags.data(),
                             older.entries);
      older.zero_weight += newer.zero_weight;
    }
  }

  const Kernels& kernels_;
  std::vector<std::vector<Summary>> stacks_;
  std::vector<std::unique_ptr<Scratch>> scratch_;
};

}  // namespace

std::unique_ptr<Summariser> make_summariser(Context& context) {
  return std::make_unique<CpuSummariser>(context);
}

}  // namespace ell::cpu
