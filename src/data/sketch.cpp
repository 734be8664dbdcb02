#include "data/sketch.h"

#include <algorithm>

#include "base/error.h"
#include "comm/comm.h"
#include "data/cuts.h"
#include "data/placement.h"
#include "data/shard_cuts.h"
#include "memory/free_memory.h"

namespace ell {
namespace {

constexpr Index kColumnsAtOnce = 128;

std::vector<double> round_weights(const double* weights, int rows) {
  const double unit = weight_unit({weights, rows});
  std::vector<double> rounded(rows);
  std::transform(weights, weights + rows, rounded.begin(),
                 [=](double weight) { return round_weight(weight, unit); });
  return rounded;
}

// The rows that wait for their block to fill, and the summaries.
Index column_bytes(Index blocks, int max_bin) {
  return Index{kBlockRows} * 8 + stack_bytes(blocks, max_bin);
}

bool is_shard(const Context& context) { return context.comm().size() > 1; }

bool all_weighted(const Batch& batch, Index first, Index rows) {
  return batch.weights == nullptr ||
         std::none_of(batch.weights + first, batch.weights + first + rows,
                      [](double weight) { return weight == 0; });
}

}  // namespace

Sketch::Sketch(Index features, int max_bin, MakeSummariser make_summariser,
               SparseSketch::MakeWorker make_worker)
    : features_(features),
      max_bin_(max_bin),
      make_summariser_(make_summariser),
      make_worker_(make_worker) {}

// The threads' arenas would keep the summaries' memory, which the pages are about to count on.
Sketch::~Sketch() {
  summariser_.reset();
  sparse_.reset();
  held_ = {};
  kept_.clear();
  if (trim_) release_free_heap();
}

void Sketch::push(const Batch& batch, bool last, Context& context) {
  if (batch.width() != features_) fail(Fault::kInternal, "A batch has the wrong width.");
  trim_ = context.budget().limit(Side::kHost) < kUnlimited;
  if (!sparse_ && batch.has_sparse()) go_sparse(context);
  if (sparse_) {
    last ? finish_sparse(batch, context) : sparse_->push(batch, context);
  } else if (last && blocks_ == 0 && held_rows_ == 0) {
    push_whole_table(batch, context);
  } else {
    push_rows(batch.features, batch, last, context);
  }
}

// Columns are independent, so a few at a time give the same cuts in far less memory.
void Sketch::push_whole_table(const Batch& batch, Context& context) {
  const Index bytes_a_column = column_bytes(divide_up(batch.rows, kBlockRows), max_bin_);
  const Index columns =
      std::clamp<Index>(context.budget().room(Side::kHost) / 2 / bytes_a_column, 1, kColumnsAtOnce);
  for (Index first = 0; first < features_; first += columns) {
    push_rows({&batch.features[first], lesser(columns, features_ - first)}, batch, true, context);
    append_cuts(context);
  }
}

void Sketch::push_rows(Span<const Column> columns, const Batch& batch, bool last,
                       Context& context) {
  const Index blocks = blocks_ + divide_up(held_rows_ + batch.rows, kBlockRows);
  note_working_space(context.budget(), round_up(features_, kRowAlignment) * max_bin_, 0);
  context.budget().note_enough(
      Side::kHost, columns.size() * column_bytes(last ? blocks : Index{1} << 17, max_bin_) * 3 / 2);
  claim_.reset();
  claim_ = context.budget().claim(
      Side::kHost, columns.size() * column_bytes(blocks, max_bin_) + features_ * max_bin_ * 8);
  if (!summariser_) summariser_ = make_summariser_(columns.size(), max_bin_, context);
  held_.resize(columns.size());
  for (Index first = 0; first < batch.rows;) {
    auto rows = lesser<Index>(kBlockRows, batch.rows - first);
    if (held_rows_ == 0 && (rows == kBlockRows || last) && all_weighted(batch, first, rows)) {
      const double* weights = batch.weights != nullptr ? batch.weights + first : nullptr;
      push_block({columns, first, static_cast<int>(rows), weights}, context);
    } else {
      rows = hold(columns, batch, first, context);
      if (held_rows_ == kBlockRows) push_held(context);
    }
    first += rows;
    context.advance(rows * columns.size() / features_);
  }
}

// Copies the weighted rows among as many as could fit, and returns how many it looked at.
Index Sketch::hold(Span<const Column> columns, const Batch& batch, Index first, Context& context) {
  const auto rows = lesser<Index>(kBlockRows, batch.rows - first);
  std::vector<int> taken;
  int seen = 0;
  for (; seen < rows && held_rows_ < kBlockRows; ++seen) {
    if (!all_weighted(batch, first + seen, 1)) continue;
    if (batch.weights != nullptr) held_weights_.push_back(batch.weights[first + seen]);
    taken.push_back(seen);
    ++held_rows_;
  }
  context.team().run(columns.size(), columns.size() * seen, [&](Index column, int) {
    std::vector<double> buffer(seen);
    const double* values = columns[column].read(first, seen, buffer.data());
    std::vector<double>& held = held_[column];
    held.resize(held_rows_);
    std::ranges::transform(taken, held.end() - taken.size(), [=](int row) { return values[row]; });
  });
  return seen;
}

Batch Sketch::held_batch() const {
  Batch batch;
  batch.rows = held_rows_;
  batch.features.reserve(held_.size());
  for (const auto& values : held_) batch.features.push_back(Column::of_doubles(values.data()));
  batch.weights = held_weights_.empty() ? nullptr : held_weights_.data();
  return batch;
}

void Sketch::push_held(Context& context) {
  const Batch batch = held_batch();
  push_block({batch.features, 0, held_rows_, batch.weights}, context);
  for (auto& values : held_) values.clear();
  held_weights_.clear();
  held_rows_ = 0;
}

// The stack is a binary counter of blocks: each carry merges two summaries of the same level.
void Sketch::push_block(Block block, Context& context) {
  std::vector<double> weights;
  if (block.weights != nullptr) {
    weights = round_weights(block.weights, block.rows);
    block.weights = weights.data();
  }
  std::vector<int> merge_sizes;
  for (int level = 0; (blocks_ >> level & 1) != 0; ++level) {
    merge_sizes.push_back(summary_size(level + 1, max_bin_));
  }
  block.size = summary_size(0, max_bin_);
  summariser_->push(block, merge_sizes, context);
  ++blocks_;
}

// Hands over the summaries and the rows that dense batches have left.
void Sketch::go_sparse(Context& context) {
  sparse_ = std::make_unique<SparseSketch>(features_, max_bin_, blocks_, make_worker_);
  for (int level = 0; blocks_ > 0; ++level) {
    if ((blocks_ >> level & 1) == 0) continue;
    blocks_ -= Index{1} << level;
    sparse_->adopt({level, blocks_}, summariser_->pop({}, context));
  }
  summariser_.reset();
  // The rows that wait are counted until they are copied.
  claim_.reset();
  const auto claim = context.budget().claim(Side::kHost, features_ * held_rows_ * 8);
  if (held_rows_ > 0) sparse_->push(held_batch(), context);
  held_.clear();
  held_weights_.clear();
  held_rows_ = 0;
}

void Sketch::finish_sparse(const Batch& last, Context& context) {
  make_places(features_, context);
  sparse_->finish(
      last, [&](Index feature, Summary&& summary) { record(feature, summary, context); }, context);
  claim_kept(context);
}

std::vector<Summary> Sketch::summaries(Context& context) {
  if (sparse_) {
    std::vector<Summary> found(features_);
    sparse_->finish(
        {}, [&](Index feature, Summary&& summary) { found[feature] = std::move(summary); },
        context);
    return found;
  }
  if (held_rows_ > 0) push_held(context);
  if (blocks_ == 0) return std::vector<Summary>(held_.empty() ? features_ : held_.size());
  const Index above_lowest = blocks_ & (blocks_ - 1);
  std::vector<int> merge_sizes;
  for (int level = 0; above_lowest >> level != 0; ++level) {
    if ((above_lowest >> level & 1) != 0) merge_sizes.push_back(summary_size(level + 1, max_bin_));
  }
  blocks_ = 0;
  return summariser_->pop(merge_sizes, context);
}

void Sketch::append_cuts(Context& context) {
  const std::vector<Summary> found = summaries(context);
  const auto first = std::ssize(cuts_);
  const auto count = std::ssize(found);
  Index entries = 0;
  for (const Summary& summary : found) entries += std::ssize(summary.entries);
  make_places(first + count, context);
  context.team().run(count, entries * 30,
                     [&](Index column, int) { record(first + column, found[column], context); });
  claim_kept(context);
}

void Sketch::make_places(Index features, const Context& context) {
  cuts_.resize(features);
  if (is_shard(context)) kept_.resize(features);
}

// Called on any thread.
void Sketch::record(Index feature, const Summary& summary, const Context& context) {
  if (is_shard(context)) {
    kept_[feature] = pruned(summary, shard_summary_size(max_bin_));
  } else {
    cuts_[feature] = choose_cuts(entries_of(with_zeros(summary)), max_bin_ - 1);
  }
}

void Sketch::claim_kept(const Context& context) {
  Index bytes = 0;
  for (const Summary& summary : kept_) {
    bytes += static_cast<Index>(sizeof summary + summary.entries.size() * sizeof(SummaryEntry));
  }
  kept_claim_.reset();
  kept_claim_ = context.budget().claim(Side::kHost, bytes);
}

const std::vector<std::vector<double>>& Sketch::cuts(Context& context) {
  if (cuts_.empty()) sparse_ ? finish_sparse({}, context) : append_cuts(context);
  if (!kept_.empty()) cuts_ = cuts_of_shards(std::exchange(kept_, {}), max_bin_, context);
  return cuts_;
}

}  // namespace ell
