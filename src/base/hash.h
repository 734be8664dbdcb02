// Random draws as a hash of what they are for, so that none depends on the order of the others.
#pragma once

#include "base/portable.h"

namespace ell {

using Key = std::uint64_t;

// The output function of SplitMix64 (Steele, Lea and Flood 2014), at step `counter` from `key`.
ELL_SHARED Key derive(Key key, Index counter) {
  Key x = key + (static_cast<Key>(counter) + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

// Uniform between 0 and 1, and never either.
ELL_SHARED double draw(Key key, Index counter) {
  return bit_cast<double>(derive(key, counter) >> 12 | Key{1023} << 52) - (1 - 0x1p-53);
}

}  // namespace ell
