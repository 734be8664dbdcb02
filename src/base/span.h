// A view of contiguous values that someone else owns, on the host or the device.
#pragma once

#include <type_traits>
#include <utility>

#include "base/portable.h"

namespace ell {

template <class T>
class Span {
 public:
  Span() = default;
  ELL_SHARED Span(T* data, Index size) : data_(data), size_(size) {}

  template <class Owner>
    requires std::is_convertible_v<decltype(std::declval<Owner&>().data()), T*>
  Span(Owner& owner) : data_(owner.data()), size_(static_cast<Index>(owner.size())) {}

  ELL_SHARED T* data() const { return data_; }
  ELL_SHARED Index size() const { return size_; }
  ELL_SHARED bool empty() const { return size_ == 0; }
  ELL_SHARED T* begin() const { return data_; }
  ELL_SHARED T* end() const { return data_ + size_; }
  ELL_SHARED T& operator[](Index i) const { return data_[i]; }

 private:
  T* data_ = nullptr;
  Index size_ = 0;
};

}  // namespace ell
