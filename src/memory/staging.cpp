#include "memory/staging.h"

#include <algorithm>
#include <utility>

namespace ell {
namespace {

// Buffers grow in steps, because each new one must be pinned.
Index buffer_bytes(Index needed, Index most) {
  while (most / 8 >= greater<Index>(needed, 4096)) most /= 8;
  return most;
}

// Copies that happen between a stream's earlier and later work.
class StreamLink final : public Link {
 public:
  StreamLink(Staging& staging, Index lane_bytes, const gpu::Stream& stream)
      : staging_(staging), lane_bytes_(lane_bytes), stream_(stream) {}

  void send(char* to, const char* from, Index bytes) override { stream_.copy(to, from, bytes); }

  Span<char> borrow(Index bytes) override {
    lane_ = &staging_.next(buffer_bytes(bytes, lane_bytes_));
    return {lane_->buffer.data(), lesser(bytes, lane_bytes_)};
  }

  void send_borrowed(char* to, Span<char> buffer) override {
    stream_.copy(to, buffer.data(), buffer.size());
    lane_->stream.follow(stream_);
  }

 private:
  Staging& staging_;
  Index lane_bytes_;
  const gpu::Stream& stream_;
  const Staging::Lane* lane_ = nullptr;
};

}  // namespace

Index Staging::lane_bytes(const Budget& budget) {
  return std::clamp<Index>(budget.limit(Side::kHost) / 1024 * 64, Index{64} << 10, Index{16} << 20);
}

Staging::Lane& Staging::next(Index bytes) {
  Lane& lane = lanes_[turn_++ % lanes_.size()];
  lane.stream.wait();
  lane.buffer.reserve(budget_, Place::kPinned, bytes);
  return lane;
}

Index Staging::upload(const Layout& from, Place place, void* to, const gpu::Stream& stream,
                      Team& team) {
  StreamLink link(*this, lane_bytes_, stream);
  const Index bytes = transfer(from, place == Place::kPinned, to, link, team);
  moved_bytes_ += bytes;
  return bytes;
}

Index Staging::upload(const Packer& from, void* to, const gpu::Stream& stream, Team& team) {
  StreamLink link(*this, lane_bytes_, stream);
  moved_bytes_ += from.bytes;
  return transfer(from, to, link, team);
}

void Staging::download(const void* from, Index bytes, void* to, Place place,
                       const gpu::Stream& stream, Team& team) {
  const auto unpack = [to](Index offset, Index end, const char* buffer) {
    std::copy_n(buffer, end - offset, static_cast<char*>(to) + offset);
  };
  if (place != Place::kPinned) return download(from, {bytes, unpack}, stream, team);
  moved_bytes_ += bytes;
  stream.copy(to, from, bytes);
}

void Staging::download(const void* from, const Packer& to, const gpu::Stream& stream, Team& team) {
  moved_bytes_ += to.bytes;
  const auto bytes_from = [&](Index offset) { return lesser(lane_bytes_, to.bytes - offset); };
  const auto fetch = [&](Index offset) -> const Lane* {
    if (offset >= to.bytes) return nullptr;
    const Lane& lane = next(buffer_bytes(bytes_from(offset), lane_bytes_));
    stream.copy(lane.buffer.data(), static_cast<const char*>(from) + offset, bytes_from(offset));
    lane.stream.follow(stream);
    return &lane;
  };
  const Lane* coming = fetch(0);
  for (Index done = 0; done < to.bytes; done += lane_bytes_) {
    const Lane* lane = std::exchange(coming, fetch(done + lane_bytes_));
    lane->stream.wait();
    pack_buffer(to, done, {lane->buffer.data(), bytes_from(done)}, team);
  }
}

void Staging::wait() {
  for (Lane& lane : lanes_) lane.stream.wait();
}

}  // namespace ell
