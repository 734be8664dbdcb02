// All the ranks of an MPI job, and how they end a call together.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/error.h"
#include "comm/comm.h"

namespace ell {

struct WorldOptions {
  // MPI counts in `int`, so longer arrays travel in pieces of at most this.
  Index piece_bytes = Index{1} << 30;
  // How long a rank that has failed waits for the others to hear it, before it aborts the job.
  double patience_seconds = 20;
  // Called now and then by a rank that waits. It may throw.
  std::function<void()> poll;
  // Prints the last words before an abort.
  std::function<void(const std::string&)> say;
};

class World : public Comm {
 public:
  // This rank's fair share of its host's cores, which may be less than one.
  virtual double cores() const = 0;

  // These bracket each call that the ranks make together. It ends well on all of them or on none.
  virtual void begin_call(WorldOptions options) = 0;
  virtual void end_call() = 0;

  // Ends the call on all ranks. If this rank's error only echoes another's, or a lower rank has
  // failed too, that rank's error is returned. Otherwise all the others throw this one.
  virtual std::optional<Error> fail_call(const Error& mine) = 0;
};

// The name and version of the MPI library, or nothing in a build without one. It starts nothing.
std::string mpi_library();

// Starts MPI unless something else has. All ranks must make their first call to this together.
World& world();

}  // namespace ell
