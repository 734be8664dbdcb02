// Starts or joins MPI, finds this rank's place on its host, and leaves when R does.
#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>

#include "base/threads.h"
#include "comm/mpi_world.h"

namespace ell {
namespace {

// Never destroyed: MPI may be finalised after static objects are.
mpi::Ranks* joined = nullptr;
pid_t owner = 0;  // the process that first asked for MPI

bool is_finalised() {
  int flag = 0;
  MPI_Finalized(&flag);
  return flag != 0;
}

// Each core is split among the ranks that may run on it, so mpiexec's binding is respected.
double share_of_cores([[maybe_unused]] MPI_Comm host, int ranks) {
  double share = static_cast<double>(usable_cores()) / ranks;
#ifdef __linux__
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<int> users(CPU_SETSIZE);
  for (int core = 0; core < CPU_SETSIZE; ++core) users[core] = CPU_ISSET(core, &allowed) ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, users.data(), CPU_SETSIZE, MPI_INT, MPI_SUM, host);
  if (CPU_COUNT(&allowed) > 0) share = 0;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) share += 1.0 / users[core];
  }
#endif
  if (container_quota() > 0) share = lesser(share, static_cast<double>(container_quota()) / ranks);
  // Thirds must add up to a whole.
  return share + 1e-9;
}

mpi::Host find_host() {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
  mpi::Host host{};
  MPI_Comm_rank(comm, &host.rank);
  MPI_Comm_size(comm, &host.size);
  host.cores = share_of_cores(comm, host.size);
  MPI_Comm_free(&comm);
  return host;
}

// Under another MPI's launcher each process would take itself for the whole job.
void check_launcher() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    const char* launched = std::getenv(name);
    if (launched == nullptr) continue;
    if (size > 1 || std::string_view(launched) == "1") return;
    fail(Fault::kInput, "This is one of ", launched, " processes, but ", mpi_library(),
         " sees no other. Start the job with the `mpiexec` of that MPI.");
  }
}

// After an error R must leave at once, without finalising: mpiexec then ends the other ranks.
void finalise(int exit_status, void*) {
  if (exit_status == 0 && getpid() == owner && !is_finalised()) MPI_Finalize();
}

void start_mpi() {
  int provided = 0;
  if (MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS) {
    fail(Fault::kInput, "MPI could not be started.");
  }
#ifdef __GLIBC__
  on_exit(finalise, nullptr);
#else
  std::atexit([] { finalise(0, nullptr); });
#endif
}

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, whoever calls it.
void leave_when_finalised() {
  const auto leave = [](MPI_Comm, int, void*, void*) -> int {
    joined->leave();
    return MPI_SUCCESS;
  };
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, leave, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
}

// The callbacks here must outlive an unloading of the package.
void stay_loaded() {
  Dl_info library;
  if (dladdr(&owner, &library) != 0) dlopen(library.dli_fname, RTLD_NOW | RTLD_NODELETE);
}

}  // namespace

std::string mpi_library() {
#ifdef OPEN_MPI
  return "Open MPI " + text_of(OMPI_MAJOR_VERSION) + "." + text_of(OMPI_MINOR_VERSION);
#elifdef MPICH_VERSION
  return "MPICH " MPICH_VERSION;
#else
  return "MPI " + text_of(MPI_VERSION) + "." + text_of(MPI_SUBVERSION);
#endif
}

World& world() {
  if (owner == 0) owner = getpid();
  if (owner != getpid()) fail(Fault::kInput, "A forked process cannot use MPI.");
  if (is_finalised()) fail(Fault::kInput, "MPI has been finalised, and cannot be started again.");
  if (joined == nullptr) {
    stay_loaded();
    int is_started = 0;
    MPI_Initialized(&is_started);
    if (is_started == 0) start_mpi();
    check_launcher();
    joined = mpi::join(find_host()).release();
    leave_when_finalised();
  }
  return *joined;
}

}  // namespace ell
