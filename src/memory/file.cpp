#include "memory/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <list>
#include <mutex>

#include "base/error.h"
#include "base/injection.h"

namespace ell {
namespace {

[[noreturn]] void fail_to(const char* action, const std::string& path, int problem = errno) {
  fail(Fault::kStorage, "Could not ", action, " \"", path, "\": ", std::strerror(problem), ".");
}

Index page_bytes() {
  static const Index bytes = sysconf(_SC_PAGESIZE);
  return bytes;
}

// Returns an errno. Blocks are claimed now, because a full disk would later be a signal.
int claim_blocks(int file, Index bytes) {
  if (exceeds_size_limit(bytes)) return EFBIG;
  if (is_failure_due(Hazard::kFile)) return errno;
#ifdef __APPLE__
  fstore_t blocks{F_ALLOCATEALL, F_PEOFPOSMODE, 0, bytes, 0};
  return fcntl(file, F_PREALLOCATE, &blocks) == 0 && ftruncate(file, bytes) == 0 ? 0 : errno;
#else
  return posix_fallocate(file, 0, bytes);
#endif
}

// Null if it fails.
std::shared_ptr<void> map(int file, Index first, Index bytes, int protection,
                          int sharing = MAP_SHARED) {
  if (is_failure_due(Hazard::kFile)) return nullptr;
  const Index lead = first % page_bytes();
  void* start = mmap(nullptr, lead + bytes, protection, sharing, file, first - lead);
  if (start == MAP_FAILED) return nullptr;
  return {static_cast<char*>(start) + lead, [=](void*) { munmap(start, lead + bytes); }};
}

std::shared_ptr<void> map_for_writing(int file, Index bytes, const char* action,
                                      const std::string& path) {
  if (file < 0) fail_to(action, path);
  if (const int problem = claim_blocks(file, bytes)) fail_to(action, path, problem);
  std::shared_ptr<void> mapping = map(file, 0, bytes, PROT_READ | PROT_WRITE);
  if (!mapping) fail_to(action, path);
  return mapping;
}

// Fails where the system or the file system has no files without names.
int open_nameless([[maybe_unused]] const std::string& folder, [[maybe_unused]] mode_t mode) {
  if (is_failure_due(Hazard::kFile)) return -1;
#ifdef O_TMPFILE
  return open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
#else
  return -1;
#endif
}

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1) + '.'; }

// Gives the first name beside `path` that `create` can take, or none with the reason in errno. A
// killed process may have left its draft behind, and in a container the next has the same number.
template <class Create>
std::string take_draft_name(const std::string& path, Create create) {
  const std::string stem = folder_of(path) + "/.ellboost-" + std::to_string(getpid()) + '-';
  for (Index attempt = 0;; ++attempt) {
    std::string name = stem + std::to_string(attempt);
    if (create(name.c_str())) return name;
    if (errno != EEXIST) return {};
  }
}

int open_draft(const std::string& path, std::string& draft) {
  struct stat old{};
  if (lstat(path.c_str(), &old) == 0) {
    if (!S_ISREG(old.st_mode)) fail(Fault::kStorage, "\"", path, "\" is not a regular file.");
    if (access(path.c_str(), W_OK) != 0) fail_to("write", path);
  }
  int file = open_nameless(folder_of(path), 0666);
  if (file >= 0) return file;
  draft = take_draft_name(path, [&](const char* name) {
    file = open(name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
    return file >= 0;
  });
  return file;
}

char* page_of(const char* address) {
  return const_cast<char*>(address) - reinterpret_cast<std::uintptr_t>(address) % page_bytes();
}

bool is_said_to_be_cached(const char* address) {
#ifdef __APPLE__
  char state = 0;
#else
  unsigned char state = 0;
#endif
  return mincore(page_of(address), 1, &state) == 0 && (state & 1) != 0;
}

// Linux's mincore() calls every page cached if the user neither owns the file nor may write it.
// It then says so even of a page far beyond the end.
bool hides_cache(int file, Index bytes) {
  const std::shared_ptr<void> beyond = map(file, bytes + (Index{1} << 30), 1, PROT_READ);
  return beyond && is_said_to_be_cached(static_cast<const char*>(beyond.get()));
}

// The mappings of such files, which stay open so that a read that may not wait can ask instead.
class HiddenCaches {
 public:
  // Gives the same mapping, which is listed here for as long as it lives.
  static std::shared_ptr<void> add(const MappedFile& mapped, int file) {
    const auto copy = std::make_shared<Descriptor>(fcntl(file, F_DUPFD_CLOEXEC, 0));
    const auto* start = static_cast<const char*>(mapped.mapping.get());
    std::unique_lock lock(mutex_);
    const auto entry = entries_.insert(entries_.end(), {start, mapped.bytes, *copy});
    lock.unlock();
    return {mapped.mapping.get(), [entry, copy, mapping = mapped.mapping](void*) {
              const std::lock_guard erasing(mutex_);
              entries_.erase(entry);
            }};
  }

  // Where the system has no such read, pages count as absent: a needless request costs little.
  static bool is_absent(const char* address) {
    std::unique_lock lock(mutex_);
    for (const Entry& entry : entries_) {
      if (address < entry.start || address >= entry.start + entry.bytes) continue;
      lock.unlock();
#ifdef RWF_NOWAIT
      char byte = 0;
      const iovec into{&byte, 1};
      return preadv2(entry.file, &into, 1, address - entry.start, RWF_NOWAIT) != 1;
#else
      return true;
#endif
    }
    return false;
  }

 private:
  struct Entry {
    const char* start;
    Index bytes;
    int file;
  };

  static inline std::mutex mutex_;
  static inline std::list<Entry> entries_;
};

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

bool exceeds_size_limit(Index bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && static_cast<rlim_t>(bytes) > limit.rlim_cur;
}

int open_scratch(const std::string& folder) {
  int file = open_nameless(folder, 0600);
  if (file >= 0) return file;
  std::string path = folder + "/ellboost-XXXXXX";
  file = mkstemp(path.data());
  if (file >= 0) unlink(path.c_str());
  return file;
}

std::shared_ptr<void> map_copy(int file, Index first, Index bytes) {
  return map(file, first, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE);
}

std::shared_ptr<void> map_scratch(const std::string& folder, Index bytes) {
  return map_for_writing(Descriptor(open_scratch(folder)), bytes, "write a page in", folder);
}

NewFile::NewFile(const std::string& path, Index bytes)
    : path_(path), bytes_(bytes), file_(open_draft(path, draft_)) {
  try {
    mapping_ = map_for_writing(file_, bytes, "write", path);
  } catch (...) {
    if (!draft_.empty()) unlink(draft_.c_str());
    throw;
  }
  // A file that is replaced stays as private as it was.
  struct stat old{};
  if (stat(path.c_str(), &old) == 0) fchmod(file_, old.st_mode & 0777);
}

NewFile::~NewFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

void NewFile::publish(const std::function<void()>& poll) {
  constexpr Index kStep = Index{64} << 20;
  for (Index done = 0; done < bytes_; done += kStep) {
    if (is_failure_due(Hazard::kFile) || msync(static_cast<char*>(mapping_.get()) + done,
                                               lesser(kStep, bytes_ - done), MS_SYNC) != 0) {
      fail_to("write", path_);
    }
    poll();
  }
  if (draft_.empty()) {
    const std::string self = "/proc/self/fd/" + std::to_string(file_);
    draft_ = take_draft_name(path_, [&](const char* name) {
      return !is_failure_due(Hazard::kFile) &&
             linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
    if (draft_.empty()) fail_to("write", path_);
  }
  if (is_failure_due(Hazard::kFile) || std::rename(draft_.c_str(), path_.c_str()) != 0) {
    fail_to("write", path_);
  }
  draft_.clear();
}

MappedFile map_for_reading(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file < 0 || fstat(file, &status) != 0) fail_to("read", path);
  if (S_ISDIR(status.st_mode)) fail_to("read", path, EISDIR);
  if (status.st_size == 0) return {nullptr, 0};
  MappedFile mapped{map(file, 0, status.st_size, PROT_READ), status.st_size};
  if (!mapped.mapping) fail_to("read", path);
  if (hides_cache(file, mapped.bytes)) mapped.mapping = HiddenCaches::add(mapped, file);
  return mapped;
}

void prefetch_mapped(const void* start, Index bytes) {
  constexpr Index kRequestBytes = Index{128} << 10;  // the least that the system may cut one to
  const auto* first = static_cast<const char*>(start);
  const auto cached = [&](Index offset) {
    return is_said_to_be_cached(first + offset) && !HiddenCaches::is_absent(first + offset);
  };
  if (cached(bytes / 3) && cached(bytes - 1)) return;
  for (Index done = 0; done < bytes; done += kRequestBytes) {
    madvise(page_of(first + done), lesser(kRequestBytes, bytes - done), MADV_WILLNEED);
  }
}

}  // namespace ell
