#include "data/json_numbers.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string_view>

#include "base/maths.h"

namespace ell {
namespace {

constexpr int kMostNesting = 32;
constexpr size_t kMostDigits = 63;

bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

bool ends_token(char c) { return c == ',' || c == ']' || c == '[' || c == '"' || is_space(c); }

std::optional<double> read_number(const char* first, const char* end) {
  const std::string_view token(first, end);
  if (token.empty() || token.size() > kMostDigits) return std::nullopt;
  std::int64_t whole = 0;
  if (const auto read = std::from_chars(first, end, whole);
      read.ptr == end && read.ec == std::errc()) {
    return static_cast<double>(whole);
  }
  if (token == "true" || token == "false") return token == "true" ? 1 : 0;
  if (token == "null") return kMissing;
  float value = 0;
  const auto read = std::from_chars(first, end, value);
  return read.ec == std::errc() && read.ptr == end ? std::optional<double>(value) : std::nullopt;
}

// From just after an opening bracket. Gives the closing one, or null if this is no such array.
const char* read_array(const char* at, const char* end, std::vector<double>& values) {
  while (true) {
    const char* first = std::find_if_not(at, end, is_space);
    at = std::find_if(first, end, ends_token);
    const std::optional<double> value = read_number(first, at);
    at = std::find_if_not(at, end, is_space);
    if (!value || at == end) return nullptr;
    values.push_back(*value);
    if (*at == ']') return at;
    if (*at++ != ',') return nullptr;
  }
}

template <class T, class Write>
std::string join(Span<const T> values, Write write) {
  std::string text = "[";
  for (const T value : values) {
    char digits[kMostDigits];
    if (text.size() > 1) text += ',';
    text.append(digits, write(digits, value));
  }
  return text + ']';
}

}  // namespace

std::optional<LiftedJson> lift_numbers(Span<const char> text) {
  LiftedJson lifted;
  std::vector<double> values;
  bool in_string = false;
  bool escaped = false;
  Index nesting = 0;
  for (const char* at = text.begin(); at != text.end(); ++at) {
    const char c = *at;
    lifted.outline += c;
    if (c == 0 || (c == '/' && !in_string) || nesting > kMostNesting) return std::nullopt;
    if (c == '"' && !escaped) in_string = !in_string;
    escaped = in_string && c == '\\' && !escaped;
    if (in_string) continue;
    if (c == '{' || c == '[') ++nesting;
    if (c == '}' || c == ']') --nesting;
    if (c != '[') continue;
    values.clear();
    if (const char* close = read_array(at + 1, text.end(), values)) {
      lifted.arrays.push_back(values);
      lifted.outline += std::to_string(lifted.arrays.size());
      at = close - 1;
    }
  }
  return lifted;
}

std::string json_array(Span<const int> values) {
  return join(values, [](char* digits, int value) {
    return std::to_chars(digits, digits + kMostDigits, value).ptr;
  });
}

// XGBoost refuses a float that is written as an integer.
std::string json_array(Span<const double> values) {
  return join(values, [](char* digits, double value) {
    if (value == 0) return std::copy_n("0.0", 3, digits);
    const auto narrow = static_cast<float>(value);
    return std::to_chars(digits, digits + kMostDigits, narrow, std::chars_format::scientific, 8)
        .ptr;
  });
}

}  // namespace ell
