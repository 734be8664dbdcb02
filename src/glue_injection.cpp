// What the tests need to make the engine fail, and to see that it then holds nothing.
#include "base/injection.h"
#include "glue.h"
#include "memory/budget.h"
#include "memory/gpu.h"

namespace glue = ell::glue;
using ell::Index;

namespace {

constexpr const char* kHazards[] = {"host", "pinned", "device", "file", "interrupt"};

struct BallastHandle : glue::Handle {
  std::shared_ptr<void> memory;
};

}  // namespace

// Makes that `step` of a `hazard` fail, or none if it is 0. Says whether one was still to come.
// [[Rcpp::export(rng = false)]]
bool engine_inject(const std::string& hazard, double step) {
  return glue::guarded([&] {
    const auto kind = glue::enumerator<ell::Hazard>(kHazards, hazard);
    const bool was_pending = ell::is_failure_pending(kind);
    ell::inject_failure(kind, static_cast<Index>(step));
    return was_pending;
  });
}

// [[Rcpp::export(rng = false)]]
double engine_held_bytes() { return static_cast<double>(ell::held_by_all_budgets()); }

// Takes all of a card but `spare_bytes`, outside any budget, until the result is freed.
// [[Rcpp::export(rng = false)]]
SEXP engine_gpu_fill(int device, double spare_bytes) {
  return glue::guarded([&] {
    ell::gpu::select(device);
    auto ballast = std::make_unique<BallastHandle>();
    ballast->memory = ell::allocate(ell::Place::kDevice,
                                    ell::gpu::free_bytes() - static_cast<Index>(spare_bytes));
    return glue::own(std::move(ballast));
  });
}
