// Sends row numbers left or right, by a bit for each.
#pragma once

#include "cpu/kernels.h"

namespace ell::cpu {
namespace {

#if ELL_VECTOR_LANES >= 4

// For each byte, the shuffle that brings the rows of its set bits to the front.
struct Shuffles {
  alignas(16) std::uint16_t of[256][8] = {};

  constexpr Shuffles() {
    for (int bits = 0; bits < 256; ++bits) {
      for (int row = 0, taken = 0; row < 8; ++row) {
        if ((bits >> row & 1) != 0) of[bits][taken++] = row * 0x202 + 0x100;
      }
    }
  }
};

// Each side is written to for eight rows.
ELL_SHARED void send_eight(const std::uint16_t* rows, unsigned bits, std::uint16_t*& left,
                           std::uint16_t*& right) {
  static constexpr Shuffles kShuffles;
  const auto load = [](const void* from) {
    return _mm_loadu_si128(static_cast<const __m128i*>(from));
  };
  const __m128i eight = load(rows);
  _mm_storeu_si128(reinterpret_cast<__m128i*>(left),
                   _mm_shuffle_epi8(eight, load(kShuffles.of[bits ^ 0xff])));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(right),
                   _mm_shuffle_epi8(eight, load(kShuffles.of[bits])));
  const Index rights = std::popcount(bits);
  left += 8 - rights;
  right += rights;
}

#endif

inline Index partition(const std::uint16_t* rows, Index count, const std::uint64_t* sides,
                       std::uint16_t* left, std::uint16_t* right) {
  const std::uint16_t* first_right = right;
  for (Index top = 0; top < count; top += 64) {
    std::uint64_t bits = sides[top / 64];
    const Index end = lesser(top + 64, count);
    Index i = top;
#if ELL_VECTOR_LANES >= 4
    for (; i + 8 <= end; i += 8, bits >>= 8) send_eight(rows + i, bits & 0xff, left, right);
#endif
    for (; i < end; ++i, bits >>= 1) {
      *left = *right = rows[i];
      left += ~bits & 1;
      right += bits & 1;
    }
  }
  return right - first_right;
}

}  // namespace
}  // namespace ell::cpu
