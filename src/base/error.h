// The one exception that the engine throws on purpose.
#pragma once

#include <concepts>
#include <stdexcept>
#include <string>
#include <string_view>

namespace ell {

enum class Fault { kInput, kMemory, kDevice, kStorage, kModel, kInternal };

class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
  Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

std::string text_of(double x);
inline std::string text_of(std::string_view text) { return std::string(text); }
std::string text_of(std::integral auto count) { return std::to_string(count); }
std::string text_of(char) = delete;

template <class... Parts>
[[noreturn]] void fail(Fault fault, const Parts&... parts) {
  std::string message;
  ((message += text_of(parts)), ...);
  throw Error(fault, message);
}

}  // namespace ell
