// Cuts a delimited text file, plain or gzip, into records, and checks each against the header.
//
// Records come out in a form that leaves a parser nothing to guess: one line each, without quotes,
// with kFieldMark between the fields. A byte that would disturb that form is written as kEscape
// and the byte plus kEscapeShift.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/threads.h"
#include "data/scratch_file.h"

struct gzFile_s;

namespace ell {

constexpr char kEscape = '\2';
constexpr char kFieldMark = '\3';
constexpr char kEscapeShift = '@';

std::string unescape(std::string_view field);

struct CsvChunk {
  Index records = 0;
  bool is_plain = true;  // all ASCII, and without escapes
};

class CsvReader {
 public:
  // Reads the header, which is the first record with any text after `skip` lines. A `separator` of
  // 0 is taken from the header. Records with no value at all count only if `keep_empty`.
  CsvReader(const std::string& path, char separator, Index skip, bool keep_empty);

  // Empty if the file is.
  const std::vector<std::string>& header() const { return header_; }

  // Replaces the contents of `out` with a line of names and the next records, up to either limit.
  // Each line starts with one field more, so that none is blank or has a single field.
  CsvChunk next(Index most_records, Index most_bytes, ScratchFile& out, Team& team);

 private:
  bool has_input() { return at_ < end_ || refill(); }
  bool refill();
  void skip_line();
  void end_line(char ending);
  char commonest_separator() const;
  void read_header(char separator);
  bool append_record();
  Index append_fields();
  void append_quoted();
  void append_literal(char byte);
  bool is_empty_from(size_t start) const;
  void check_length() const;
  [[noreturn]] void refuse_field_count(Index fields) const;
  [[noreturn]] void refuse(const std::string& problem) const;

  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::vector<char> input_;
  const char* at_ = nullptr;
  const char* end_ = nullptr;  // points at a NUL, which stops every search
  char separator_ = ',';
  bool keep_empty_;
  std::vector<std::string> header_;
  std::string text_;      // output in the making
  std::string finished_;  // output that is written meanwhile
  size_t record_start_ = 0;
  Index records_ = 0;
  Index line_ = 1;
  Index record_line_ = 1;
};

}  // namespace ell
