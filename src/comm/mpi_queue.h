// Collectives in the order of their calls, each behind a roll call.
//
// MPI cannot cancel a collective, so none that holds a caller's memory is posted until a small
// all-reduce has shown that every rank is making the same call. A rank that has failed can then
// catch up with the others by answering "absent", and the communicators stay fit for use.
#pragma once

#include <array>
#include <deque>

#include "comm/mpi_payload.h"

namespace ell::mpi {

struct Call {
  enum class Stage { kCalling, kMoving, kOver, kRefused };

  bool is_settled() const { return stage >= Stage::kOver; }

  // A rank that answered that its R is ending, or -1.
  int leaver() const { return static_cast<int>(answers[2] - 1); }

  std::unique_ptr<Payload> payload;  // null for an absence
  Stage stage = Stage::kCalling;
  std::array<std::int64_t, 4> answers{};  // the greatest signature, complement, leaver and absence
  MPI_Request roll_call = MPI_REQUEST_NULL;
};

class Queue {
 public:
  explicit Queue(MPI_Comm comm) : comm_(comm) {}

  // `leaver` is this rank if its R is ending.
  std::shared_ptr<Call> push(std::unique_ptr<Payload> payload, int leaver = -1);

  // Takes each call as far as it can go without waiting.
  void advance();

  bool empty() const { return calls_.empty(); }
  bool is_moving() const;
  Index pushed() const { return pushed_; }

 private:
  MPI_Comm comm_;
  std::deque<std::shared_ptr<Call>> calls_;
  Index pushed_ = 0;
};

}  // namespace ell::mpi
