#include "memory/layout.h"

#include <algorithm>
#include <bit>
#include <bitset>

namespace ell {
namespace {

constexpr Index kWordBits = 32;
constexpr Index kStretchWords = 32;

Index bits_in(std::uint32_t word) {
  return static_cast<Index>(std::bitset<kWordBits>(word).count());
}

}  // namespace

Segments::Segments(const Layout& layout)
    : layout_(layout), touching_(layout.stride == layout.item_bytes) {
  if (layout.chosen == nullptr) {
    chosen_items_ = layout.items;
    runs_ = touching_ ? lesser<Index>(layout.items, 1) : layout.items;
    return;
  }
  std::uint32_t last_bit = 0;
  for (Index i = 0; i < divide_up(layout.items, kWordBits); ++i) {
    if (i % kStretchWords == 0) chosen_before_.push_back(chosen_items_);
    const std::uint32_t word = layout.chosen[i];
    chosen_items_ += bits_in(word);
    runs_ += bits_in(touching_ ? word & ~(word << 1 | last_bit) : word);
    last_bit = word >> (kWordBits - 1);
  }
}

Index Segments::chosen_item(Index rank) const {
  if (layout_.chosen == nullptr) return rank;
  const auto stretch = std::ranges::upper_bound(chosen_before_, rank) - 1;
  rank -= *stretch;
  Index word = (stretch - chosen_before_.begin()) * kStretchWords;
  for (; rank >= bits_in(layout_.chosen[word]); ++word) rank -= bits_in(layout_.chosen[word]);
  std::uint32_t bits = layout_.chosen[word];
  for (; rank > 0; --rank) bits &= bits - 1;
  return word * kWordBits + std::countr_zero(bits);
}

// The first item from `from` on that is chosen, or is not; or else the end.
inline Index Segments::next_item(Index from, bool chosen) const {
  if (layout_.chosen == nullptr) return chosen ? from : layout_.items;
  for (auto at = static_cast<size_t>(from); static_cast<Index>(at) < layout_.items;
       at = (at | (kWordBits - 1)) + 1) {
    const std::uint32_t word = layout_.chosen[at / kWordBits];
    const std::uint32_t ahead = (chosen ? word : ~word) >> at % kWordBits;
    if (ahead != 0) return static_cast<Index>(at) + std::countr_zero(ahead);
  }
  return layout_.items;
}

Span<Segment> Segments::list(Index offset, Index end, Span<Segment> list) const {
  Index item = chosen_item(offset / layout_.item_bytes);
  Index skipped = offset % layout_.item_bytes;
  Index count = 0;
  while (offset < end && count < list.size()) {
    const Index after = touching_ ? next_item(item, false) : item + 1;
    const Index bytes = lesser((after - item) * layout_.item_bytes - skipped, end - offset);
    list[count++] = {static_cast<const char*>(layout_.start) + item * layout_.stride + skipped,
                     bytes};
    offset += bytes;
    skipped = 0;
    item = next_item(after, true);
  }
  return {list.data(), count};
}

}  // namespace ell
