// Pinned buffers between pageable memory and the card. Threads fill one while the others travel.
#pragma once

#include <array>

#include "memory/array.h"
#include "memory/gpu.h"
#include "memory/transfer.h"

namespace ell {

class Staging {
 public:
  static constexpr size_t kLanes = 3;

  struct Lane {
    Array<char> buffer;
    gpu::Stream stream;  // queue here whatever uses the buffer
  };

  explicit Staging(const Budget& budget) : Staging(budget, lane_bytes(budget)) {}
  Staging(const Budget& budget, Index lane_bytes) : budget_(budget), lane_bytes_(lane_bytes) {}

  // A buffer's usual size: enough to hide the cost of a copy's launch, if the budget allows.
  static Index lane_bytes(const Budget& budget);

  // A lane whose earlier work is over, with a buffer of at least `bytes`.
  Lane& next(Index bytes);

  // These take their turn in `stream`, and work on host memory in any place. An upload returns its
  // bytes.
  Index upload(const Layout& from, Place place, void* to, const gpu::Stream& stream, Team& team);
  Index upload(const Packer& from, void* to, const gpu::Stream& stream, Team& team);
  void download(const void* from, Index bytes, void* to, Place place, const gpu::Stream& stream,
                Team& team);

  // The packer is given the bytes that have arrived, to put them away.
  void download(const void* from, const Packer& to, const gpu::Stream& stream, Team& team);

  Index moved_bytes() const { return moved_bytes_; }

  void wait();

 private:
  Budget budget_;
  Index lane_bytes_;
  std::array<Lane, kLanes> lanes_;
  size_t turn_ = 0;
  Index moved_bytes_ = 0;
};

}  // namespace ell
