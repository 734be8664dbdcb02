// What the bindings share: errors, interrupts, handles and views of R's vectors.
#pragma once

#include <Rcpp/Light>

#include <memory>
#include <new>
#include <stdexcept>
#include <string>

#include "base/error.h"
#include "data/column.h"
#include "memory/context.h"

namespace ell::glue {

[[noreturn]] void signal_error(Fault fault, const std::string& message);

// The fault of an R condition's kind, such as "input".
Fault fault_named(const std::string& kind);

// Runs `work`, and turns the engine's exceptions into R conditions once its stack has unwound.
template <class Work>
auto guarded(Work work) {
  try {
    return work();
  } catch (const Error& error) {
    signal_error(error.fault(), error.what());
  } catch (const std::bad_alloc&) {
    signal_error(Fault::kMemory, "There is not enough host memory.");
  } catch (const std::length_error&) {
    signal_error(Fault::kMemory, "This needs a longer array than host memory can hold.");
  }
}

// Lets R handle an interrupt, which then unwinds the stack as an exception.
void check_interrupt();

// From the list of device, threads, instruction set, progress callback and, for rows that are
// shared among ranks, `comm`. Selects the device.
Context make_context(const Rcpp::List& run, const Budget& budget = Budget());

// From the list that ell_storage() makes.
Limits make_limits(const Rcpp::List& storage);

// In the system's encoding, with any tilde expanded.
std::string path_of(SEXP path);

// Views of the features in a list that describes them; the R vectors must outlive the views.
Batch make_batch(const Rcpp::List& columns, SEXP weights = R_NilValue, SEXP offset = R_NilValue);

// An engine object that R holds between calls.
struct Handle {
  virtual ~Handle() = default;

  Budget budget;
};

SEXP own(std::unique_ptr<Handle> handle);
Handle* handle_or_null(SEXP pointer);

template <class Kind>
Kind& handle_of(SEXP pointer) {
  auto* handle = dynamic_cast<Kind*>(handle_or_null(pointer));
  if (handle == nullptr) fail(Fault::kInput, "The binned data is no longer in memory.");
  return *handle;
}

// The position of `name` in `names`, as an enumerator.
template <class Enum, size_t kCount>
Enum enumerator(const char* const (&names)[kCount], const std::string& name) {
  const auto* found = std::find(names, names + kCount, name);
  if (found == names + kCount) fail(Fault::kInput, "\"", name, "\" is not a known choice.");
  return static_cast<Enum>(found - names);
}

}  // namespace ell::glue
