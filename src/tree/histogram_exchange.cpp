#include "tree/histogram_exchange.h"

#include <algorithm>
#include <numeric>

#include "memory/transfer.h"

namespace ell {
namespace {

constexpr Index kCellBytes = sizeof(GradientSum);

// A leg is long enough for its messages to reach the full rate, and stays in the last-level cache.
Index nodes_in_a_leg(const TrainingJob& job, Context& context) {
  constexpr Index kMostBytes = Index{4} << 20;
  constexpr Index kMostNodes = 512;
  Comm& comm = context.comm();
  std::vector<int> all(job.features.size());
  std::ranges::iota(all, 0);
  const FeatureShares shares(job.features, all, false, comm.size());
  Index largest = 1;
  for (int rank = 0; rank < comm.size(); ++rank) largest = greater(largest, shares.cells_of(rank));
  const Index bytes = lesser(kMostBytes, context.budget().room(Side::kHost) / 32);
  const Index a_node = largest * comm.size() * targets_of(job) * kCellBytes;
  return comm.min(std::clamp<Index>(bytes / a_node, 1, kMostNodes));
}

template <class T>
Segment segment_of(const T* values, Index count) {
  return {reinterpret_cast<const char*>(values), count * Index{sizeof(T)}};
}

}  // namespace

int agreed_trees(int trees, Comm& comm) { return static_cast<int>(comm.min(trees)); }

Schedule agreed_schedule(const TreeSettings& settings, int trees, Index slots, int widest,
                         Comm& comm) {
  slots = comm.min(slots);
  widest = static_cast<int>(comm.min(widest));
  if (!settings.is_best_first()) return {settings.max_depth, slots, widest, trees};
  return Schedule::for_leaves(settings.max_depth, Index{settings.max_leaves} * trees, slots, widest,
                              trees);
}

HistogramExchange::HistogramExchange(const TrainingJob& job, bool is_compact, Context& context)
    : job_(job),
      context_(context),
      comm_(context.comm()),
      targets_(targets_of(job)),
      is_compact_(is_compact),
      sampler_(job.sampling, std::ssize(job.features)),
      nodes_a_leg_(nodes_in_a_leg(job, context)) {}

void HistogramExchange::start_round(int round) {
  if (shares_ && sampler_.columns_a_tree() == std::ssize(job_.features)) return;
  sampler_.start_round(round);
  shares_.emplace(job_.features, sampler_.columns(), is_compact_, comm_.size());
  own_ = shares_->features_of(comm_.rank());
}

void HistogramExchange::sum(Span<Index> counts) { comm_.all_reduce(counts, Fold::kSum); }

void HistogramExchange::sum(Span<GradientSum> sums) {
  sum(Span<Index>(&sums[0].g, 2 * sums.size()));
}

void HistogramExchange::sum(Span<GradientSum* const> histograms, Index target_stride,
                            const Stage& fill, const Stage& use) {
  const auto leg_at = [&](Index number) {
    const Index first = number * nodes_a_leg_;
    return Leg{first, lesser(nodes_a_leg_, histograms.size() - first),
               static_cast<int>(number % 2)};
  };
  std::array<std::unique_ptr<Exchange>, 2> travelling;
  const Index legs = divide_up(histograms.size(), nodes_a_leg_);
  for (Index number = 0; number <= legs; ++number) {
    if (number < legs) {
      const Leg leg = leg_at(number);
      fill(leg);
      Lane& lane = lanes_[leg.lane];
      lane.layers.clear();
      for (Index i = 0; i < leg.count * targets_; ++i) {
        lane.layers.push_back(histograms[leg.first + i / targets_] + i % targets_ * target_stride);
      }
      travelling[leg.lane] = send(lane);
    }
    if (number == 0) continue;
    const Leg leg = leg_at(number - 1);
    travelling[leg.lane]->wait();
    add_received(lanes_[leg.lane]);
    use(leg);
  }
}

std::unique_ptr<Exchange> HistogramExchange::send(Lane& lane) {
  const FeatureShares& shares = *shares_;
  const int ranks = comm_.size();
  const auto layers = std::ssize(lane.layers);
  const auto is_packed = [&](int rank) {
    return !shares.is_kept_as_it_travels() ||
           !travels_in_place(layers, shares.cells_of(rank) * kCellBytes);
  };
  std::vector<int> receivers;
  std::vector<Index> places(ranks);  // among the packed cells
  Index packed = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    if (rank == comm_.rank() || shares.cells_of(rank) == 0) continue;
    receivers.push_back(rank);
    places[rank] = packed;
    packed += is_packed(rank) ? layers * shares.cells_of(rank) : 0;
  }
  const Index from_each = layers * shares.cells_of(comm_.rank());
  lane.packed.reserve(context_.budget(), Place::kHeap, packed);
  lane.received.reserve(context_.budget(), Place::kHeap, (ranks - 1) * from_each);

  context_.team().run(packed > 0 ? layers : 0, 2 * packed, [&](Index i, int) {
    for (const int rank : receivers) {
      if (!is_packed(rank)) continue;
      shares.pack(shares.first_strip(rank), shares.end_strip(rank), lane.layers[i],
                  &lane.packed[places[rank] + i * shares.cells_of(rank)]);
    }
  });
  Shares parts(ranks);
  for (const int rank : receivers) {
    const Index cells = shares.cells_of(rank);
    if (is_packed(rank)) {
      parts[rank].push_back(segment_of(&lane.packed[places[rank]], layers * cells));
      continue;
    }
    for (const GradientSum* layer : lane.layers) {
      parts[rank].push_back(segment_of(layer + shares.start_of(shares.first_strip(rank)), cells));
    }
  }
  return comm_.start_all_to_all(parts, reinterpret_cast<char*>(lane.received.data()),
                                from_each * kCellBytes);
}

void HistogramExchange::add_received(const Lane& lane) {
  const FeatureShares& shares = *shares_;
  const Index top = shares.first_strip(comm_.rank());
  const Index strips = shares.end_strip(comm_.rank()) - top;
  const Index cells = shares.cells_of(comm_.rank());
  const auto layers = std::ssize(lane.layers);
  const Index others = comm_.size() - 1;
  const Index parts = lesser<Index>(strips, context_.team().size());
  context_.team().run(layers * parts, 2 * others * layers * cells, [&](Index task, int) {
    const Index first = top + strips * (task % parts) / parts;
    const Index end = top + strips * (task % parts + 1) / parts;
    const Index start = task / parts * cells + shares.start_of(first) - shares.start_of(top);
    for (Index other = 0; other < others; ++other) {
      shares.add(first, end, &lane.received[other * layers * cells + start],
                 lane.layers[task / parts]);
    }
  });
}

// A message is the splits, and then the sums of each one's targets after the first.
void HistogramExchange::agree(Offers& offers) {
  const auto nodes = std::ssize(offers.splits);
  const Index split_bytes = nodes * Index{sizeof(Split)};
  const Index left_bytes = (targets_ - 1) * kCellBytes;
  std::vector<char> mine(split_bytes + nodes * left_bytes);
  for (Index i = 0; i < nodes; ++i) {
    const GradientSum* lefts = &offers.lefts[i * targets_];
    offers.splits[i].left = lefts[0];
    std::memcpy(mine.data() + split_bytes + i * left_bytes, lefts + 1, left_bytes);
  }
  std::memcpy(mine.data(), offers.splits.data(), split_bytes);
  const std::vector<char> all = comm_.all_gather_equal<char>(mine);

  for (const char* theirs = all.data(); theirs < all.data() + all.size(); theirs += mine.size()) {
    for (Index i = 0; i < nodes; ++i) {
      Split split;
      std::memcpy(&split, theirs + i * sizeof split, sizeof split);
      if (!split.choice.beats(offers.splits[i].choice)) continue;
      offers.splits[i] = split;
      GradientSum* lefts = &offers.lefts[i * targets_];
      lefts[0] = split.left;
      std::memcpy(lefts + 1, theirs + split_bytes + i * left_bytes, left_bytes);
    }
  }
}

}  // namespace ell
