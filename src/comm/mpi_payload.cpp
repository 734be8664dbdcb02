#include "comm/mpi_payload.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <ranges>

namespace ell::mpi {
namespace {

enum Kind { kAllReduce, kAllToAll, kAllGather, kBroadcast, kMeeting };

constexpr Index kWord = sizeof(std::int64_t);

Span<char> bytes_of(Span<std::int64_t> values) {
  return {reinterpret_cast<char*>(values.data()), values.size() * kWord};
}

class AllReduce final : public Payload {
 public:
  AllReduce(const Channel& channel, Span<std::int64_t> values, Fold fold)
      : Payload(channel, bytes_of(values), kAllReduce), fold_(fold) {
    sign(values.size());
    sign(std::to_underlying(fold));
    bytes_sent_ = bytes_.size();
  }

  void post() override {
    const MPI_Op folds[] = {MPI_SUM, MPI_MIN, MPI_MAX};
    const Index piece = round_up(channel_.piece_bytes, kWord);
    for (Index at = 0; at < bytes_.size(); at += piece) {
      const auto count = static_cast<int>(lesser(piece, bytes_.size() - at) / kWord);
      MPI_Iallreduce(MPI_IN_PLACE, &bytes_[at], count, MPI_INT64_T,
                     folds[std::to_underlying(fold_)], channel_.comm, new_request());
    }
  }

 private:
  Fold fold_;
};

class AllToAll final : public Payload {
 public:
  AllToAll(const Channel& channel, const Shares& shares, char* into, Index bytes_from_each)
      : Payload(channel, {into, bytes_from_each * (channel.size - 1)}, kAllToAll),
        shares_(shares),
        bytes_from_each_(bytes_from_each) {
    shares_.resize(channel.size);
    shares_[channel.rank].clear();
    for (const auto [rank, share] : std::views::enumerate(shares_)) {
      Index bytes = 0;
      for (const Segment segment : share) bytes += segment.bytes;
      bytes_sent_ += bytes;
      if (rank == channel.rank) bytes = bytes_from_each;
      sign(bytes);
      longest_ = greater(longest_, bytes);
    }
  }

  ~AllToAll() override {
    for (MPI_Datatype& type : types_) MPI_Type_free(&type);
  }

  // Datatypes hold whole addresses, so no offset has to fit an `int`.
  void post() override {
    for (Index at = 0; at < longest_; at += channel_.piece_bytes) {
      Piece& piece = pieces_.emplace_back(channel_.size);
      const char* into = bytes_.data();
      for (int rank = 0; rank < channel_.size; ++rank) {
        if (rank == channel_.rank) continue;
        describe(shares_[rank], at, nullptr, piece.sent[rank], piece.sent_types[rank]);
        describe({{into, bytes_from_each_}}, at, bytes_.data(), piece.taken[rank],
                 piece.taken_types[rank]);
        into += bytes_from_each_;
      }
      // MPI wants two different buffers, even if one is empty.
      void* base = bytes_.empty() ? &longest_ : static_cast<void*>(bytes_.data());
      MPI_Ialltoallw(MPI_BOTTOM, piece.sent.data(), piece.zeros.data(), piece.sent_types.data(),
                     base, piece.taken.data(), piece.zeros.data(), piece.taken_types.data(),
                     channel_.comm, new_request());
    }
  }

  void leave_caller() override {
    Payload::leave_caller();
    for (std::vector<Segment>& share : shares_) {
      std::vector<char>& copy = copies_.emplace_back();
      for (const Segment segment : share) copy.append_range(Span(segment.from, segment.bytes));
      share = {{copy.data(), std::ssize(copy)}};
    }
  }

 private:
  // MPI reads these until the call is over.
  struct Piece {
    explicit Piece(int size)
        : zeros(size),
          sent(size),
          taken(size),
          sent_types(size, MPI_BYTE),
          taken_types(sent_types) {}

    std::vector<int> zeros, sent, taken;
    std::vector<MPI_Datatype> sent_types, taken_types;
  };

  // Sets `count` and `type` to one piece of the segments' bytes, after the first `skip`.
  void describe(const std::vector<Segment>& segments, Index skip, const char* base, int& count,
                MPI_Datatype& type) {
    std::vector<int> lengths;
    std::vector<MPI_Aint> offsets;
    for (Index room = channel_.piece_bytes; const Segment segment : segments) {
      const Index length = lesser(segment.bytes - skip, room);
      if (length > 0) {
        lengths.push_back(static_cast<int>(length));
        offsets.push_back(std::bit_cast<MPI_Aint>(segment.from + skip) -
                          std::bit_cast<MPI_Aint>(base));
        room -= length;
      }
      skip = greater<Index>(skip - segment.bytes, 0);
    }
    if (lengths.empty()) return;
    MPI_Type_create_hindexed(static_cast<int>(lengths.size()), lengths.data(), offsets.data(),
                             MPI_BYTE, &type);
    MPI_Type_commit(&type);
    types_.push_back(type);
    count = 1;
  }

  Shares shares_;
  Index bytes_from_each_;
  Index longest_ = 0;
  std::deque<Piece> pieces_;
  std::vector<MPI_Datatype> types_;
  std::deque<std::vector<char>> copies_;
};

class AllGather final : public Payload {
 public:
  AllGather(const Channel& channel, Span<char> all, const std::vector<Index>& counts)
      : Payload(channel, all, kAllGather), starts_{0} {
    for (const Index count : counts) {
      sign(count);
      starts_.push_back(starts_.back() + count);
    }
    bytes_sent_ = counts.at(channel.rank);
  }

  void post() override {
    for (Index at = 0; at < starts_.back(); at += channel_.piece_bytes) {
      const auto within = [&](Index offset) {
        return static_cast<int>(std::clamp<Index>(offset - at, 0, channel_.piece_bytes));
      };
      Piece& piece = pieces_.emplace_back();
      for (const auto [start, end] : starts_ | std::views::pairwise) {
        piece.offsets.push_back(within(start));
        piece.counts.push_back(within(end) - within(start));
      }
      MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_BYTE, &bytes_[at], piece.counts.data(),
                      piece.offsets.data(), MPI_BYTE, channel_.comm, new_request());
    }
  }

 private:
  struct Piece {
    std::vector<int> counts, offsets;
  };

  std::vector<Index> starts_;
  std::deque<Piece> pieces_;
};

class Broadcast final : public Payload {
 public:
  Broadcast(const Channel& channel, Span<char> bytes, int root)
      : Payload(channel, bytes, kBroadcast), root_(root) {
    sign(bytes.size());
    sign(root);
    bytes_sent_ = root == channel.rank ? bytes.size() : 0;
  }

  void post() override {
    for (Index at = 0; at < bytes_.size(); at += channel_.piece_bytes) {
      MPI_Ibcast(&bytes_[at], static_cast<int>(lesser(channel_.piece_bytes, bytes_.size() - at)),
                 MPI_BYTE, root_, channel_.comm, new_request());
    }
  }

 private:
  int root_;
};

class Meeting final : public Payload {
 public:
  Meeting(const Channel& channel, Index purpose) : Payload(channel, {}, kMeeting) { sign(purpose); }
  void post() override {}
};

}  // namespace

Payload::Payload(const Channel& channel, Span<char> bytes, Index kind)
    : channel_(channel), bytes_(bytes), signature_(derive(channel.piece_bytes, kind)) {}

bool Payload::test() {
  int is_over = 0;
  MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &is_over, MPI_STATUSES_IGNORE);
  return is_over != 0;
}

void Payload::leave_caller() {
  copy_.assign(bytes_.begin(), bytes_.end());
  bytes_ = copy_;
}

std::unique_ptr<Payload> all_reduce(const Channel& channel, Span<std::int64_t> values, Fold fold) {
  return std::make_unique<AllReduce>(channel, values, fold);
}

std::unique_ptr<Payload> all_to_all(const Channel& channel, const Shares& shares, char* into,
                                    Index bytes_from_each) {
  return std::make_unique<AllToAll>(channel, shares, into, bytes_from_each);
}

std::unique_ptr<Payload> all_gather(const Channel& channel, Span<char> all,
                                    const std::vector<Index>& counts) {
  return std::make_unique<AllGather>(channel, all, counts);
}

std::unique_ptr<Payload> broadcast(const Channel& channel, Span<char> bytes, int root) {
  return std::make_unique<Broadcast>(channel, bytes, root);
}

std::unique_ptr<Payload> meeting(const Channel& channel, Index purpose) {
  return std::make_unique<Meeting>(channel, purpose);
}

}  // namespace ell::mpi
