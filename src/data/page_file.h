// Binned data as a file that is reopened by mapping it.
//
// Version 2, little-endian:
//   header     "ellboostbinned", two zero bytes, then the other fields of FileHeader
//   contents   each page's rows and three checksums, as 32-bit words; then the caller's description
//   appendix   32-bit words: the number of outcomes, and the bytes of an entry or 0 if dense; then
//                if dense   the bits of each band
//                if sparse  each feature's omitted symbol, then each page's entries with padding,
//                           entries without, and listed features
//   pages      each starts at a multiple of 4096 bytes, and is its three parts with no spare rows
// Checksums are CRC-32. The header's covers the rest of the header, the contents and the appendix.
//
// Version 1 has no appendix: it has one outcome, and a byte for each feature.
#pragma once

#include <string>
#include <vector>

#include "data/binned_data.h"

namespace ell {

// Replaces the file at `path` in one step, or leaves it as it was.
void save_pages(const BinnedData& data, Span<const char> description, const std::string& path,
                Context& context);

class PageFile {
 public:
  // Checks all but the pages.
  explicit PageFile(const std::string& path);

  Span<const char> description() const { return description_; }

  // Checks every page against its checksums and `data`'s features, and adds it and the format
  // to `data`.
  void load(BinnedData& data, Context& context) const;

 private:
  [[noreturn]] void refuse(const std::string& reason) const;
  std::vector<std::uint32_t> read_words(Index count);
  void read_appendix(PageShape& shape, Index pages);

  std::string path_;
  Index bytes_ = 0;
  Index end_ = 0;  // of what has been read
  Index features_ = 0;
  RowFormat format_;
  std::vector<std::uint32_t> page_counts_;  // three for each sparse page
  std::vector<Page> pages_;
  std::vector<ByPart<std::uint32_t>> checksums_;
  std::shared_ptr<void> mapping_;
  Span<const char> description_;
};

}  // namespace ell
