#include "base/error.h"

#include <charconv>

namespace ell {

std::string text_of(double x) {
  constexpr int kDigits = 6;
  char text[16];
  return {text, std::to_chars(text, std::end(text), x, std::chars_format::general, kDigits).ptr};
}

}  // namespace ell
