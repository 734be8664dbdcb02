// A model as a file.
//
// Version 1, little-endian:
//   header    "ellboostmodel", three zero bytes, the version and the contents' CRC-32 as 32-bit
//             words, and the contents' length in 64 bits
//   contents  the caller's bytes
#pragma once

#include <functional>
#include <string>

#include "base/span.h"
#include "memory/file.h"

namespace ell {

// Replaces the file at `path` in one step, or leaves it as it was. `poll` may throw.
void save_model(Span<const char> contents, const std::string& path,
                const std::function<void()>& poll);

bool is_model_file(const MappedFile& file);

// The checked contents, which lie in the mapping. `path` is for messages.
Span<const char> model_contents(const MappedFile& file, const std::string& path);

}  // namespace ell
