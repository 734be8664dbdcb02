#include "data/csv_reader.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstring>

#include "base/error.h"

namespace ell {
namespace {

constexpr size_t kBlockBytes = 1 << 17;  // input and output stay in the cache together
// Without a limit, one stray quote would draw the rest of the file into memory.
constexpr size_t kMostRecordBytes = 1 << 26;
constexpr Index kMostTitleLines = 10;
constexpr char kStops[] = {'"', '\n', '\r', kEscape, kFieldMark, '\0'};
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kSeparators = "\t;,|";

using Bytes = char __attribute__((vector_size(16)));

constexpr Bytes kLanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

// The first lane that is set, or the number of lanes.
int first_of(Bytes flags) {
  const auto halves = bit_cast<std::array<uint64_t, 2>>(flags);
  if ((halves[0] | halves[1]) == 0) return sizeof flags;
  const int half = halves[0] == 0 ? 1 : 0;
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
  return 8 * half + std::countr_zero(halves[half]) / 8;
#else
  return 8 * half + std::countl_zero(halves[half]) / 8;
#endif
}

// Appends bytes from `at` on, up to one of kStops, with separators as marks, and counts those.
// It ends early on a long stretch, and may look at a vector's worth of bytes after the stop.
Index append_marked(const char*& at, char separator, std::string& text) {
  constexpr size_t kMostBytes = 127 * sizeof(Bytes);  // what one-byte counts allow
  char marked[kMostBytes];
  const char* from = at;
  size_t size = 0;
  Bytes counts{};
  for (; size < kMostBytes; size += sizeof(Bytes)) {
    Bytes bytes;
    std::memcpy(&bytes, from + size, sizeof bytes);
    Bytes stops{};
    for (const char stop : kStops) stops |= Bytes(bytes == stop);
    const auto is_separator = Bytes(bytes == separator);
    bytes = (is_separator & kFieldMark) | (~is_separator & bytes);
    std::memcpy(marked + size, &bytes, sizeof bytes);
    if (const size_t length = first_of(stops); length < sizeof stops) {
      counts -= is_separator & Bytes(kLanes < static_cast<char>(length));
      size += length;
      break;
    }
    counts -= is_separator;
  }
  text.append(marked, size);
  at += size;
  Index total = 0;
  for (const uint8_t count : bit_cast<std::array<uint8_t, sizeof counts>>(counts)) total += count;
  return total;
}

bool is_plain(const std::string& text) {
  uint8_t seen = 0;
  for (const char byte : text) seen |= byte == kEscape ? 0x80 : byte;
  return seen < 0x80;
}

std::string escaped(char byte) { return {kEscape, static_cast<char>(byte + kEscapeShift)}; }

std::string_view trimmed(std::string_view field) {
  field.remove_prefix(std::min(field.find_first_not_of(' '), field.size()));
  return field.substr(0, field.find_last_not_of(' ') + 1);
}

}  // namespace

std::string unescape(std::string_view field) {
  std::string text;
  for (size_t i = 0; i < field.size(); ++i) {
    const bool is_escape = field[i] == kEscape && i + 1 < field.size();
    text += is_escape ? static_cast<char>(field[++i] - kEscapeShift) : field[i];
  }
  return text;
}

CsvReader::CsvReader(const std::string& path, char separator, Index skip, bool keep_empty)
    : path_(path),
      file_(gzopen(path.c_str(), "rbe"), gzclose),
      input_(kBlockBytes + sizeof(Bytes)),
      keep_empty_(keep_empty) {
  if (!file_) fail(Fault::kInput, "Cannot open \"", path, "\": ", std::strerror(errno), ".");
  gzbuffer(file_.get(), kBlockBytes / 2);  // zlib makes no copy for reads of twice its buffer
  if (has_input() && std::string_view(at_).substr(0, kByteOrderMark.size()) == kByteOrderMark) {
    at_ += kByteOrderMark.size();
  }
  while (line_ <= skip && has_input()) skip_line();
  while (header_.empty() && has_input()) read_header(separator);
}

CsvChunk CsvReader::next(Index most_records, Index most_bytes, ScratchFile& out, Team& team) {
  CsvChunk chunk;
  if (!has_input()) return chunk;
  out.restart();
  text_ = "V0";
  for (size_t j = 1; j <= header_.size(); ++j) (text_ += kFieldMark) += "V" + std::to_string(j);
  text_ += '\n';
  finished_.clear();
  Index bytes = 0;
  const auto scan = [&] {
    while (text_.size() < kBlockBytes && chunk.records < most_records && bytes < most_bytes &&
           has_input()) {
      chunk.records += append_record();
    }
    bytes += std::ssize(text_);
  };
  const auto write = [&] {
    chunk.is_plain = chunk.is_plain && is_plain(finished_);
    out.append(finished_);
  };
  // One thread writes a block while another makes the next.
  do {
    const auto steps = std::ssize(finished_);
    team.run(2, steps, [&](Index task, int) { task == 0 ? scan() : write(); });
    finished_.swap(text_);
    text_.clear();
  } while (!finished_.empty());
  out.finish();
  return chunk;
}

bool CsvReader::refill() {
  const int size = gzread(file_.get(), input_.data(), kBlockBytes);
  int status = Z_OK;
  const char* problem = gzerror(file_.get(), &status);
  if (status == Z_BUF_ERROR) {
    fail(Fault::kInput, "The gzip file \"", path_, "\" is truncated. Copy or write it again.");
  }
  if (size < 0) fail(Fault::kInput, "Cannot read ", problem, ".");  // zlib names the file
  if (std::memchr(input_.data(), 0, size) != nullptr) {
    fail(Fault::kInput, "The file \"", path_, "\" has NUL bytes, as UTF-16 text, spreadsheets ",
         "and archives have. Save it as UTF-8 text, plain or compressed with gzip.");
  }
  input_[size] = '\0';
  at_ = input_.data();
  end_ = at_ + size;
  return size > 0;
}

void CsvReader::skip_line() {
  while (has_input()) {
    at_ += std::strcspn(at_, "\r\n");
    if (at_ < end_) return end_line(*at_++);
  }
}

void CsvReader::end_line(char ending) {
  if (ending == '\r' && has_input() && *at_ == '\n') ++at_;
  ++line_;
}

char CsvReader::commonest_separator() const {
  Index counts[kSeparators.size()] = {};
  bool is_quoted = false;
  for (const char* p = at_; p < end_ && (is_quoted || (*p != '\n' && *p != '\r')); ++p) {
    is_quoted ^= *p == '"';
    if (const size_t k = kSeparators.find(*p); !is_quoted && k < kSeparators.size()) ++counts[k];
  }
  const Index* most = std::max_element(std::begin(counts), std::end(counts));
  return *most > 0 ? kSeparators[most - counts] : ',';
}

void CsvReader::read_header(char separator) {
  separator_ = separator != 0 ? separator : commonest_separator();
  text_ = kFieldMark;
  append_fields();
  if (is_empty_from(0)) return;
  for (size_t start = 1; start <= text_.size();) {
    const size_t end = std::min(text_.find(kFieldMark, start), text_.size());
    header_.push_back(unescape(trimmed(std::string_view(text_).substr(start, end - start))));
    start = end + 1;
  }
}

// False if the line was no record.
bool CsvReader::append_record() {
  const size_t start = text_.size();
  (text_ += '0') += kFieldMark;
  const Index fields = append_fields();
  const bool fits = fields == std::ssize(header_);
  if (!(fits && keep_empty_) && is_empty_from(start + 1)) {
    text_.resize(start);
    return false;
  }
  if (!fits) refuse_field_count(fields);
  text_ += '\n';
  ++records_;
  return true;
}

// Appends up to the end of the record, and counts the fields. `text_` must end with a mark.
Index CsvReader::append_fields() {
  record_start_ = text_.size();
  record_line_ = line_;
  Index fields = 1;
  while (has_input()) {
    fields += append_marked(at_, separator_, text_);
    check_length();
    if (at_ == end_ || std::memchr(kStops, *at_, sizeof kStops) == nullptr) continue;
    const char byte = *at_++;
    if (byte == '\n' || byte == '\r') {
      end_line(byte);
      break;
    }
    // A quote within a field, as in 5" nail, is an ordinary character.
    if (const size_t last = text_.find_last_not_of(' '); byte == '"' && text_[last] == kFieldMark) {
      text_.resize(last + 1);
      append_quoted();
    } else {
      append_literal(byte);
    }
  }
  return fields;
}

void CsvReader::append_quoted() {
  const size_t start = text_.size();
  for (;;) {
    if (!has_input()) refuse("has a quote that is never closed.");
    const size_t size = std::strcspn(at_, kStops);
    text_.append(at_, size);
    check_length();
    at_ += size;
    if (at_ == end_) continue;
    const char byte = *at_++;
    if (byte == '"') {
      if (!has_input() || *at_ != '"') break;
      ++at_;
    }
    const bool ends_line = byte == '\n' || byte == '\r';
    if (ends_line) end_line(byte);
    append_literal(ends_line ? '\n' : byte);
  }
  // The parser trims fields, but spaces within quotes belong to the text.
  if (text_.back() == ' ') text_.replace(text_.size() - 1, 1, escaped(' '));
  if (text_[start] == ' ') text_.replace(start, 1, escaped(' '));
  while (has_input() && *at_ == ' ' && separator_ != ' ') ++at_;
  if (has_input() && *at_ != separator_ && *at_ != '\n' && *at_ != '\r') {
    refuse("has text after a closing quote. Within quotes, a quote must be doubled.");
  }
}

void CsvReader::append_literal(char byte) { text_ += byte == '"' ? "\"" : escaped(byte); }

bool CsvReader::is_empty_from(size_t start) const {
  return std::all_of(text_.begin() + start, text_.end(),
                     [](char byte) { return byte == kFieldMark || byte == ' ' || byte == '\t'; });
}

void CsvReader::check_length() const {
  if (text_.size() > record_start_ + kMostRecordBytes) {
    refuse("is longer than 64 MB. Look for a quote that is never closed.");
  }
}

void CsvReader::refuse_field_count(Index fields) const {
  std::string problem = "has " + std::to_string(fields) + (fields == 1 ? " field" : " fields") +
                        ", but the header has " + std::to_string(header_.size()) + ".";
  if (records_ < kMostTitleLines) {
    problem += " If a title comes above the header, give `skip`. Check `sep` too.";
  }
  refuse(problem);
}

void CsvReader::refuse(const std::string& problem) const {
  const std::string what =
      header_.empty() ? "The header" : "Record " + std::to_string(records_ + 1);
  fail(Fault::kInput, what, " of \"", path_, "\" (line ", record_line_, ") ", problem);
}

}  // namespace ell
