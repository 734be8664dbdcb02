#include "data/model_file.h"

#include <algorithm>

#include "data/stored_file.h"

namespace ell {
namespace {

constexpr FileMagic kMagic = "ellboostmodel";
constexpr std::uint32_t kVersion = 1;

struct ModelHeader {
  FileMagic magic;
  std::uint32_t version;
  std::uint32_t checksum;
  Index bytes;
};

constexpr Index kHeaderBytes = 32;
static_assert(sizeof(ModelHeader) == kHeaderBytes);

}  // namespace

void save_model(Span<const char> contents, const std::string& path,
                const std::function<void()>& poll) {
  ModelHeader header{{}, kVersion, checksum(contents.data(), contents.size()), contents.size()};
  std::copy_n(kMagic, sizeof kMagic, header.magic);
  NewFile file(path, kHeaderBytes + contents.size());
  char* start = static_cast<char*>(file.mapping().get());
  std::memcpy(start, &header, sizeof header);
  std::ranges::copy(contents, start + kHeaderBytes);
  file.publish(poll);
}

bool is_model_file(const MappedFile& file) { return starts_with(file, kMagic); }

Span<const char> model_contents(const MappedFile& file, const std::string& path) {
  const auto& header = checked_header<ModelHeader>(file, path, kMagic, kVersion);
  const Span contents(static_cast<const char*>(file.mapping.get()) + kHeaderBytes,
                      file.bytes - kHeaderBytes);
  if (contents.size() < header.bytes) refuse_file(path, "is cut short");
  if (contents.size() > header.bytes) refuse_file(path, "has bytes after its end");
  if (checksum(contents.data(), contents.size()) != header.checksum) {
    refuse_file(path, "is damaged");
  }
  return contents;
}

}  // namespace ell
