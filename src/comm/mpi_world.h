// The world of an MPI that is running.
#pragma once

#include <mpi.h>

#include "comm/world.h"

namespace ell::mpi {

struct Host {
  int rank;
  int size;
  double cores;  // this rank's share
};

class Ranks : public World {
 public:
  // Waits until all ranks are leaving, and meanwhile fails any call that the others make.
  virtual void leave() = 0;
};

std::unique_ptr<Ranks> join(Host host);

}  // namespace ell::mpi
