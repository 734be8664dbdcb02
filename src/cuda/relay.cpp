#include "cuda/relay.h"

namespace ell::cuda {

constexpr Index kCellBytes = sizeof(GradientSum);

Relay::Relay(const TrainingJob& job, const HistogramLayout& layout, const gpu::Stream& stream,
             Context& context)
    : layout_(layout),
      stream_(stream),
      exchange_(job, false, context),
      staged_(context.budget(), Place::kPinned,
              2 * exchange_.nodes_a_leg() * targets_of(job) * layout.cells) {}

template <class T>
std::vector<T> Relay::download(const T* from, Index count) const {
  std::vector<T> values(count);
  if (count > 0) stream_.copy(values.data(), from, count * Index{sizeof(T)});
  stream_.wait();
  return values;
}

// Pageable memory has been read by the time that its copy is queued.
template <class T>
void Relay::upload(T* to, const std::vector<T>& values) const {
  if (!values.empty()) stream_.copy(to, values.data(), std::ssize(values) * Index{sizeof(T)});
}

bool Relay::sum_exponents(const TreeState& tree) {
  constexpr Index kAnOutput = sizeof(ExponentCounts) / sizeof(Index);
  auto* on_card = reinterpret_cast<Index*>(tree.exponents);
  std::vector<Index> counts = download(on_card, tree.outputs() * kAnOutput);
  exchange_.sum(counts);
  upload(on_card, counts);
  for (int output = 0; output < tree.outputs(); ++output) {
    if (counts[output * kAnOutput + kExponentSlots - 1] > 0) return false;
  }
  return true;
}

void Relay::sum_roots(const TreeState& tree) {
  std::vector<GradientSum> sums = download(tree.sums, tree.outputs());
  exchange_.sum(sums);
  upload(tree.sums, sums);
}

// The stream keeps a lane's upload ahead of the next download into that lane.
void Relay::sum_histograms(const TreeState& tree, const NodeBatch& batch,
                           const std::vector<int>& live) {
  const Index slot_cells = tree.targets * tree.cells;
  std::vector<GradientSum*> staged(live.size());
  for (Index i = 0; i < std::ssize(live); ++i) {
    staged[i] = &staged_[i % (2 * exchange_.nodes_a_leg()) * slot_cells];
  }
  const auto on_card = [&](Index i) { return tree.histogram(batch.first_slot + live[i]); };
  const auto fetch = [&](const HistogramExchange::Leg& leg) {
    for (Index i = leg.first; i < leg.first + leg.count; ++i) {
      stream_.copy(staged[i], on_card(i), slot_cells * kCellBytes);
    }
    stream_.wait();
  };
  const auto put_back = [&](const HistogramExchange::Leg& leg) {
    if (own().first_band == own().end_band) return;
    const Band& last = layout_.bands[own().end_band - 1];
    const Index start = layout_.bands[own().first_band].start;
    const Index bytes = (last.start + last.cells() - start) * kCellBytes;
    for (Index i = leg.first; i < leg.first + leg.count; ++i) {
      for (Index at = start; at < slot_cells; at += tree.cells) {
        stream_.copy(on_card(i) + at, staged[i] + at, bytes);
      }
    }
  };
  exchange_.sum(staged, tree.cells, fetch, put_back);
}

// The winner takes the place of its band's candidate, and beats all the others.
void Relay::agree(const TreeState& tree, const NodeBatch& batch, const std::vector<int>& live) {
  std::vector<int> children;
  for (const int k : live) {
    if (batch.depth == kAboveRoots) {
      children.push_back(k);
    } else {
      children.insert(children.end(), {2 * k, 2 * k + 1});
    }
  }
  const Index bands = tree.format.used_bands;
  const Index count = (children.back() + 1) * bands;
  const int targets = tree.targets;
  std::vector<Split> candidates = download(tree.candidates, count);
  std::vector<GradientSum> sums =
      download(tree.candidate_sums, tree.searches_generally() ? count * targets : 0);

  Offers offers(std::ssize(children), targets);
  for (Index i = 0; i < std::ssize(children); ++i) {
    for (Index band = own().first_band; band < own().end_band; ++band) {
      const Index at = children[i] * bands + band;
      if (!candidates[at].choice.beats(offers.splits[i].choice)) continue;
      offers.splits[i] = candidates[at];
      std::copy_n(sums.empty() ? &candidates[at].left : &sums[at * targets], targets,
                  &offers.lefts[i * targets]);
    }
  }
  exchange_.agree(offers);
  for (Index i = 0; i < std::ssize(children); ++i) {
    const Split& best = offers.splits[i];
    if (best.choice.feature == kLeaf) continue;
    const Index at = children[i] * bands + best.choice.feature / kBandFeatures;
    candidates[at] = best;
    if (!sums.empty()) std::copy_n(&offers.lefts[i * targets], targets, &sums[at * targets]);
  }
  upload(tree.candidates, candidates);
  upload(tree.candidate_sums, sums);
}

}  // namespace ell::cuda
