// The part of the CUDA runtime that code outside `cuda/` needs. In a build without CUDA, `survey`
// says so and nothing else may be called.
#pragma once

#include <string>
#include <vector>

#include "base/portable.h"

struct CUevent_st;
struct CUstream_st;

namespace ell::gpu {

struct Card {
  std::string name;
  Index bytes;
};

struct Survey {
  std::string problem;  // empty if there is a usable card
  std::vector<Card> cards;
};

Survey survey();

// Throws unless `status`, a cudaError_t, is success.
void check(int status, const char* action);

// Makes `device` current on this thread; throws if it cannot be used.
void select(int device);

// Whether a device has been selected, so that starting one is no longer to be paid for.
bool is_started();

// The same in every process, whichever cards it is shown.
std::string identify(int device);

Index free_bytes();

// The host memory that kernels can read in place.
struct Reach {
  bool pinned;
  bool mapped;  // with heterogeneous memory management (HMM)
};

Reach reach();

void* allocate(Index bytes, bool managed);
void release(void* data) noexcept;
void pin(void* data, Index bytes);
void unpin(void* data) noexcept;

// Waits for all the current device's work, and ignores its errors.
void drain() noexcept;

// A queue of work on the current device. Copies take host and device addresses alike.
class Stream {
 public:
  Stream();
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  operator CUstream_st*() const { return stream_; }

  void copy(void* to, const void* from, Index bytes) const;
  void copy_runs(void* to, Index to_stride, const void* from, Index from_stride, Index run_bytes,
                 Index runs) const;
  void zero(void* data, Index bytes) const;

  // What is queued here from now on waits for what `other` holds now.
  void follow(const Stream& other) const;
  void wait() const;

 private:
  CUstream_st* stream_ = nullptr;
  mutable CUevent_st* mark_ = nullptr;
};

}  // namespace ell::gpu
