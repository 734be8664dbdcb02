#include "memory/resource.h"

#include <sys/mman.h>

#include <cstdlib>

#include "base/error.h"
#include "base/injection.h"
#include "memory/file.h"
#include "memory/gpu.h"

namespace ell {
namespace {

constexpr Index kCacheLine = 64;
constexpr Index kHugePage = Index{2} << 20;

[[noreturn]] void fail_to_allocate(Index bytes) {
  fail(Fault::kMemory, "Could not allocate ", bytes, " bytes of host memory.");
}

// Huge pages spare scattered reads their TLB misses, and pin ten times faster.
std::shared_ptr<void> allocate_pages(Index bytes) {
  const Index padded = bytes + kHugePage;
  void* start = mmap(nullptr, padded, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail_to_allocate(bytes);
  std::shared_ptr<void> mapping(start, [padded](void* pages) { munmap(pages, padded); });
  size_t space = padded;
  void* aligned = std::align(kHugePage, bytes, start, space);
  prefer_huge_pages(aligned, bytes);
  return {mapping, aligned};
}

std::shared_ptr<void> allocate_heap(Index bytes) {
  if (is_failure_due(Hazard::kHost)) fail_to_allocate(bytes);
  if (bytes >= kHugePage) return allocate_pages(bytes);
  void* data = std::aligned_alloc(kCacheLine, bytes);
  if (data == nullptr) fail_to_allocate(bytes);
  return {data, std::free};
}

std::shared_ptr<void> allocate_pinned(Index bytes) {
  std::shared_ptr<void> pages = allocate_pages(bytes);
  gpu::pin(pages.get(), bytes);
  return {pages.get(), [pages](void* data) { gpu::unpin(data); }};
}

}  // namespace

void prefer_huge_pages(void* data, Index bytes) {
  auto space = static_cast<size_t>(bytes);
  if (std::align(kHugePage, kHugePage, data, space) == nullptr) return;
#ifdef MADV_HUGEPAGE
  madvise(data, space, MADV_HUGEPAGE);
#endif
}

void populate(void* data, Index bytes) {
  constexpr size_t kPage = 4096;
  auto space = static_cast<size_t>(bytes);
  if (std::align(kPage, 16 * kPage, data, space) == nullptr) return;
#ifdef MADV_POPULATE_WRITE
  madvise(data, space / kPage * kPage, MADV_POPULATE_WRITE);
#endif
}

std::shared_ptr<void> allocate(Place place, Index bytes, const std::string& folder) {
  bytes = round_up(greater<Index>(bytes, 1), kCacheLine);
  if (on_card(place)) return {gpu::allocate(bytes, place == Place::kManaged), gpu::release};
  if (place == Place::kPinned) return allocate_pinned(bytes);
  if (place == Place::kMapped) return map_scratch(folder, bytes);
  return allocate_heap(bytes);
}

}  // namespace ell
