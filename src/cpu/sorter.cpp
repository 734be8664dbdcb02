// Pairs are dealt into buckets that divide their keys' range evenly, and so on within each bucket,
// until insertion can finish. The digits follow the range, so ties and clusters cost no passes.
#include "cpu/sorter.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace ell::cpu {
namespace {

constexpr Index kFewPairs = 24;
constexpr Index kPairsATask = Index{1} << 14;

struct KeyRange {
  std::uint64_t least = ~std::uint64_t{0};
  std::uint64_t most = 0;

  void cover(const std::uint64_t* keys, Index count) {
    KeyRange range = *this;
    for (Index i = 0; i < count; ++i) {
      range = {lesser(range.least, keys[i]), greater(range.most, keys[i])};
    }
    *this = range;
  }
};

class Buckets {
 public:
  Buckets(KeyRange range, int bits)
      : least_(range.least),
        shift_(greater(std::bit_width(range.most - range.least) - bits, 0)),
        size_(of(range.most) + 1) {}

  Index size() const { return size_; }

  void count(const std::uint64_t* keys, Index count, std::uint32_t* counts) const {
    for (Index i = 0; i < count; ++i) ++counts[of(keys[i])];
  }

  // Moves each bucket's `next` from its start to its end.
  void deal(Pairs from, Index count, Pairs to, std::uint32_t* next) const {
    const Buckets mine = *this;
    for (Index i = 0; i < count; ++i) {
      const std::uint64_t key = from.keys[i];
      const std::uint32_t at = next[mine.of(key)]++;
      to.keys[at] = key;
      to.values[at] = from.values[i];
    }
  }

 private:
  Index of(std::uint64_t key) const { return static_cast<Index>((key - least_) >> shift_); }

  std::uint64_t least_;
  int shift_;
  Index size_;
};

void copy_pairs(Pairs from, Index count, Pairs to) {
  std::copy_n(from.keys, count, to.keys);
  std::copy_n(from.values, count, to.values);
}

// The two may be the same.
void insert_in_order(Pairs from, Index count, Pairs to) {
  for (Index i = 0; i < count; ++i) {
    const std::uint64_t key = from.keys[i];
    const std::uint32_t value = from.values[i];
    Index at = i;
    for (; at > 0 && to.keys[at - 1] > key; --at) {
      to.keys[at] = to.keys[at - 1];
      to.values[at] = to.values[at - 1];
    }
    to.keys[at] = key;
    to.values[at] = value;
  }
}

// The result is left in `spare` if `moves`, and in `pairs` if not.
void sort_alone(Pairs pairs, Pairs spare, Index count, bool moves) {
  constexpr int kMostBits = 15;
  if (count <= kFewPairs) return insert_in_order(pairs, count, moves ? spare : pairs);
  KeyRange range;
  range.cover(pairs.keys, count);
  if (range.least == range.most) return copy_pairs(pairs, moves ? count : 0, spare);
  const Buckets buckets(range,
                        lesser(std::bit_width(static_cast<std::uint64_t>(count)) + 1, kMostBits));
  std::vector<std::uint32_t> next(buckets.size());
  buckets.count(pairs.keys, count, next.data());
  std::vector<std::pair<Index, Index>> crowded;
  std::uint32_t start = 0;
  for (std::uint32_t& entry : next) {
    const std::uint32_t size = entry;
    if (size > kFewPairs) crowded.emplace_back(start, size);
    entry = start;
    start += size;
  }
  buckets.deal(pairs, count, spare, next.data());
  for (const auto& [first, size] : crowded) sort_alone(spare + first, pairs + first, size, false);
  insert_in_order(spare, count, moves ? spare : pairs);
}

// Gives where each bucket ends in `spare`; nothing if the keys are all equal.
std::vector<std::uint32_t> deal_together(Pairs pairs, Pairs spare, Index count, Team& team) {
  // A double's first twelve bits take few values.
  constexpr int kBits = 16;
  const Index parts = lesser<Index>(team.size(), divide_up(count, 2 * kPairsATask));
  const auto each_part = [&](auto visit) {
    team.run(parts, 4 * count, [&](Index part, int) {
      const Index first = count * part / parts;
      visit(part, pairs + first, count * (part + 1) / parts - first);
    });
  };
  std::vector<KeyRange> ranges(parts);
  each_part([&](Index part, Pairs mine, Index size) { ranges[part].cover(mine.keys, size); });
  KeyRange range;
  for (const KeyRange part : ranges) {
    range = {lesser(range.least, part.least), greater(range.most, part.most)};
  }
  if (range.least == range.most) return {};
  const Buckets buckets(range, kBits);
  std::vector<std::vector<std::uint32_t>> next(parts);
  each_part([&](Index part, Pairs mine, Index size) {
    next[part].resize(buckets.size());
    buckets.count(mine.keys, size, next[part].data());
  });
  std::uint32_t start = 0;
  for (Index bucket = 0; bucket < buckets.size(); ++bucket) {
    for (auto& part : next) start += std::exchange(part[bucket], start);
  }
  each_part([&](Index part, Pairs mine, Index size) {
    buckets.deal(mine, size, spare, next[part].data());
  });
  std::vector<std::uint32_t>& ends = next.back();
  ends.erase(std::ranges::unique(ends).begin(), ends.end());
  return std::move(ends);
}

void sort_together(Pairs pairs, Pairs spare, Index count, bool moves, Team& team);

// Sorts each of the consecutive runs that have these `ends`.
template <class End>
void sort_each(Pairs pairs, Pairs spare, Span<const End> ends, bool moves, Team& team) {
  const Index runs = ends.size();
  const auto start_of = [&](Index run) -> Index { return run > 0 ? ends[run - 1] : 0; };
  const Index count = start_of(runs);
  const Index too_many = greater(count / team.size() / 2, 8 * kPairsATask);
  // A task takes the runs that end in its stretch.
  team.run(divide_up(count, kPairsATask), 30 * count, [&](Index task, int) {
    Index run = std::ranges::upper_bound(ends, task * kPairsATask) - ends.begin();
    for (; run < runs && ends[run] <= (task + 1) * kPairsATask; ++run) {
      const Index first = start_of(run);
      const Index size = ends[run] - first;
      if (size < too_many) sort_alone(pairs + first, spare + first, size, moves);
    }
  });
  for (Index run = 0; run < runs; ++run) {
    const Index first = start_of(run);
    const Index size = ends[run] - first;
    if (size >= too_many) sort_together(pairs + first, spare + first, size, moves, team);
  }
}

void sort_together(Pairs pairs, Pairs spare, Index count, bool moves, Team& team) {
  if (count <= 2 * kPairsATask) return sort_alone(pairs, spare, count, moves);
  const std::vector<std::uint32_t> ends = deal_together(pairs, spare, count, team);
  if (ends.empty()) return copy_pairs(pairs, moves ? count : 0, spare);
  sort_each<std::uint32_t>(spare, pairs, {ends.data(), std::ssize(ends)}, !moves, team);
}

}  // namespace

void sort_pairs(Pairs pairs, Pairs spare, Index count, Team& team) {
  sort_together(pairs, spare, count, false, team);
}

void sort_runs(Pairs pairs, Pairs spare, Span<const int> ends, Team& team) {
  sort_each(pairs, spare, ends, false, team);
}

}  // namespace ell::cpu
