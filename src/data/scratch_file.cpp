#include "data/scratch_file.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/error.h"
#include "base/injection.h"

#ifdef __linux__
#include <linux/magic.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#endif

namespace ell {
namespace {

int open_in_memory() {
#ifdef SYS_memfd_create
  constexpr unsigned kCloseOnExec = 1;
  return static_cast<int>(syscall(SYS_memfd_create, "csv-batch", kCloseOnExec));
#else
  return open_scratch(P_tmpdir);
#endif
}

}  // namespace

ScratchFile::ScratchFile()
    : purpose_("hold a batch of text"),
      advice_("Try a lower `batch_rows`."),
      file_(open_in_memory()) {
  if (file_ < 0) refuse(std::strerror(errno));
}

ScratchFile::ScratchFile(const std::string& folder)
    : purpose_("keep a copy of the source in \"" + folder + '"'),
      advice_("Give `ell_batches()` a `reset` function, or `ell_storage()` a `dir` with room."),
      file_(open_scratch(folder)) {
  if (file_ < 0) refuse(std::strerror(errno));
}

std::string ScratchFile::path() const { return "/dev/fd/" + std::to_string(file_); }

void ScratchFile::append(std::string_view bytes) {
  if (exceeds_size_limit(size_ + std::ssize(bytes))) {
    refuse("it would exceed this process's file size limit");
  }
  while (!bytes.empty()) {
    const ssize_t written =
        is_failure_due(Hazard::kFile) ? -1 : pwrite(file_, bytes.data(), bytes.size(), size_);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) refuse(std::strerror(errno));
    bytes.remove_prefix(written);
    size_ += written;
  }
}

void ScratchFile::finish() {
  if (is_failure_due(Hazard::kFile) || ftruncate(file_, size_) != 0) refuse(std::strerror(errno));
}

std::shared_ptr<void> ScratchFile::map(Index first, Index bytes) const {
  std::shared_ptr<void> mapping = map_copy(file_, first, bytes);
  if (!mapping) refuse(std::strerror(errno));
  return mapping;
}

void ScratchFile::refuse(const char* problem) const {
  fail(Fault::kStorage, "Cannot ", purpose_, ": ", problem, ". ", advice_);
}

double disk_room(const std::string& folder) {
#ifdef __linux__
  struct statfs kind = {};
  if (statfs(folder.c_str(), &kind) == 0 && kind.f_type == TMPFS_MAGIC) return 0;
#endif
  struct statvfs disk = {};
  if (statvfs(folder.c_str(), &disk) != 0) return 0;
  return static_cast<double>(disk.f_bavail) * static_cast<double>(disk.f_frsize);
}

}  // namespace ell
