// Mapped files. A new one has no name, so it cannot outlive the process unless it is published.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/portable.h"

namespace ell {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  operator int() const { return number_; }

 private:
  int number_;
};

// Whether a file may not grow to this size. A write that tries ends the process with a signal.
bool exceeds_size_limit(Index bytes);

// The descriptor of a new file without a name, or -1 with the reason in errno.
int open_scratch(const std::string& folder);

// Some bytes of a file, which writes through the mapping do not change. Null if it fails.
std::shared_ptr<void> map_copy(int file, Index first, Index bytes);

// Zeros on a disk, which has set their blocks aside.
std::shared_ptr<void> map_scratch(const std::string& folder, Index bytes);

// A file of zeros that is filled through its mapping, and then takes the place of `path`.
class NewFile {
 public:
  NewFile(const std::string& path, Index bytes);
  ~NewFile();
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;

  const std::shared_ptr<void>& mapping() const { return mapping_; }

  // `poll` is called while the bytes go to the disk, and may throw.
  void publish(const std::function<void()>& poll);

 private:
  std::string path_;
  std::string draft_;  // its name, while it has one that is not `path_`
  Index bytes_;
  Descriptor file_;
  std::shared_ptr<void> mapping_;
};

struct MappedFile {
  std::shared_ptr<void> mapping;
  Index bytes;
};

MappedFile map_for_reading(const std::string& path);

// Asks the system to start reading mapped bytes that are not in the file cache.
void prefetch_mapped(const void* start, Index bytes);

}  // namespace ell
