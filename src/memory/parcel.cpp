#include "memory/parcel.h"

#include <algorithm>

namespace ell {

Index Parcel::add(Packer packer) {
  const Index start = bytes();
  starts_.push_back(start + round_up(packer.bytes, kAlignment));
  parts_.push_back(std::move(packer));
  return start;
}

Packer Parcel::packer() const {
  const auto pack = [this](Index offset, Index end, char* to) {
    Index i = std::ranges::upper_bound(starts_, offset) - starts_.begin() - 1;
    for (; starts_[i] < end; ++i) {
      const Index first = greater<Index>(offset - starts_[i], 0);
      const Index last = lesser(end - starts_[i], parts_[i].bytes);
      if (first < last) parts_[i].pack(first, last, to + (starts_[i] + first - offset));
    }
  };
  return {bytes(), pack};
}

}  // namespace ell
