// The transfer planner: moves scattered host bytes to one stretch of a device's memory. Long runs
// of pinned memory are copied as they lie. All else is packed into staging buffers by all threads,
// each buffer while the one before it travels.
#pragma once

#include "base/threads.h"
#include "memory/layout.h"

namespace ell {

// Over PCIe 5, packing with 16 threads gives 42 to 48 GB/s for any length of run. Direct copies
// give 9 GB/s at 32 KB a run, 33 at 256 KB, 41 at 512 KB and 46 at 1 MB, and leave the host's cores
// free.
constexpr Index kLeastDirectRun = Index{512} << 10;

// Between ranks, MPI copies a derived datatype's runs one by one, and packing adds a copy of its
// own. Only short runs repay that.
constexpr bool travels_in_place(Index runs, Index bytes_a_run) {
  return runs == 1 || bytes_a_run >= Index{4} << 10;
}

class Link {
 public:
  virtual ~Link() = default;

  // Queues a copy of pinned memory.
  virtual void send(char* to, const char* from, Index bytes) = 0;

  // A staging buffer of at most `bytes`, to be filled and then sent whole.
  virtual Span<char> borrow(Index bytes) = 0;
  virtual void send_borrowed(char* to, Span<char> buffer) = 0;
};

// Bytes that are not stored as the card wants them. `pack` writes those from `offset` to `end`,
// which cut no double in two if the buffers do not.
struct Packer {
  Index bytes;
  std::function<void(Index offset, Index end, char* to)> pack;
};

// Cuts [offset, end) of a stream of items into calls of `take(item, offset within it, length)`.
template <class Take>
void for_each_run(Index offset, Index end, Index item_length, Take take) {
  while (offset < end) {
    const Index length = lesser(item_length - offset % item_length, end - offset);
    take(offset / item_length, offset % item_length, length);
    offset += length;
  }
}

// Shares the packing of one buffer, which starts at `offset`, among the threads.
void pack_buffer(const Packer& packer, Index offset, Span<char> buffer, Team& team);

// Each returns the bytes moved.
Index transfer(const Packer& from, void* to, Link& link, Team& team);
Index transfer(const Layout& from, bool pinned, void* to, Link& link, Team& team);

}  // namespace ell
