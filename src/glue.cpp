#include "glue.h"

#include <csignal>

#include "base/injection.h"
#include "comm/world.h"
#include "cpu/kernels.h"
#include "memory/gpu.h"

namespace ell::glue {
namespace {

constexpr const char* kFaults[] = {"input", "memory", "device", "storage", "model", "internal"};
constexpr const char* kInstructionSets[] = {"avx512", "avx2", "portable"};

SEXP handle_tag() { return Rf_install("ellboost_handle"); }

}  // namespace

void signal_error(Fault fault, const std::string& message) {
  const Rcpp::Function signal = Rcpp::Environment::namespace_env("ellboost")["ell_abort"];
  signal(kFaults[std::to_underlying(fault)], message);
  Rcpp::stop(message);
}

Fault fault_named(const std::string& kind) { return enumerator<Fault>(kFaults, kind); }

// Unlike Rcpp::checkUserInterrupt(), this lets R's time limits raise their own error.
void check_interrupt() {
  if (is_failure_due(Hazard::kInterrupt)) std::raise(SIGINT);
  Rcpp::unwindProtect([]() -> SEXP {
    R_CheckUserInterrupt();
    return R_NilValue;
  });
}

Limits make_limits(const Rcpp::List& storage) {
  const auto bytes = [&](const char* name) {
    return static_cast<Index>(
        lesser(Rcpp::as<double>(storage[name]), static_cast<double>(kUnlimited)));
  };
  return {bytes("host_bytes"), bytes("device_bytes"), path_of(storage["dir"])};
}

std::string path_of(SEXP path) {
  return R_ExpandFileName(Rf_translateChar(Rcpp::CharacterVector(path).at(0)));
}

Context make_context(const Rcpp::List& run, const Budget& budget) {
  const int device = run["device"];
  if (device != kNoDevice) gpu::select(device);
  const Rcpp::RObject progress = run["progress"];
  const bool is_shared = run.containsElementNamed("comm") && !Rf_isNull(run["comm"]);
  Comm& comm = is_shared ? world() : single_process();
  return {device,
          greater(Rcpp::as<int>(run["threads"]), 1),
          enumerator<InstructionSet>(kInstructionSets, run["instruction_set"]),
          budget,
          comm,
          [progress, &comm](Index done) {
            check_interrupt();
            comm.progress();
            if (!progress.isNULL()) Rcpp::as<Rcpp::Function>(progress)(static_cast<double>(done));
          }};
}

SEXP own(std::unique_ptr<Handle> handle) {
  return Rcpp::XPtr<Handle>(handle.release(), true, handle_tag());
}

Handle* handle_or_null(SEXP pointer) {
  if (TYPEOF(pointer) != EXTPTRSXP || R_ExternalPtrTag(pointer) != handle_tag()) return nullptr;
  return static_cast<Handle*>(R_ExternalPtrAddr(pointer));
}

}  // namespace ell::glue

namespace glue = ell::glue;

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_host() {
  std::vector<std::string> sets;
  for (const ell::InstructionSet set : ell::cpu::usable_instruction_sets()) {
    sets.emplace_back(glue::kInstructionSets[std::to_underlying(set)]);
  }
  return Rcpp::List::create(Rcpp::Named("instruction_sets") = sets,
                            Rcpp::Named("cores") = ell::usable_cores(),
                            Rcpp::Named("cuda_built") = ELLBOOST_CUDA != 0,
                            Rcpp::Named("cuda_archs") = ELLBOOST_CUDA_ARCHS);
}

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_gpus() {
  return glue::guarded([] {
    const ell::gpu::Survey survey = ell::gpu::survey();
    std::vector<std::string> names;
    std::vector<double> bytes;
    for (const ell::gpu::Card& card : survey.cards) {
      names.push_back(card.name);
      bytes.push_back(static_cast<double>(card.bytes));
    }
    return Rcpp::List::create(Rcpp::Named("problem") = survey.problem, Rcpp::Named("name") = names,
                              Rcpp::Named("bytes") = bytes);
  });
}

// Starts the GPU. None are free on one that cannot start.
// [[Rcpp::export(rng = false)]]
double engine_gpu_free_bytes(int device) {
  try {
    ell::gpu::select(device);
    return static_cast<double>(ell::gpu::free_bytes());
  } catch (const ell::Error&) {
    return 0;
  }
}

// [[Rcpp::export(rng = false)]]
bool engine_gpu_is_started() { return ell::gpu::is_started(); }

// [[Rcpp::export(rng = false)]]
bool engine_is_live(SEXP pointer) { return glue::handle_or_null(pointer) != nullptr; }

// [[Rcpp::export(rng = false)]]
void engine_free(SEXP pointer) {
  if (engine_is_live(pointer)) Rcpp::XPtr<glue::Handle>(pointer).release();
}
