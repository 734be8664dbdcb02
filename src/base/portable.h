// Lets one definition serve the host compiler and nvcc, so both devices do the same arithmetic.
#pragma once

#include <cstdint>
#include <cstring>

#define ELL_PRAGMA(text) _Pragma(#text)

#ifdef __CUDACC__
#define ELL_SHARED __host__ __device__ __forceinline__
#define ELL_HOST_UNROLL(times)
#else
#define ELL_SHARED inline __attribute__((always_inline))
#define ELL_HOST_UNROLL(times) ELL_PRAGMA(GCC unroll times)
#endif

namespace ell {

// Counts and offsets. Only an index within a page may be narrower.
using Index = std::int64_t;

template <class To, class From>
ELL_SHARED To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// By value, unlike std::min and std::max, so that loops vectorise and kernels can pass constants.
template <class T>
ELL_SHARED constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
ELL_SHARED constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

ELL_SHARED constexpr Index divide_up(Index count, Index unit) { return (count + unit - 1) / unit; }

ELL_SHARED constexpr Index round_up(Index count, Index unit) {
  return divide_up(count, unit) * unit;
}

// The first index in [0, count) at which `before` is false; it must be true, then false.
template <class Predicate>
ELL_SHARED int partition_point(int count, Predicate before) {
  int low = 0;
  while (low < count) {
    const int middle = (low + count) / 2;
    if (before(middle)) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

}  // namespace ell
