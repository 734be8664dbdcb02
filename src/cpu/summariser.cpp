// The sketch on the CPU: each column of a block is one task.
#include <algorithm>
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

class CpuColumnSummariser final : public ColumnSummariser {
 public:
  explicit CpuColumnSummariser(const Context& context)
      : kernels_(kernels_for(context.instructions())), scratch_{context.budget()} {}

  Summary summarise(const Block& block, const Column& column) override {
    Summary summary;
    if (column.type == Column::Type::kAbsent) return summary;
    const int count = gather_ranked(block, column, scratch_, summary.zero_weight);
    double* values = scratch_.values.data();
    double* weights = block.weights != nullptr ? scratch_.weights.data() : nullptr;
    if (!std::is_sorted(values, values + count)) {
      kernels_.sort(values, weights, count, scratch_.sorting.data());
    }
    if (weights != nullptr) std::partial_sum(weights, weights + count, weights);
    const int runs = find_run_ends(values, count, scratch_.ends.data());
    kernels_.prune_runs({values, weights, scratch_.ends.data(), runs}, block.size,
                        scratch_.flags.data(), summary.entries);
    return summary;
  }

  void merge(Summary& older, Summary newer, int size) override {
    older.zero_weight += newer.zero_weight;
    if (older.entries.empty()) older.entries.swap(newer.entries);
    if (newer.entries.empty()) return;
    const auto both = static_cast<Index>(older.entries.size() + newer.entries.size());
    if (both > scratch_.merged.size()) {
      const Index room = lesser(2 * both, Index{2} * size);
      scratch_.merged.reserve(scratch_.budget, Place::kHeap, room);
      scratch_.flags.reserve(scratch_.budget, Place::kHeap, room);
    }
    const int count =
        merge_entries(entries_of(older.entries), entries_of(newer.entries), scratch_.merged.data());
    kernels_.prune_entries({scratch_.merged.data(), count}, size, scratch_.flags.data(),
                           older.entries);
  }

 private:
  const Kernels& kernels_;
  Scratch scratch_;
};

class CpuSummariser final : public Summariser {
 public:
  void push(const Block& block, const std::vector<int>& merge_sizes, Context& context) override {
    stacks_.resize(block.columns.size());
    for_each_column(context, Index{block.rows} * 20, [&](Index column, ColumnSummariser& worker) {
      stacks_[column].push_back(worker.summarise(block, block.columns[column]));
      merge(stacks_[column], merge_sizes, worker);
    });
  }

  std::vector<Summary> pop(const std::vector<int>& merge_sizes, Context& context) override {
    std::vector<Summary> summaries(stacks_.size());
    const auto steps = std::ssize(merge_sizes) * summary_size(0) * 30;
    for_each_column(context, steps, [&](Index column, ColumnSummariser& worker) {
      merge(stacks_[column], merge_sizes, worker);
      summaries[column] = take_top(stacks_[column]);
    });
    return summaries;
  }

 private:
  template <class Work>
  void for_each_column(Context& context, Index steps, Work work) {
    workers_.resize(greater<size_t>(workers_.size(), context.team().size()));
    const auto columns = std::ssize(stacks_);
    context.team().run(columns, columns * steps, [&](Index column, int worker) {
      if (!workers_[worker]) workers_[worker] = make_column_summariser(context);
      work(column, *workers_[worker]);
    });
  }

  static Summary take_top(std::vector<Summary>& stack) {
    Summary top = std::move(stack.back());
    stack.pop_back();
    return top;
  }

  static void merge(std::vector<Summary>& stack, const std::vector<int>& sizes,
                    ColumnSummariser& worker) {
    for (const int size : sizes) {
      Summary newer = take_top(stack);
      worker.merge(stack.back(), std::move(newer), size);
    }
  }

  std::vector<std::vector<Summary>> stacks_;
  std::vector<std::unique_ptr<ColumnSummariser>> workers_;
};

}  // namespace

std::unique_ptr<Summariser> make_summariser(Context& /*context*/) {
  return std::make_unique<CpuSummariser>();
}

std::unique_ptr<ColumnSummariser> make_column_summariser(const Context& context) {
  return std::make_unique<CpuColumnSummariser>(context);
}

}  // namespace ell::cpu
