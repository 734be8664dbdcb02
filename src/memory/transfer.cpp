#include "memory/transfer.h"

#include <algorithm>
#include <array>

namespace ell {
namespace {

constexpr Index kListSegments = 1024;
constexpr Index kLeastBytesATask = Index{16} << 10;
constexpr Index kBytesATask = Index{128} << 10;

// Calls `take(list, offset)` on the stream's bytes from `offset` to `end`, one full list at a time.
// It returns the offset after its segments.
template <class Take>
void for_each_list(const Segments& segments, Index offset, Index end, Take take) {
  std::array<Segment, kListSegments> room;
  while (offset < end) offset = take(segments.list(offset, end, room), offset);
}

// Short segments each miss the cache, so they are asked for well before they are copied.
Index pack(Span<Segment> list, char* buffer, Index offset) {
  constexpr Index kAhead = 16;
  constexpr Index kLine = 64;
  for (Index i = -kAhead; i < list.size(); ++i) {
    if (i + kAhead < list.size()) {
      const Segment coming = list[i + kAhead];
      for (Index byte = 0; byte < lesser(coming.bytes, 4 * kLine); byte += kLine) {
        __builtin_prefetch(coming.from + byte, 0, 2);
      }
    }
    if (i < 0) continue;
    std::memcpy(buffer + offset, list[i].from, list[i].bytes);
    offset += list[i].bytes;
  }
  return offset;
}

}  // namespace

void pack_buffer(const Packer& packer, Index offset, Span<char> buffer, Team& team) {
  const Index even_share = round_up(buffer.size() / (Index{4} * team.size()), kLeastBytesATask);
  const Index step = std::clamp(even_share, kLeastBytesATask, kBytesATask);
  team.run(divide_up(buffer.size(), step), buffer.size(), [&](Index task, int) {
    const Index first = task * step;
    packer.pack(offset + first, offset + lesser(first + step, buffer.size()), &buffer[first]);
  });
}

Index transfer(const Packer& from, void* to, Link& link, Team& team) {
  for (Index done = 0; done < from.bytes;) {
    const Span<char> buffer = link.borrow(from.bytes - done);
    pack_buffer(from, done, buffer, team);
    link.send_borrowed(static_cast<char*>(to) + done, buffer);
    done += buffer.size();
  }
  return from.bytes;
}

Index transfer(const Layout& from, bool pinned, void* to, Link& link, Team& team) {
  const Segments segments(from);
  const Index total = segments.bytes();
  char* target = static_cast<char*>(to);
  if (pinned && (segments.count() == 1 || total >= segments.count() * kLeastDirectRun)) {
    for_each_list(segments, 0, total, [&](Span<Segment> list, Index offset) {
      for (const Segment& segment : list) {
        link.send(target + offset, segment.from, segment.bytes);
        offset += segment.bytes;
      }
      return offset;
    });
    return total;
  }
  const auto pack_segments = [&](Index first, Index end, char* buffer) {
    for_each_list(segments, first, end, [&](Span<Segment> list, Index offset) {
      return first + pack(list, buffer, offset - first);
    });
  };
  return transfer(Packer{total, pack_segments}, to, link, team);
}

}  // namespace ell
