// The runner of `score/runner.h` on the host's threads.
#pragma once

#include <array>
#include <numeric>
#include <vector>

#include "cpu/kernels.h"
#include "cpu/sorter.h"
#include "data/placement.h"
#include "score/runner.h"

namespace ell::cpu {

class Runner {
 public:
  static constexpr int kLanes = 16;
  static constexpr bool kSharesCells = false;
  static constexpr int kBlockLength = 256;
  using Block = std::array<double, kBlockLength>;

  static void add(std::uint64_t* cell, std::uint64_t x) { *cell += x; }
  static void raise(std::uint64_t* cell, std::uint64_t x) { *cell = greater(*cell, x); }

  class Reader {
   public:
    Reader(Runner&, std::vector<Page> pages) : pages_(std::move(pages)) {}

    template <class Visit>
    void for_each(Visit visit) const {
      for (const Page& page : pages_) visit(page.view());
    }

   private:
    std::vector<Page> pages_;
  };

  class Sorter {
   public:
    Sorter(Runner& runner, Index capacity)
        : team_(runner.context_.team()),
          keys_(runner.array<std::uint64_t>(2 * sortable(capacity))),
          values_(runner.array<std::uint32_t>(2 * capacity)) {}

    std::uint64_t* keys() const { return keys_.data(); }
    std::uint32_t* values() const { return values_.data(); }

    void sort(Index count, int /*bits*/ = 64) {
      const Pairs pairs{keys(), values()};
      sort_pairs(pairs, pairs + keys_.size() / 2, count, team_);
    }

    void sort_within(Span<const int> ends) {
      const Pairs pairs{keys(), values()};
      sort_runs(pairs, pairs + keys_.size() / 2, ends, team_);
    }

   private:
    Team& team_;
    Array<std::uint64_t> keys_;
    Array<std::uint32_t> values_;
  };

  template <class T>
  class Scanner {
   public:
    Scanner(Runner& runner, Index /*capacity*/) : team_(runner.context_.team()) {}

    // Every part but the last is read twice, which pays only with several threads.
    void scan(T* values, Index count) const {
      const Index parts = team_.size() > 2 ? lesser<Index>(team_.size(), count / 32768 + 1) : 1;
      const auto start_of = [&](Index part) { return values + count * part / parts; };
      std::vector<T> before(parts);
      team_.run(parts - 1, 4 * count, [&](Index part, int) {
        before[part + 1] = std::accumulate(start_of(part), start_of(part + 1), T{});
      });
      std::partial_sum(before.begin(), before.end(), before.begin());
      team_.run(parts, 4 * count, [&](Index part, int) {
        T sum = before[part];
        T* const end = start_of(part + 1);
        for (T* value = start_of(part); value != end; ++value) *value = sum = sum + *value;
      });
    }

   private:
    Team& team_;
  };

  explicit Runner(Context& context)
      : context_(context), kernels_(kernels_for(context.instructions())) {}

  Team& team() const { return context_.team(); }
  Comm& comm() const { return context_.comm(); }
  const Kernels& kernels() const { return kernels_; }

  template <class T>
  Array<T> array(Index size) const {
    return {context_.budget(), place_for_copy(size * Index{sizeof(T)}, context_.budget()), size};
  }

  static void copy(void* to, const void* from, Index bytes) {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }

  void wait() const {}

  template <class Visit>
  void each(Index count, Index steps, Visit visit) const {
    in_runs<true>(count, steps, [&](Index first, Index end, int) {
      const Visit mine = visit;
      for (Index i = first; i < end; ++i) mine(i);
    });
  }

  template <int kCount, class Terms>
  std::array<SteadySum, kCount> sums(Index count, Terms terms) const {
    return block_sums<kCount>(count, [terms](Index first, int length, Block* blocks) {
      for (int i = 0; i < length; ++i) {
        double values[kCount];
        terms(first + i, values);
        for (int k = 0; k < kCount; ++k) blocks[k][i] = values[k];
      }
    });
  }

  // The same, where fill(first, length, blocks) writes a block of each term.
  template <int kCount, class Fill>
  std::array<SteadySum, kCount> block_sums(Index count, Fill fill) const {
    using Sums = std::array<SteadySum, kCount>;
    std::vector<Sums> parts(context_.team().size());
    in_runs<false>(count, Index{30} * kCount, [&](Index first, Index end, int worker) {
      Sums mine = parts[worker];
      for (; first < end; first += kBlockLength) {
        const auto length = static_cast<int>(lesser<Index>(kBlockLength, end - first));
        Block blocks[kCount];
        fill(first, length, blocks);
        for (int k = 0; k < kCount; ++k) kernels_.add_steadily(blocks[k].data(), length, mine[k]);
      }
      parts[worker] = mine;
    });
    Sums totals;
    for (int k = 0; k < kCount; ++k) {
      for (const Sums& part : parts) totals[k] = totals[k] + part[k];
    }
    return totals;
  }

 private:
#ifdef __x86_64__
  template <class Run>
  __attribute__((target("avx2,bmi2"), flatten)) static void with_avx2(const Run& run, Index first,
                                                                      Index end, int worker) {
    run(first, end, worker);
  }
#endif

  template <bool kMayVectorise, class Run>
  void in_runs(Index count, Index steps, Run run) const {
    constexpr Index kStepsARun = Index{1} << 16;
    const Index length = divide_up(kStepsARun, greater<Index>(steps, 1));
    context_.team().run(divide_up(count, length), count * steps, [&](Index task, int worker) {
      const Index first = task * length;
      const Index end = lesser(first + length, count);
#ifdef __x86_64__
      if constexpr (kMayVectorise) {
        if (context_.instructions() != InstructionSet::kPortable)
          return with_avx2(run, first, end, worker);
      }
#endif
      run(first, end, worker);
    });
  }

  Context& context_;
  const Kernels& kernels_;
};

}  // namespace ell::cpu
