#include "data/shard_cuts.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "comm/comm.h"
#include "memory/array.h"

namespace ell {
namespace {

constexpr Index kEntryBytes = sizeof(SummaryEntry);
constexpr Index kMostRoundBytes = Index{16} << 20;

// A feature travels in a slot of one size on all ranks. It starts with this, and then its entries.
struct SlotHead {
  double zero_weight;
  Index count;
  Index unused;
};

void pack(const Summary& summary, SummaryEntry* slot, Index size) {
  *slot = bit_cast<SummaryEntry>(SlotHead{summary.zero_weight, std::ssize(summary.entries), 0});
  std::fill(std::ranges::copy(summary.entries, slot + 1).out, slot + size, SummaryEntry{});
}

// Halving keeps the work near that of reading the slots, however many ranks there are.
Summary merged(Span<const SummaryEntry* const> slots) {
  if (slots.size() == 1) {
    const auto head = bit_cast<SlotHead>(*slots[0]);
    return {{slots[0] + 1, slots[0] + 1 + head.count}, head.zero_weight};
  }
  const Index half = slots.size() / 2;
  const Summary a = merged({slots.data(), half});
  const Summary b = merged({slots.data() + half, slots.size() - half});
  std::vector<SummaryEntry> all(a.entries.size() + b.entries.size());
  all.resize(merge_entries(entries_of(a.entries), entries_of(b.entries), all.data()));
  return {std::move(all), a.zero_weight + b.zero_weight};
}

class Merger {
 public:
  Merger(std::vector<Summary> mine, int max_bin, Context& context)
      : mine_(std::move(mine)), max_bin_(max_bin), context_(context), cuts_(mine_.size()) {
    starts_.push_back(0);
    for (const Summary& summary : mine_) starts_.push_back(std::ssize(summary.entries) + 1);
    comm_.all_reduce(starts_, Fold::kMax);
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  }

  // In rounds, so that memory does not grow with the product of ranks and features.
  std::vector<std::vector<double>> cuts() && {
    const Index round_bytes =
        comm_.min(lesser(kMostRoundBytes, context_.budget().room(Side::kHost) / 8));
    const Index quota = lesser(round_bytes / kEntryBytes, starts_.back()) / comm_.size();
    const auto features = std::ssize(mine_);
    for (Index first = 0; first < features;) {
      std::vector<Index> bounds{first};
      for (int rank = 0; rank < comm_.size(); ++rank) {
        const auto end = std::ranges::upper_bound(starts_, starts_[first] + quota);
        first = lesser<Index>(end - starts_.begin(), features);
        bounds.push_back(first);
      }
      merge_share(bounds);
      share_cuts(bounds);
    }
    return std::move(cuts_);
  }

 private:
  // Rank r takes the features from `bounds[r]` up to `bounds[r + 1]`.
  void merge_share(const std::vector<Index>& bounds) {
    const Index origin = starts_[bounds.front()];
    Array<SummaryEntry> sent{context_.budget(), Place::kHeap, starts_[bounds.back()] - origin};
    const auto slot = [&](Index feature) { return sent.data() + (starts_[feature] - origin); };
    for (Index j = bounds.front(); j < bounds.back(); ++j) {
      pack(std::exchange(mine_[j], {}), slot(j), starts_[j + 1] - starts_[j]);
    }
    Shares shares;
    for (const auto [from, to] : bounds | std::views::pairwise) {
      shares.push_back(
          {{reinterpret_cast<const char*>(slot(from)), (slot(to) - slot(from)) * kEntryBytes}});
    }
    const Index first = bounds[comm_.rank()];
    const Index count = bounds[comm_.rank() + 1] - first;
    const Index each = starts_[first + count] - starts_[first];
    Array<SummaryEntry> taken{context_.budget(), Place::kHeap, each * (comm_.size() - 1)};
    comm_.start_all_to_all(shares, reinterpret_cast<char*>(taken.data()), each * kEntryBytes)
        ->wait();

    const int rank = comm_.rank();
    const int others = comm_.size() - 1;
    const auto claim = context_.budget().claim(Side::kHost, 2 * each * comm_.size() * kEntryBytes);
    context_.team().run(count, each * comm_.size() * 30, [&](Index task, int) {
      const Index j = first + task;
      std::vector<const SummaryEntry*> slots;
      slots.reserve(others + 1);
      for (int other = 0; other < others; ++other) {
        slots.push_back(taken.data() + other * each + (starts_[j] - starts_[first]));
      }
      slots.insert(slots.begin() + rank, slot(j));
      const std::vector<SummaryEntry> entries = with_zeros(merged(slots));
      cuts_[j] = choose_cuts(entries_of(entries), max_bin_ - 1);
    });
  }

  // Each feature's cuts travel behind their count.
  void share_cuts(const std::vector<Index>& bounds) {
    std::vector<double> mine;
    for (Index j = bounds[comm_.rank()]; j < bounds[comm_.rank() + 1]; ++j) {
      mine.push_back(static_cast<double>(cuts_[j].size()));
      mine.append_range(cuts_[j]);
    }
    const std::vector<double> all = comm_.all_gather<double>(mine);
    auto next = all.begin();
    for (Index j = bounds.front(); j < bounds.back(); ++j) {
      const auto count = static_cast<Index>(*next++);
      cuts_[j].assign(next, next + count);
      next += count;
    }
  }

  std::vector<Summary> mine_;
  int max_bin_;
  Context& context_;
  Comm& comm_ = context_.comm();
  std::vector<Index> starts_;  // of each feature's slot, in entries
  std::vector<std::vector<double>> cuts_;
};

}  // namespace

Summary pruned(const Summary& summary, int size) {
  const Entries entries = entries_of(summary.entries);
  const auto kept_by = [&](Marks marks) {
    return std::views::iota(0, entries.count) |
           std::views::filter([=](int i) { return marks.keep(entries, i); });
  };
  const auto count_kept = [&](Marks marks) {
    return static_cast<int>(std::ranges::distance(kept_by(marks)));
  };
  const Marks marks = choose_marks(entries, size, count_kept);
  Summary result{{}, summary.zero_weight};
  result.entries.reserve(count_kept(marks));
  for (const int i : kept_by(marks)) result.entries.push_back(entries.entry(i));
  return result;
}

std::vector<std::vector<double>> cuts_of_shards(std::vector<Summary> mine, int max_bin,
                                                Context& context) {
  return Merger(std::move(mine), max_bin, context).cuts();
}

}  // namespace ell
