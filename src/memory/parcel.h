// Several things that travel to the card as one stream of bytes.
#pragma once

#include <vector>

#include "memory/transfer.h"

namespace ell {

class Parcel {
 public:
  static constexpr Index kAlignment = 16;

  // Each returns where its bytes will lie. They are read only when the parcel is packed.
  Index add(Packer packer);

  template <class T>
  Index add(const T* values, Index count) {
    const auto* from = reinterpret_cast<const char*>(values);
    return add({count * Index{sizeof(T)}, [from](Index offset, Index end, char* to) {
                  std::memcpy(to, from + offset, end - offset);
                }});
  }

  Index bytes() const { return starts_.back(); }

  // The parcel must outlive it.
  Packer packer() const;

 private:
  std::vector<Packer> parts_;
  std::vector<Index> starts_{0};
};

}  // namespace ell
