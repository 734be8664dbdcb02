#include "data/page_file.h"

#include <algorithm>
#include <cstddef>

#include "base/error.h"
#include "data/format_choice.h"
#include "data/page_check.h"
#include "data/stored_file.h"

namespace ell {
namespace {

constexpr FileMagic kMagic = "ellboostbinned";
constexpr std::uint32_t kVersion = 2;
constexpr Index kPageAlignment = 4096;
constexpr Index kBytesATask = Index{4} << 20;

struct FileHeader {
  FileMagic magic;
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

std::uint32_t checksum_of_front(const char* file, Index end) {
  constexpr Index kFirst = offsetof(FileHeader, features);
  return checksum(file + kFirst, end - kFirst);
}

ByPart<std::uint32_t> checksums_of(const Page& page, Team& team) {
  ByPart<std::uint32_t> sums{};
  for (const PagePart part : kPageParts) {
    const Index bytes = page.shape.bytes(part);
    const auto length = [=](Index task) { return lesser(kBytesATask, bytes - task * kBytesATask); };
    std::vector<std::uint32_t> pieces(divide_up(bytes, kBytesATask));
    const auto tasks = std::ssize(pieces);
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
void copy_rows(const Page& page, const Page& saved, Team& team) {
  const PageShape& shape = page.shape;
  if (shape.is_sparse()) {
    team.run(kPageParts.size(), shape.bytes(), [&](Index part, int) {
      std::memcpy(saved.parts[part].get(), page.parts[part].get(), shape.bytes(kPageParts[part]));
    });
    return;
  }
  const Index step = divide_up(kBytesATask, shape.row_stride());
  team.run(divide_up(page.rows, step), page.rows * shape.row_stride(), [&](Index task, int) {
    const auto first = static_cast<int>(task * step);
    const auto rows = static_cast<int>(lesser<Index>(step, page.rows - first));
    const PageView from = page.view().narrowed(first, rows);
    const PageView to = saved.view().narrowed(first, rows);
    std::copy_n(from.by_row, rows * from.row_stride, to.by_row);
    for (Index j = 0; j < shape.columns; ++j) {
      std::copy_n(from.by_column + j * from.column_stride, rows,
                  to.by_column + j * to.column_stride);
    }
    copy_labels(from, to, shape.outcomes);
  });
}

std::vector<std::uint32_t> appendix_of(const BinnedData& data) {
  std::vector<std::uint32_t> words;
  const auto add = [&](Index word) { words.push_back(static_cast<std::uint32_t>(word)); };
  add(data.pages.front().shape.outcomes);
  add(data.format.entry_bytes);
  for (const BandBytes band : data.format.bands) add(band.bits);
  for (const int symbol : data.format.omitted) add(symbol);
  for (const Page& page : data.pages) {
    if (!page.shape.is_sparse()) break;
    add(page.shape.entries);
    add(page.shape.column_entries);
    add(page.shape.listed_features);
  }
  return words;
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
                    static_cast<std::uint32_t>(data.features.size()),
                    shape.weighted,
                    shape.has_offset,
                    static_cast<std::uint32_t>(data.pages.size()),
                    static_cast<std::uint32_t>(description.size())};
  std::copy_n(kMagic, sizeof kMagic, header.magic);
  const std::vector<std::uint32_t> appendix = appendix_of(data);
  const auto appendix_bytes = static_cast<Index>(appendix.size() * sizeof appendix[0]);
  const Index front_end = contents_end(header) + appendix_bytes;
  Index end = front_end;
  Index bytes = end;
  for (const Page& page : data.pages)
    bytes = round_up(bytes, kPageAlignment) + page.shape.with_capacity(page.rows).bytes();

  NewFile file(path, bytes);
  char* start = static_cast<char*>(file.mapping().get());
  auto* entry = reinterpret_cast<PageEntry*>(start + sizeof header);
  for (const Page& page : data.pages) {
    const Page saved = next_page(file.mapping(), end, page.shape.with_capacity(page.rows));
    copy_rows(on_host(page, context.budget()), saved, context.team());
    *entry++ = {static_cast<std::uint32_t>(page.rows), checksums_of(saved, context.team())};
    context.advance(page.rows);
  }
  std::ranges::copy(description, reinterpret_cast<char*>(entry));
  std::memcpy(start + contents_end(header), appendix.data(), appendix_bytes);
  std::memcpy(start, &header, sizeof header);
  reinterpret_cast<FileHeader*>(start)->checksum = checksum_of_front(start, front_end);
  file.publish([&] { context.poll(); });
}

PageFile::PageFile(const std::string& path) : path_(path) {
  const MappedFile file = map_for_reading(path);
  mapping_ = file.mapping;
  const char* start = static_cast<const char*>(mapping_.get());
  const auto& header = checked_header<FileHeader>(file, path, kMagic, kVersion);
  bytes_ = file.bytes;
  end_ = contents_end(header);
  features_ = header.features;
  // Each feature's name alone takes more than a byte.
  if (end_ > bytes_ || features_ > header.description_bytes) refuse("is cut short or damaged");
  PageShape shape{0, header.weighted != 0, header.has_offset != 0};
  if (header.version == 1) {
    format_ = dense_format(features_, std::vector<int>(divide_up(features_, kBandFeatures), 8));
  } else {
    read_appendix(shape, header.pages);
  }
  shape.columns = format_.columns;
  if (header.checksum != checksum_of_front(start, end_) || header.pages == 0) refuse("is damaged");

  const auto* entries = reinterpret_cast<const PageEntry*>(start + sizeof header);
  description_ = {reinterpret_cast<const char*>(entries + header.pages), header.description_bytes};
  const std::uint32_t* counts = page_counts_.data();
  for (const PageEntry& entry : Span(entries, header.pages)) {
    // Only the shard of a rank with no rows has an empty page.
    if ((entry.rows == 0 && header.pages > 1) || entry.rows > kMostPageRows) refuse("is damaged");
    shape.capacity = static_cast<int>(entry.rows);
    if (shape.is_sparse()) {
      shape.entries = *counts++;
      shape.column_entries = *counts++;
      shape.listed_features = *counts++;
      if (shape.listed_features > features_) refuse("is damaged");
    }
    if (round_up(end_, kPageAlignment) + shape.bytes() > bytes_) refuse("is cut short");
    pages_.push_back(next_page(mapping_, end_, shape));
    checksums_.push_back(entry.checksums);
  }
  if (end_ != bytes_) refuse("has bytes after its end");
}

void PageFile::refuse(const std::string& reason) const { refuse_file(path_, reason); }

std::vector<std::uint32_t> PageFile::read_words(Index count) {
  if (end_ + 4 * count > bytes_) refuse("is cut short or damaged");
  std::vector<std::uint32_t> words(count);
  std::copy_n(static_cast<const char*>(mapping_.get()) + end_, 4 * count,
              reinterpret_cast<char*>(words.data()));
  end_ += 4 * count;
  return words;
}

void PageFile::read_appendix(PageShape& shape, Index pages) {
  constexpr std::uint32_t kMostOutcomes = 1 << 24;
  const std::vector<std::uint32_t> head = read_words(2);
  if (head[0] == 0 || head[0] > kMostOutcomes || (head[1] != 0 && head[1] != 2 && head[1] != 4)) {
    refuse("is damaged");
  }
  shape.outcomes = static_cast<int>(head[0]);
  shape.entry_bytes = static_cast<int>(head[1]);
  if (shape.is_sparse()) {
    format_.entry_bytes = shape.entry_bytes;
    for (const std::uint32_t symbol : read_words(features_)) {
      if (symbol >= kMostSymbols) refuse("is damaged");
      format_.omitted.push_back(static_cast<std::uint16_t>(symbol));
    }
    page_counts_ = read_words(3 * pages);
    return;
  }
  std::vector<int> widths;
  for (const std::uint32_t bits : read_words(divide_up(features_, kBandFeatures))) {
    if (bits != 4 && bits != 8 && bits != 16) refuse("is damaged");
    widths.push_back(static_cast<int>(bits));
  }
  format_ = dense_format(features_, widths);
}

void PageFile::load(BinnedData& data, Context& context) const {
  if (features_ != std::ssize(data.features) ||
      pages_.front().shape.outcomes != data.totals.outcomes()) {
    refuse("is damaged");
  }
  data.format = format_;
  const PageCheck check(data);
  if (!check.format_is_sound()) refuse("has a format that does not suit its cuts");
  const Index histogram_cells = HistogramLayout(data.features).cells;
  for (size_t i = 0; i < pages_.size(); ++i) {
    Page page = pages_[i];
    page.shape.histogram_cells = histogram_cells;
    if (checksums_of(page, context.team()) != checksums_[i])
      refuse("is damaged in page " + std::to_string(i + 1));
    if (!check.is_sound(page, context.team())) {
      refuse("has symbols that its cuts do not allow, or two copies that differ");
    }
    if (!check.labels_are_sound(page)) refuse("has labels that no data could have");
    data.totals.append(page.view(), context.team());
    data.pages.push_back(page);
    context.advance(page.rows);
  }
}

}  // namespace ell
