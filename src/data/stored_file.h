// What the package's kinds of file share: how they begin, their checksum, and how one is refused.
#pragma once

#include <zlib.h>

#include <cstdint>
#include <cstring>
#include <string>

#include "base/error.h"
#include "memory/file.h"

namespace ell {

using FileMagic = char[16];

inline std::uint32_t checksum(const void* start, Index bytes) {
  return crc32_z(0, static_cast<const Bytef*>(start), bytes);
}

[[noreturn]] inline void refuse_file(const std::string& path, const std::string& reason) {
  fail(Fault::kStorage, "The file \"", path, "\" ", reason, ".");
}

inline bool starts_with(const MappedFile& file, const FileMagic& magic) {
  return file.bytes >= static_cast<Index>(sizeof magic) &&
         std::memcmp(file.mapping.get(), magic, sizeof magic) == 0;
}

// A header begins with its `magic` and has a `version`, counted from one.
template <class Header>
const Header& checked_header(const MappedFile& file, const std::string& path,
                             const FileMagic& magic, std::uint32_t newest) {
  if (!starts_with(file, magic)) refuse_file(path, "was not written by `ell_save()`");
  if (file.bytes < static_cast<Index>(sizeof(Header))) refuse_file(path, "is cut short");
  const Header& header = *static_cast<const Header*>(file.mapping.get());
  if (header.version < 1 || header.version > newest) {
    refuse_file(path, "has format version " + std::to_string(header.version) +
                          ", but this ellboost reads versions up to " + std::to_string(newest));
  }
  return header;
}

}  // namespace ell
