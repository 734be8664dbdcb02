// What one collective moves, as MPI's non-blocking calls on pieces that an `int` can count.
#pragma once

#include <mpi.h>

#include <memory>
#include <vector>

#include "base/hash.h"
#include "comm/comm.h"

namespace ell::mpi {

struct Channel {
  MPI_Comm comm;
  int rank;
  int size;
  Index piece_bytes;
};

class Payload {
 public:
  virtual ~Payload() = default;

  // The same on all ranks if their calls match.
  Key signature() const { return signature_; }
  Index bytes_sent() const { return bytes_sent_; }

  // Until this is called, MPI knows nothing of the arrays.
  virtual void post() = 0;

  // Whether all that was posted has arrived.
  bool test();

  // Before post(), for a caller whose arrays are about to go: the others still get its values.
  virtual void leave_caller();

 protected:
  Payload(const Channel& channel, Span<char> bytes, Index kind);

  void sign(Index part) { signature_ = derive(signature_, part); }
  MPI_Request* new_request() { return &requests_.emplace_back(MPI_REQUEST_NULL); }

  Channel channel_;
  Span<char> bytes_;
  Index bytes_sent_ = 0;

 private:
  Key signature_;
  std::vector<MPI_Request> requests_;
  std::vector<char> copy_;
};

std::unique_ptr<Payload> all_reduce(const Channel& channel, Span<std::int64_t> values, Fold fold);
std::unique_ptr<Payload> all_to_all(const Channel& channel, const Shares& shares, char* into,
                                    Index bytes_from_each);
std::unique_ptr<Payload> all_gather(const Channel& channel, Span<char> all,
                                    const std::vector<Index>& counts);
std::unique_ptr<Payload> broadcast(const Channel& channel, Span<char> bytes, int root);

// Moves nothing: its `purpose` must only be the same on all ranks.
std::unique_ptr<Payload> meeting(const Channel& channel, Index purpose);

}  // namespace ell::mpi
