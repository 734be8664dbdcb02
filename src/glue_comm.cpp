// The ranks of an MPI job, and the collectives that R code needs.
#include <ranges>

#include "comm/world.h"
#include "glue.h"
#include "memory/budget.h"
#include "memory/gpu.h"
#include "memory/sharing.h"

namespace glue = ell::glue;

// [[Rcpp::export(rng = false)]]
std::string engine_mpi_library() { return ell::mpi_library(); }

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_mpi_join() {
  return glue::guarded([] {
    const ell::World& world = ell::world();
    return Rcpp::List::create(
        Rcpp::Named("rank") = world.rank(), Rcpp::Named("size") = world.size(),
        Rcpp::Named("host_rank") = world.host_rank(), Rcpp::Named("host_size") = world.host_size(),
        Rcpp::Named("cores") = ell::greater(static_cast<int>(world.cores()), 1));
  });
}

// [[Rcpp::export(rng = false)]]
void engine_mpi_begin(double piece_bytes, double patience) {
  glue::guarded([&] {
    ell::world().begin_call(
        {.piece_bytes = static_cast<ell::Index>(piece_bytes),
         .patience_seconds = patience,
         .poll = glue::check_interrupt,
         .say = [](const std::string& words) { REprintf("Error: %s\n", words.c_str()); }});
  });
}

// [[Rcpp::export(rng = false)]]
void engine_mpi_end() {
  glue::guarded([] { ell::world().end_call(); });
}

// Signals another rank's error if that is the one that counts.
// [[Rcpp::export(rng = false)]]
void engine_mpi_fail(const std::string& kind, const std::string& message) {
  glue::guarded([&] {
    const auto theirs = ell::world().fail_call({glue::fault_named(kind), message});
    if (theirs) throw ell::Error(*theirs);
  });
}

// [[Rcpp::export(rng = false)]]
void engine_mpi_progress() {
  glue::guarded([] { ell::world().progress(); });
}

// [[Rcpp::export(rng = false)]]
std::string engine_gpu_id(int device) {
  return glue::guarded([&] { return ell::gpu::identify(device); });
}

// [[Rcpp::export(rng = false)]]
void engine_share_memory(int host, int card) { ell::sharers() = {host, card}; }

// For tests: what a budget with no limit would take.
// [[Rcpp::export(rng = false)]]
double engine_host_room() { return static_cast<double>(ell::Budget().room(ell::Side::kHost)); }

// Each rank's bytes.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_mpi_gather(const Rcpp::RawVector& mine) {
  return glue::guarded([&] {
    ell::Comm& comm = ell::world();
    const std::vector<ell::Index> counts = comm.each(mine.size());
    const std::vector<Rbyte> all = comm.all_gather<Rbyte>({mine.begin(), mine.size()}, counts);
    Rcpp::List parts(comm.size());
    auto from = all.begin();
    for (int rank = 0; rank < comm.size(); from += counts[rank++]) {
      parts[rank] = Rcpp::RawVector(from, from + counts[rank]);
    }
    return parts;
  });
}

// The bytes of `root`.
// [[Rcpp::export(rng = false)]]
Rcpp::RawVector engine_mpi_broadcast(const Rcpp::RawVector& mine, int root) {
  return glue::guarded([&] {
    ell::Comm& comm = ell::world();
    const ell::Index count = comm.max(comm.rank() == root ? mine.size() : 0);
    Rcpp::RawVector bytes = comm.rank() == root ? mine : Rcpp::RawVector(count);
    comm.broadcast({reinterpret_cast<char*>(bytes.begin()), count}, root);
    return bytes;
  });
}

// For tests: the `sum`, `min` and `max` of the ranks' values, all in flight at once. `drops` makes
// this rank fail instead of waiting.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_mpi_reduce(const std::vector<double>& values, bool drops) {
  return glue::guarded([&] {
    ell::Comm& comm = ell::world();
    const std::vector<std::int64_t> whole(values.begin(), values.end());
    std::vector<std::int64_t> folded[] = {whole, whole, whole};
    const std::unique_ptr<ell::Exchange> exchanges[] = {
        comm.start_all_reduce(folded[0], ell::Fold::kSum),
        comm.start_all_reduce(folded[1], ell::Fold::kMin),
        comm.start_all_reduce(folded[2], ell::Fold::kMax)};
    if (drops) ell::fail(ell::Fault::kMemory, "Dropped.");
    for (const auto& exchange : exchanges | std::views::reverse) exchange->wait();
    const auto doubles = [](const auto& x) { return std::vector<double>(x.begin(), x.end()); };
    return Rcpp::List::create(Rcpp::Named("sum") = doubles(folded[0]),
                              Rcpp::Named("min") = doubles(folded[1]),
                              Rcpp::Named("max") = doubles(folded[2]));
  });
}

// For tests: sends each rank its list of segments, and gives what the others sent.
// [[Rcpp::export(rng = false)]]
Rcpp::RawVector engine_mpi_all_to_all(const Rcpp::List& segments, double bytes_from_each,
                                      bool drops) {
  return glue::guarded([&] {
    ell::Comm& comm = ell::world();
    ell::Shares shares(segments.size());
    for (int rank = 0; rank < segments.size(); ++rank) {
      for (SEXP bytes : Rcpp::List(segments[rank])) {
        shares[rank].push_back({reinterpret_cast<const char*>(RAW(bytes)), Rf_xlength(bytes)});
      }
    }
    const auto each = static_cast<ell::Index>(bytes_from_each);
    Rcpp::RawVector taken(each * (comm.size() - 1));
    const auto exchange =
        comm.start_all_to_all(shares, reinterpret_cast<char*>(taken.begin()), each);
    if (drops) ell::fail(ell::Fault::kMemory, "Dropped.");
    exchange->wait();
    return taken;
  });
}
