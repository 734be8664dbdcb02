#include "memory/free_memory.h"

#include <unistd.h>

#include <chrono>
#include <fstream>
#include <optional>

#include "memory/sharing.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace ell {
namespace {

// The number after `key` in a file of words, or its first word if there is no key.
std::optional<Index> read_number(const std::string& path, const std::string& key = {}) {
  std::ifstream file(path);
  for (std::string word; !key.empty() && word != key && file >> word;) {
  }
  Index number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

struct GroupFiles {
  const char* controller;  // as /proc/self/cgroup names it
  const char* mount;
  const char* limit;
  const char* usage;
  const char* cache_prefix;
};

constexpr GroupFiles kGroupVersions[] = {
    {"::", "/sys/fs/cgroup", "/memory.max", "/memory.current", ""},
    {":memory:", "/sys/fs/cgroup/memory", "/memory.limit_in_bytes", "/memory.usage_in_bytes",
     "total_"}};

std::optional<Index> free_in_group(const std::string& folder, const GroupFiles& files) {
  const std::optional<Index> limit = read_number(folder + files.limit);
  if (!limit) return std::nullopt;
  Index held = read_number(folder + files.usage).value_or(0);
  for (const char* cache : {"active_file", "inactive_file"}) {
    held -=
        read_number(folder + "/memory.stat", files.cache_prefix + std::string(cache)).value_or(0);
  }
  return *limit - greater<Index>(held, 0);
}

}  // namespace

Index free_host_bytes(const std::string& root) {
  const std::optional<Index> kibibytes = read_number(root + "/proc/meminfo", "MemAvailable:");
  Index bytes = kibibytes ? *kibibytes * 1024 : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    for (const GroupFiles& files : kGroupVersions) {
      if (line.find(files.controller) != line.find(':')) continue;
      // A container may see its own group as the root, so every folder up to that is tried.
      std::string group = line.substr(line.find('/')) + '/';
      while (!group.empty()) {
        group.erase(group.rfind('/'));
        bytes =
            lesser(bytes, free_in_group((root + files.mount).append(group), files).value_or(bytes));
      }
    }
  }
  return greater<Index>(bytes, 0);
}

void release_free_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

Index free_host_bytes() {
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point stale;
  thread_local Index bytes = 0;
  if (Clock::now() >= stale) {
    bytes = free_host_bytes("");
    stale = Clock::now() + std::chrono::milliseconds(50);
  }
  return bytes / sharers().host;
}

}  // namespace ell
