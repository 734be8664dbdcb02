// Room on the card for one node's rows, out of pages that are not there. A node whose rows fit is
// fetched once and grown to its leaves, where level by level most of them would come again.
#pragma once

#include <optional>
#include <vector>

#include "cuda/kernels.h"
#include "memory/array.h"

namespace ell::cuda {

class Hold {
 public:
  // The guests that came from one section.
  struct Berth {
    Index section;
    Guests guests;
  };

  // `capacity` is a multiple of kRowAlignment.
  Hold(Index capacity, Index row_stride, Index place_bytes, const Budget& budget)
      : capacity_(capacity),
        row_stride_(row_stride),
        place_bytes_(place_bytes),
        memory_(budget, Place::kDevice, capacity * bytes_a_row(row_stride, place_bytes)) {}

  static Index bytes_a_row(Index row_stride, Index place_bytes) {
    return row_stride + static_cast<Index>(sizeof(Gradient) + sizeof(int)) + place_bytes;
  }

  Index capacity() const { return capacity_; }
  Index rows() const { return rows_; }
  const std::vector<Berth>& berths() const { return berths_; }

  Guests guests(Index first, Index rows) const {
    auto* symbols = reinterpret_cast<Symbol*>(memory_.data());
    auto* gradients = reinterpret_cast<Gradient*>(symbols + capacity_ * row_stride_);
    auto* home_rows = reinterpret_cast<int*>(gradients + capacity_);
    auto* places = reinterpret_cast<char*>(home_rows + capacity_);
    return {symbols + first * row_stride_, gradients + first, home_rows + first,
            places + first * place_bytes_, static_cast<int>(rows)};
  }

  // Room for some rows of a section, if there is any.
  std::optional<Guests> admit(Index section, int rows) {
    if (rows_ + rows > capacity_) return std::nullopt;
    const Guests admitted = guests(rows_, rows);
    if (rows > 0) berths_.push_back({section, admitted});
    rows_ += rows;
    return admitted;
  }

  void clear() {
    rows_ = 0;
    berths_.clear();
  }

 private:
  Index capacity_;
  Index row_stride_;
  Index place_bytes_;
  Array<char> memory_;
  Index rows_ = 0;
  std::vector<Berth> berths_;
};

}  // namespace ell::cuda
