// What predictions on a GPU keep between calls, since making it anew takes longer than a small
// batch. All models share one, which is freed with the last of them.
#pragma once

#include <array>
#include <memory>

#include "memory/staging.h"

namespace ell {

struct Depot {
  static constexpr Index kMostCardBytes = Index{32} << 20;
  static constexpr Index kLaneBytes = Index{8} << 20;
  static constexpr Index kNoStock = 0;

  // Empty while a call has the depot. One that fails does not give it back.
  using Shelf = std::unique_ptr<Depot>;

  static std::shared_ptr<Shelf> shared_shelf() {
    static std::weak_ptr<Shelf> known;
    std::shared_ptr<Shelf> shelf = known.lock();
    if (!shelf) known = shelf = std::make_shared<Shelf>();
    return shelf;
  }

  explicit Depot(int card) : device(card) {}

  int device;
  Staging staging{Budget(), kLaneBytes};
  Array<char> on_card;
  Index stock = kNoStock;              // names what lies at the start of that
  std::array<gpu::Stream, 2> streams;  // last, so that their work ends before its memory is freed
};

}  // namespace ell
