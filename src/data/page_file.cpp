#include "data/page_file.h"

#include <zlib.h>

#include <algorithm>
#include <cstddef>

#include "base/error.h"
#include "memory/file.h"

namespace ell {
namespace {

constexpr char kMagic[16] = "ellboostbinned";
constexpr std::uint32_t kVersion = 1;
constexpr Index kPageAlignment = 4096;
constexpr Index kBytesATask = Index{4} << 20;

struct FileHeader {
  char magic[16];
  std::uint32_t version;
  std::uint32_t checksum;
  std::uint32_t features;
  std::uint16_t weighted;
  std::uint16_t has_offset;
  std::uint32_t pages;
  std::uint32_t description_bytes;
};

struct PageEntry {
  std::uint32_t rows;
  ByPart<std::uint32_t> checksums;
};

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(FileHeader) == 40 &&
              sizeof(PageEntry) == 16);

Index contents_end(const FileHeader& header) {
  return static_cast<Index>(sizeof header + header.pages * sizeof(PageEntry)) +
         header.description_bytes;
}

std::uint32_t checksum(const void* start, Index bytes) {
  return crc32_z(0, static_cast<const Bytef*>(start), bytes);
}

std::uint32_t checksum_of_contents(const char* file, const FileHeader& header) {
  constexpr Index kFirst = offsetof(FileHeader, features);
  return checksum(file + kFirst, contents_end(header) - kFirst);
}

ByPart<std::uint32_t> checksums_of(const Page& page, Team& team) {
  ByPart<std::uint32_t> sums{};
  for (const PagePart part : kPageParts) {
    const Index bytes = page.shape.bytes(part);
    const auto length = [=](Index task) { return lesser(kBytesATask, bytes - task * kBytesATask); };
    std::vector<std::uint32_t> pieces(divide_up(bytes, kBytesATask));
    const auto tasks = static_cast<Index>(pieces.size());
    team.run(tasks, bytes, [&](Index task, int) {
      pieces[task] = checksum(static_cast<const char*>(page.parts[part].get()) + task * kBytesATask,
                              length(task));
    });
    for (Index task = 0; task < tasks; ++task)
      sums[part] = crc32_combine(sums[part], pieces[task], length(task));
  }
  return sums;
}

// The next page of a file, which is mapped at `file` and has been laid out up to `end`.
Page next_page(const std::shared_ptr<void>& file, Index& end, const PageShape& shape) {
  Page page{shape, {Place::kMapped, Place::kMapped, Place::kMapped}, {}, shape.capacity};
  end = round_up(end, kPageAlignment);
  for (const PagePart part : kPageParts) {
    page.parts[part] = {file, static_cast<char*>(file.get()) + end};
    end += shape.bytes(part);
  }
  return page;
}

// Only the rows are copied, so that the padding stays zero and no stale memory reaches the file.
void copy_rows(const PageView& from, const PageView& to, Index features, Context& context) {
  const Index step = divide_up(kBytesATask, from.row_stride);
  context.team().run(divide_up(from.rows, step), from.rows * from.row_stride, [&](Index task, int) {
    const Index first = task * step;
    const Index rows = lesser(step, from.rows - first);
    std::copy_n(from.by_row + first * from.row_stride, rows * from.row_stride,
                to.by_row + first * to.row_stride);
    for (Index j = 0; j < features; ++j) {
      std::copy_n(from.by_column + j * from.column_stride + first, rows,
                  to.by_column + j * to.column_stride + first);
    }
    for (const auto labels : {&PageView::outcome, &PageView::weights, &PageView::offset}) {
      if (from.*labels != nullptr) std::copy_n(from.*labels + first, rows, to.*labels + first);
    }
  });
}

}  // namespace

void save_pages(const BinnedData& data, Span<const char> description, const std::string& path,
                Context& context) {
  const PageShape& shape = data.pages.front().shape;
  if (description.size() > std::numeric_limits<std::uint32_t>::max()) {
    fail(Fault::kStorage, "The data's names and levels take more than 4 GB.");
  }
  FileHeader header{{},
                    kVersion,
                    0,
                    static_cast<std::uint32_t>(shape.columns),
                    shape.weighted,
                    shape.has_offset,
                    static_cast<std::uint32_t>(data.pages.size()),
                    static_cast<std::uint32_t>(description.size())};
  std::copy_n(kMagic, sizeof kMagic, header.magic);
  Index end = contents_end(header);
  Index bytes = end;
  for (const Page& page : data.pages)
    bytes = round_up(bytes, kPageAlignment) + shape.with_capacity(page.rows).bytes();

  NewFile file(path, bytes);
  char* start = static_cast<char*>(file.mapping().get());
  auto* entry = reinterpret_cast<PageEntry*>(start + sizeof header);
  for (const Page& page : data.pages) {
    const Page saved = next_page(file.mapping(), end, shape.with_capacity(page.rows));
    copy_rows(on_host(page, context.budget()).view(), saved.view(), shape.columns, context);
    *entry++ = {static_cast<std::uint32_t>(page.rows), checksums_of(saved, context.team())};
    context.advance(page.rows);
  }
  std::copy(description.begin(), description.end(), reinterpret_cast<char*>(entry));
  std::memcpy(start, &header, sizeof header);
  reinterpret_cast<FileHeader*>(start)->checksum = checksum_of_contents(start, header);
  file.publish([&] { context.poll(); });
}

PageFile::PageFile(const std::string& path) : path_(path) {
  const MappedFile file = map_for_reading(path);
  mapping_ = file.mapping;
  const char* start = static_cast<const char*>(mapping_.get());
  if (file.bytes < static_cast<Index>(sizeof(FileHeader)) ||
      std::memcmp(start, kMagic, sizeof kMagic) != 0) {
    refuse("was not written by `ell_save()`");
  }
  const FileHeader& header = *reinterpret_cast<const FileHeader*>(start);
  if (header.version != kVersion) {
    refuse("has format version " + std::to_string(header.version) +
           ", but this ellboost reads version " + std::to_string(kVersion));
  }
  Index end = contents_end(header);
  if (end > file.bytes) refuse("is cut short or damaged");
  if (header.checksum != checksum_of_contents(start, header) || header.pages == 0)
    refuse("is damaged");
  const auto* entries = reinterpret_cast<const PageEntry*>(start + sizeof header);
  description_ = {reinterpret_cast<const char*>(entries + header.pages), header.description_bytes};
  for (const PageEntry& entry : Span(entries, header.pages)) {
    if (entry.rows == 0 || entry.rows > kMostPageRows) refuse("is damaged");
    const PageShape shape{header.features, header.weighted != 0, header.has_offset != 0,
                          static_cast<int>(entry.rows)};
    if (round_up(end, kPageAlignment) + shape.bytes() > file.bytes) refuse("is cut short");
    pages_.push_back(next_page(mapping_, end, shape));
    checksums_.push_back(entry.checksums);
  }
  if (end != file.bytes) refuse("has bytes after its end");
}

void PageFile::refuse(const std::string& reason) const {
  fail(Fault::kStorage, "The file \"", path_, "\" ", reason, ".");
}

void PageFile::load(BinnedData& data, Context& context) const {
  if (pages_.front().shape.columns != static_cast<Index>(data.features.size()))
    refuse("is damaged");
  data.format = RowFormat::of_bytes(pages_.front().shape.columns);
  data.totals.residuals.resize(pages_.front().shape.outcomes);
  for (size_t i = 0; i < pages_.size(); ++i) {
    const Page& page = pages_[i];
    if (checksums_of(page, context.team()) != checksums_[i])
      refuse("is damaged in page " + std::to_string(i + 1));
    check(page, data.features, context);
    data.totals.append(page.view(), context.team());
    data.pages.push_back(page);
    context.advance(page.rows);
  }
}

// Histograms trust that a row's symbols are its features', so a matching checksum is not enough.
void PageFile::check(const Page& page, const std::vector<Feature>& features,
                     Context& context) const {
  const PageView view = page.view();
  std::vector<Symbol> greatest(view.row_stride, 0);
  std::transform(features.begin(), features.end(), greatest.begin(),
                 [](const Feature& feature) { return static_cast<Symbol>(feature.symbols() - 1); });
  const Index step = divide_up(kBytesATask, view.row_stride);
  context.team().run(divide_up(view.rows, step), view.rows * view.row_stride, [&](Index task, int) {
    Symbol excess = 0;
    for (Index row = task * step; row < lesser<Index>((task + 1) * step, view.rows); ++row) {
      const Symbol* symbols = view.by_row + row * view.row_stride;
      for (Index j = 0; j < view.row_stride; ++j)
        excess |= greater(symbols[j], greatest[j]) ^ greatest[j];
    }
    if (excess != 0) refuse("has symbols that its cuts do not");
  });
}

}  // namespace ell
