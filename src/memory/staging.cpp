#include "memory/staging.h"

#include <algorithm>

namespace ell {
namespace {

// Copies that happen between a stream's earlier and later work.
class StreamLink final : public Link {
 public:
  StreamLink(Staging& staging, Index lane_bytes, const gpu::Stream& stream)
      : staging_(staging), lane_bytes_(lane_bytes), stream_(stream) {}

  void send(char* to, const char* from, Index bytes) override { stream_.copy(to, from, bytes); }

  Span<char> borrow(Index bytes) override {
    // Buffers grow in steps, because each new one must be pinned.
    Index size = lane_bytes_;
    while (size / 8 >= greater<Index>(bytes, 4096)) size /= 8;
    lane_ = &staging_.next(size);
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
  StreamLink link(*this, lane_bytes(budget_), stream);
  const Index bytes = transfer(from, place == Place::kPinned, to, link, team);
  moved_bytes_ += bytes;
  return bytes;
}

Index Staging::upload(const Packer& from, void* to, const gpu::Stream& stream, Team& team) {
  StreamLink link(*this, lane_bytes(budget_), stream);
  moved_bytes_ += from.bytes;
  return transfer(from, to, link, team);
}

void Staging::download(const void* from, Index bytes, void* to, Place place,
                       const gpu::Stream& stream) {
  moved_bytes_ += bytes;
  if (place == Place::kPinned) return stream.copy(to, from, bytes);
  const Index step = lane_bytes(budget_);
  for (Index done = 0; done < bytes; done += step) {
    char* buffer = next(step).buffer.data();
    stream.copy(buffer, static_cast<const char*>(from) + done, lesser(step, bytes - done));
    stream.wait();
    std::memcpy(static_cast<char*>(to) + done, buffer, lesser(step, bytes - done));
  }
}

void Staging::wait() {
  for (Lane& lane : lanes_) lane.stream.wait();
}

}  // namespace ell
