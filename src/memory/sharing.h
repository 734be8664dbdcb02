// Ranks on one host see the same free memory, so each counts on only its share of it.
#pragma once

namespace ell {

// The processes that are about to take memory from this host, and from this process's card.
struct Sharers {
  int host = 1;
  int card = 1;
};

inline Sharers& sharers() {
  static Sharers counts;
  return counts;
}

}  // namespace ell
