// Takes the place of mpi_*.cpp in a build without MPI.
#include "comm/world.h"

namespace ell {

std::string mpi_library() { return {}; }

World& world() {
  fail(Fault::kInput,
       "This installation of ellboost was built without MPI. Install Open MPI or MPICH, and then "
       "ellboost again with ELLBOOST_MPI=yes.");
}

}  // namespace ell
