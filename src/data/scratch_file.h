// A file without a name, which grows as it is written and is gone however the process ends.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "memory/file.h"

namespace ell {

class ScratchFile {
 public:
  // For handing text to a parser that takes only a path. It lies in memory where the system allows.
  ScratchFile();
  // For the copy of a source.
  explicit ScratchFile(const std::string& folder);

  // Opens the file within this process.
  std::string path() const;
  Index size() const { return size_; }

  // New contents overwrite the old, whose pages are used again, and `finish` cuts off the rest.
  void restart() { size_ = 0; }
  void append(std::string_view bytes);
  void finish();

  std::shared_ptr<void> map(Index first, Index bytes) const;

 private:
  [[noreturn]] void refuse(const char* problem) const;

  std::string purpose_;
  const char* advice_;
  Descriptor file_;
  Index size_ = 0;
};

// The bytes that can still be written under `folder`: none if its files would take up memory.
double disk_room(const std::string& folder);

}  // namespace ell
