// The collectives of the processes that share a table's rows. A single process is one rank.
//
// All ranks make the same calls in the same order, from the thread that R runs on. If they do not,
// or if one of them fails, the others' calls throw that rank's error instead of waiting for it.
#pragma once

#include <memory>
#include <vector>

#include "memory/layout.h"

namespace ell {

enum class Fold { kSum, kMin, kMax };

// The bytes that go to each rank.
using Shares = std::vector<std::vector<Segment>>;

// An exchange that is under way. Its arrays must outlive it, and be left alone until it is over.
class Exchange {
 public:
  virtual ~Exchange() = default;
  virtual void wait() = 0;
};

class Comm {
 public:
  virtual ~Comm() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  // This rank's place among those on its host, and their number.
  virtual int host_rank() const = 0;
  virtual int host_size() const = 0;

  virtual std::unique_ptr<Exchange> start_all_reduce(Span<std::int64_t> values, Fold fold) = 0;

  // Sends each other rank its share, from where the segments lie. `into` gets `bytes_from_each` of
  // each other rank in turn, with no gap for this one.
  virtual std::unique_ptr<Exchange> start_all_to_all(const Shares& shares, char* into,
                                                     Index bytes_from_each) = 0;

  // `all` has `counts[r]` bytes for each rank in turn, and this rank's are filled in already.
  virtual std::unique_ptr<Exchange> start_all_gather(Span<char> all,
                                                     const std::vector<Index>& counts) = 0;

  virtual void broadcast(Span<char> bytes, int root) = 0;

  // MPI moves data only while it is called, so call this now and then during work that overlaps an
  // exchange. It also throws if another rank has failed.
  virtual void progress() = 0;

  // What this rank has had for the others so far, counting once what all of them get.
  virtual Index bytes_sent() const = 0;

  void all_reduce(Span<std::int64_t> values, Fold fold) { start_all_reduce(values, fold)->wait(); }
  std::int64_t sum(std::int64_t value);
  std::int64_t max(std::int64_t value);
  std::int64_t min(std::int64_t value);

  // Each rank's value.
  std::vector<std::int64_t> each(std::int64_t value);

  // The sum of the earlier ranks' values.
  std::int64_t before(std::int64_t value);

  // `all` has `counts[r]` items for each rank in turn. Fills in those of the other ranks.
  template <class T>
  void fill_in(T* all, std::vector<Index> counts) {
    static_assert(std::is_trivially_copyable_v<T>);
    Index bytes = 0;
    for (Index& count : counts) bytes += count *= sizeof(T);
    start_all_gather({reinterpret_cast<char*>(all), bytes}, counts)->wait();
  }

  // All ranks' items, in rank order. `counts` are from each().
  template <class T>
  std::vector<T> all_gather(Span<const T> mine, const std::vector<Index>& counts) {
    std::vector<T> all;
    for (int r = 0; r < size(); ++r) {
      if (r == rank()) {
        all.insert(all.end(), mine.begin(), mine.end());
      } else {
        all.resize(all.size() + counts[r]);
      }
    }
    fill_in(all.data(), counts);
    return all;
  }

  template <class T>
  std::vector<T> all_gather(Span<const T> mine) {
    return all_gather(mine, each(mine.size()));
  }

  // The same in one collective, where all ranks have as many items.
  template <class T>
  std::vector<T> all_gather_equal(Span<const T> mine) {
    return all_gather(mine, std::vector<Index>(size(), mine.size()));
  }
};

Comm& single_process();

}  // namespace ell
