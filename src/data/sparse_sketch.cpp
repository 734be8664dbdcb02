#include "data/sparse_sketch.h"

#include <algorithm>
#include <array>
#include <utility>

namespace ell {
namespace {

// Fewer entries than this wait, since a summary of them would cost more than it saves.
constexpr Index kLeastSettled = 64;
constexpr Index kEntriesATask = 32768;
constexpr Index kEntriesAColumn = 8;  // that cost as much as visiting it
constexpr Index kHeapOverhead = 16;

// A value that is not zero, in a row that has weight.
struct Entry {
  double value;
  double weight;
  Index block;
};

struct Settled {
  BlockRun run;
  Summary summary;
};

Index block_of(const Entry& entry) { return entry.block; }
Index block_of(const Settled& settled) { return settled.run.first; }

// Removes and returns the items that come before block `end`.
template <class Item>
Span<Item> take_before(Span<Item>& items, Index end) {
  Item* first = items.begin();
  Item* rest = std::partition_point(first, items.end(),
                                    [=](const Item& item) { return block_of(item) < end; });
  items = {rest, items.end() - rest};
  return {first, rest - first};
}

Index count_entries(const Column& column, Index first, Index rows) {
  return column.is_sparse() ? column.entries(first, rows).count : rows;
}

template <class Item>
constexpr Index bytes_of(Index count) {
  return count > 0 ? count * static_cast<Index>(sizeof(Item)) + kHeapOverhead : 0;
}

}  // namespace

// What is known of one column, in the order of the blocks. The blocks that it leaves out are zero.
struct SparseSketch::Stream {
  std::vector<Settled> settled;
  std::vector<Entry> waiting;

  Index settled_bytes() const {
    Index bytes = bytes_of<Settled>(static_cast<Index>(settled.capacity()));
    for (const Settled& part : settled) {
      bytes += bytes_of<SummaryEntry>(static_cast<Index>(part.summary.entries.capacity()));
    }
    return bytes;
  }
};

// A batch, and where its rows fall among the blocks.
struct SparseSketch::Arrival {
  const Batch& batch;
  Index first_block;
  std::vector<Index> block_ends;
};

class SparseSketch::Worker {
 public:
  Worker(const SparseSketch& sketch, const Context& context)
      : weights_(sketch.weights_),
        max_bin_(sketch.max_bin_),
        block_size_(summary_size(0, max_bin_)),
        summariser_(sketch.make_worker_(context)) {}

  // For a column that has no stream of its own.
  Stream& blank_stream() {
    blank_.settled.clear();
    blank_.waiting.clear();
    return blank_;
  }

  void append(const Arrival& arrival, Index feature, Stream& stream) {
    const Batch& batch = arrival.batch;
    if (batch.rows == 0) return;
    const std::vector<Index>& ends = arrival.block_ends;
    auto end = ends.begin();
    Index block = arrival.first_block;
    const auto add = [&](Index row, double value) {
      const double weight = batch.weights != nullptr ? batch.weights[row] : 1;
      if (value == 0 || weight == 0) return;
      if (end != ends.end() && row >= *end) {
        end = std::upper_bound(end, ends.end(), row);
        block = arrival.first_block + (end - ends.begin());
        if (stream.waiting.size() >= kBlockRows) settle(stream, block);
      }
      stream.waiting.push_back({value, weight, block});
    };
    const Column& column = batch.features[feature];
    if (column.is_sparse()) {
      const SparseEntries entries = column.entries();
      for (Index i = 0; i < entries.count; ++i) add(entries.rows[i], entries.values[i]);
      return;
    }
    std::array<double, 1024> buffer;
    for (Index first = 0; first < batch.rows; first += buffer.size()) {
      const auto rows = lesser<Index>(buffer.size(), batch.rows - first);
      const double* values = column.read(first, rows, buffer.data());
      for (Index i = 0; i < rows; ++i) add(first + i, values[i]);
    }
  }

  // Summarises the first `blocks` blocks in runs, one for each bit of their number.
  void settle(Stream& stream, Index blocks) {
    Span<Settled> settled = stream.settled;
    Span<Entry> waiting = stream.waiting;
    std::vector<Settled> merged;
    for (BlockRun run = weights_.whole(); run.level >= 0; --run.level) {
      if (run.end() > blocks) continue;
      const Span<Settled> parts = take_before(settled, run.end());
      const Span<Entry> entries = take_before(waiting, run.end());
      if (!parts.empty() || !entries.empty()) {
        merged.push_back({run, summarise(run, parts, entries)});
      }
      run.first = run.end();
    }
    stream.settled = std::move(merged);
    stream.waiting.erase(stream.waiting.begin(), stream.waiting.end() - waiting.size());
  }

  Summary summarise(BlockRun run, Span<Settled> parts, Span<Entry> entries) {
    if (parts.empty()) {
      // Counts add exactly in any order, so merges that prune nothing can be skipped.
      const bool is_exact = !weights_.is_weighted() && entries.size() <= block_size_;
      if (run.level == 0 || entries.empty() || is_exact) return summarise_at_once(run, entries);
    } else if (parts[0].run.level == run.level) {
      return std::move(parts[0].summary);
    }
    const BlockRun half = run.earlier_half();
    const Span<Settled> earlier_parts = take_before(parts, half.end());
    Summary older = summarise(half, earlier_parts, take_before(entries, half.end()));
    Summary newer = summarise(run.later_half(), parts, entries);
    summariser_->merge(older, std::move(newer), summary_size(run.level, max_bin_));
    return older;
  }

 private:
  // The entries are summarised as if they were all the rows. The others' weight is that of zeros.
  Summary summarise_at_once(BlockRun run, Span<Entry> entries) {
    if (entries.empty()) return {{}, weights_.total(run)};
    const auto count = static_cast<int>(entries.size());
    for (int i = 0; i < count; ++i) values_[i] = entries[i].value;
    double listed = count;
    if (weights_.is_weighted()) {
      const double unit = weights_.unit(run.first);
      listed = 0;
      for (int i = 0; i < count; ++i) listed += rounded_[i] = round_weight(entries[i].weight, unit);
    }
    const double* weights = weights_.is_weighted() ? rounded_.data() : nullptr;
    Summary summary = summariser_->summarise({{}, 0, count, weights, block_size_},
                                             Column::of_doubles(values_.data()));
    summary.zero_weight = weights_.total(run) - listed;
    return summary;
  }

  const BlockWeights& weights_;
  int max_bin_;
  int block_size_;
  std::unique_ptr<ColumnSummariser> summariser_;
  std::array<double, kBlockRows> values_;
  std::array<double, kBlockRows> rounded_;
  Stream blank_;
};

SparseSketch::SparseSketch(Index features, int max_bin, Index blocks, MakeWorker make_worker)
    : features_(features), max_bin_(max_bin), make_worker_(make_worker), weights_(blocks) {}

SparseSketch::~SparseSketch() = default;

void SparseSketch::adopt(BlockRun run, std::vector<Summary> summaries) {
  streams_.resize(features_);
  for (Index j = 0; j < features_; ++j) {
    std::vector<Settled>& settled = streams_[j].settled;
    settled.insert(settled.begin(), {run, std::move(summaries[j])});
  }
}

SparseSketch::Arrival SparseSketch::receive(const Batch& batch) {
  const Index first_block = weights_.closed();
  return {batch, first_block, weights_.add_rows(batch.rows, batch.weights)};
}

// Claims the most that the columns can then hold, and shares them out by their entries.
template <class Work>
void SparseSketch::for_each_column(const Arrival& arrival, bool is_last, Context& context,
                                   Work work) {
  const Batch& batch = arrival.batch;
  const Index open_from = arrival.block_ends.empty() ? 0 : arrival.block_ends.back();
  const Index most_settled = stack_bytes(weights_.closed(), max_bin_);
  Index bytes = bytes_of<Column>(batch.width()) + bytes_of<Stream>(features_);
  Index longest = 0;
  Index steps = 0;
  std::vector<Index> task_starts;
  for (Index j = 0; j < features_; ++j) {
    if (steps >= kEntriesATask * std::ssize(task_starts)) task_starts.push_back(j);
    const Index added = batch.rows > 0 ? count_entries(batch.features[j], 0, batch.rows) : 0;
    const Index held = streams_.empty() ? 0 : streams_[j].settled_bytes();
    const Index waited = streams_.empty() ? 0 : static_cast<Index>(streams_[j].waiting.size());
    const Index entries = waited + added;
    if (is_last) {
      const Index values = entries + held / static_cast<Index>(sizeof(SummaryEntry));
      bytes +=
          held + bytes_of<Entry>(2 * waited) + bytes_of<double>(lesser<Index>(values, max_bin_));
    } else {
      const Index open = added > 0 ? count_entries(batch.features[j], open_from, batch.rows) : 0;
      const Index waiting = lesser(entries, open + greater(waited, kLeastSettled));
      bytes += lesser(held + bytes_of<SummaryEntry>(entries), most_settled) +
               bytes_of<Entry>(2 * waiting);
    }
    longest = greater(longest, entries);
    steps += added + kEntriesAColumn + (is_last ? waited + held / 8 : 0);
  }
  const auto tasks = std::ssize(task_starts);
  task_starts.push_back(features_);

  Team& team = context.team();
  const Index bytes_a_worker =
      bytes_of<Worker>(1) + most_settled + bytes_of<Entry>(2 * lesser<Index>(longest, kBlockRows));
  bytes += lesser<Index>(team.size(), tasks) * bytes_a_worker;
  context.budget().note_enough(Side::kHost, bytes);
  claim_.reset();
  claim_ = context.budget().claim(Side::kHost, bytes);

  std::vector<std::unique_ptr<Worker>> workers(team.size());
  team.run(tasks, steps * 20, [&](Index task, int worker) {
    if (!workers[worker]) workers[worker] = std::make_unique<Worker>(*this, context);
    for (Index j = task_starts[task]; j < task_starts[task + 1]; ++j) work(j, *workers[worker]);
  });
  context.advance(batch.rows);
}

void SparseSketch::push(const Batch& batch, Context& context) {
  const Arrival arrival = receive(batch);
  const Index closed = weights_.closed();
  streams_.resize(features_);
  for_each_column(arrival, false, context, [&](Index feature, Worker& worker) {
    Stream& stream = streams_[feature];
    worker.append(arrival, feature, stream);
    std::vector<Entry>& waiting = stream.waiting;
    if (waiting.size() >= kLeastSettled && waiting[kLeastSettled - 1].block < closed) {
      worker.settle(stream, closed);
    }
    if (waiting.capacity() > 2 * waiting.size()) waiting.shrink_to_fit();
  });
}

void SparseSketch::finish(const Batch& last, const Take& take, Context& context) {
  const Arrival arrival = receive(last);
  weights_.close();
  const BlockRun whole = weights_.whole();
  for_each_column(arrival, true, context, [&](Index feature, Worker& worker) {
    Stream& stream = streams_.empty() ? worker.blank_stream() : streams_[feature];
    worker.append(arrival, feature, stream);
    take(feature, worker.summarise(whole, stream.settled, stream.waiting));
    if (!streams_.empty()) stream = {};
  });
}

}  // namespace ell
