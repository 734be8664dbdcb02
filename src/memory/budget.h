// Where memory is taken from, and the count that keeps it within the user's limits.
#pragma once

#include <limits>
#include <memory>
#include <string>

#include "memory/resource.h"

namespace ell {

enum class Side { kHost, kDevice };

constexpr Index kUnlimited = std::numeric_limits<Index>::max() / 2;

// The card's page tables take eight bytes for each 4 KB of pinned memory.
constexpr Index kPinnedACardByte = 512;

struct Limits {
  Index host_bytes = kUnlimited;
  Index device_bytes = kUnlimited;
  std::string folder;  // for mapped memory, which no limit counts
};

// A handle: copies share one count.
class Budget {
 public:
  Budget();

  // Throws if more than that is held already. The peaks start again from what is held.
  void set_limits(Limits limits);

  // Records room that is enough for all the working space to come, for an error to name.
  void note_enough(Side side, Index bytes) const;

  // Counts memory that is taken some other way, for as long as the result lives.
  std::shared_ptr<void> claim(Side side, Index bytes) const;

  // Throws, naming the limit that would do, unless `bytes` more are within the limit.
  void require(Side side, Index bytes) const;

  std::shared_ptr<void> allocate(Place place, Index bytes) const;

  // What more is within the limit, and really free.
  Index room(Side side) const;

  Index limit(Side side) const;
  Index peak(Side side) const;

 private:
  struct Ledger;
  std::shared_ptr<Ledger> ledger_;
};

// What an allocation costs: the card hands out large ones in whole pages of its own.
Index charge_for(Place place, Index bytes);

// For tests of leaks: the bytes that all this process's budgets hold, on the host and on cards.
Index held_by_all_budgets();

}  // namespace ell
