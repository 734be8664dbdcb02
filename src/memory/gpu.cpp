#include "memory/gpu.h"

#include "base/error.h"
#include "base/injection.h"

#if ELLBOOST_CUDA

#include <cuda_runtime_api.h>
#include <unistd.h>

namespace ell::gpu {
namespace {

// CUDA does not survive a fork, and what a child frees is the parent's.
bool inherited() {
  static const pid_t first_user = getpid();
  return first_user != getpid();
}

bool started = false;

constexpr const char* kInherited =
    "CUDA was started before this process was forked, and cannot be inherited";

Survey ask_driver() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    return {"there is no NVIDIA driver, or it is older than this build's CUDA toolkit", {}};
  }
  if (status != cudaSuccess) return {cudaGetErrorString(status), {}};
  Survey found;
  for (int device = 0; device < count; ++device) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, device), "describing the GPU");
    found.cards.push_back({properties.name, static_cast<Index>(properties.totalGlobalMem)});
  }
  return found;
}

}  // namespace

// The cards do not change, and describing one takes a millisecond.
Survey survey() {
  if (inherited()) return {kInherited, {}};
  static const Survey found = ask_driver();
  return found;
}

void check(int status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report this failure again
  fail(status == cudaErrorMemoryAllocation ? Fault::kMemory : Fault::kDevice, "CUDA failed while ",
       action, ": ", cudaGetErrorString(static_cast<cudaError_t>(status)), ".");
}

void select(int device) {
  if (inherited()) fail(Fault::kDevice, kInherited, ".");
  check(cudaSetDevice(device), "starting the GPU");
  started = true;
}

bool is_started() { return started; }

std::string identify(int device) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device), "describing the GPU");
  std::string id;
  for (const char byte : properties.uuid.bytes) id += text_of(int{byte}) + ".";
  return id;
}

Index free_bytes() {
  size_t available = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&available, &total), "measuring free memory");
  return static_cast<Index>(available);
}

Reach reach() {
  const auto has = [](cudaDeviceAttr attribute) {
    int device = 0;
    int value = 0;
    check(cudaGetDevice(&device), "describing the GPU");
    check(cudaDeviceGetAttribute(&value, attribute, device), "describing the GPU");
    return value != 0;
  };
  return {has(cudaDevAttrCanUseHostPointerForRegisteredMem), has(cudaDevAttrPageableMemoryAccess)};
}

void* allocate(Index bytes, bool managed) {
  // Managed memory beyond the card's own would be granted, and then thrash.
  if (managed && bytes > free_bytes()) {
    fail(Fault::kMemory, "The GPU has no room for ", bytes, " more bytes of managed memory.");
  }
  // More than any card has, so that the refusal is the driver's own.
  if (is_failure_due(Hazard::kDevice)) {
    bytes = Index{1} << 50;
    managed = false;
  }
  void* data = nullptr;
  check(managed ? cudaMallocManaged(&data, bytes) : cudaMalloc(&data, bytes),
        "allocating GPU memory");
  return data;
}

void release(void* data) noexcept {
  if (!inherited()) cudaFree(data);
}

void pin(void* data, Index bytes) {
  check(is_failure_due(Hazard::kPinned)
            ? cudaErrorMemoryAllocation
            : cudaHostRegister(data, bytes, cudaHostRegisterPortable | cudaHostRegisterMapped),
        "pinning host memory");
}

void unpin(void* data) noexcept {
  if (!inherited()) cudaHostUnregister(data);
}

void drain() noexcept {
  if (!inherited()) cudaDeviceSynchronize();
}

Stream::Stream() {
  check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream");
}

Stream::~Stream() {
  if (inherited()) return;
  cudaStreamSynchronize(stream_);
  cudaStreamDestroy(stream_);
  if (mark_ != nullptr) cudaEventDestroy(mark_);
}

void Stream::copy(void* to, const void* from, Index bytes) const {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copying");
}

void Stream::copy_runs(void* to, Index to_stride, const void* from, Index from_stride,
                       Index run_bytes, Index runs) const {
  check(cudaMemcpy2DAsync(to, to_stride, from, from_stride, run_bytes, runs, cudaMemcpyDefault,
                          stream_),
        "copying");
}

void Stream::zero(void* data, Index bytes) const {
  check(cudaMemsetAsync(data, 0, bytes, stream_), "clearing memory");
}

void Stream::follow(const Stream& other) const {
  if (mark_ == nullptr) check(cudaEventCreateWithFlags(&mark_, cudaEventDisableTiming), "ordering");
  check(cudaEventRecord(mark_, other.stream_), "ordering");
  check(cudaStreamWaitEvent(stream_, mark_, 0), "ordering");
}

void Stream::wait() const { check(cudaStreamSynchronize(stream_), "running"); }

}  // namespace ell::gpu

#else

namespace ell::gpu {
namespace {

constexpr const char* kNotBuilt = "ellboost was built without CUDA";

[[noreturn]] void refuse() { fail(Fault::kDevice, kNotBuilt, "."); }

}  // namespace

Survey survey() { return {kNotBuilt, {}}; }
void check(int, const char*) { refuse(); }
void select(int) { refuse(); }
bool is_started() { return false; }

std::string identify(int) { refuse(); }
Index free_bytes() { refuse(); }
Reach reach() { refuse(); }
void* allocate(Index, bool) { refuse(); }
void release(void*) noexcept {}
void pin(void*, Index) { refuse(); }
void unpin(void*) noexcept {}
void drain() noexcept {}
Stream::Stream() { refuse(); }
Stream::~Stream() = default;
void Stream::copy(void*, const void*, Index) const { refuse(); }
void Stream::copy_runs(void*, Index, const void*, Index, Index, Index) const { refuse(); }
void Stream::zero(void*, Index) const { refuse(); }
void Stream::follow(const Stream&) const { refuse(); }
void Stream::wait() const { refuse(); }

}  // namespace ell::gpu

#endif
