#include "cpu/router.h"

#include <numeric>

namespace ell::cpu {
namespace {

// In what follows, a side is 0 for the left and 1 for the right.
ELL_SHARED std::uint8_t side_of(const Node& node, unsigned symbol) {
  return node.sends_left(symbol) ? 0 : 1;
}

// For each value of the byte that holds the split feature's symbol, or its low half.
using Sides = std::array<std::uint8_t, kSymbols>;

Sides sides_of(const Node& node, BandBytes band) {
  const int shift = band.shift_of(node.feature % kBandFeatures);
  const unsigned mask = (1U << band.bits) - 1;
  Sides sides;
  for (unsigned byte = 0; byte < kSymbols; ++byte)
    sides[byte] = side_of(node, byte >> shift & mask);
  return sides;
}

// Calls `use` with a function that gives a row's side.
template <class Use>
void with_dense_sides(const Node& node, BandBytes band, const Sides& sides, const PageView& page,
                      Use use) {
  const Symbol* low =
      page.by_column + band.byte_of(node.feature % kBandFeatures) * page.column_stride;
  if (band.bits <= 8) return use([low, &sides](size_t row) { return sides[low[row]]; });
  use([low, high = low + page.column_stride, &sides, bin = node.bin](size_t row) {
    const int beyond_bin = (high[row] << 8 | low[row]) > bin ? 1 : 0;
    const int small = high[row] == 0 ? 1 : 0;
    return (small & sides[low[row]]) | ((1 - small) & beyond_bin);
  });
}

// The same for a sparse slab. Most rows have the omitted symbol, so only the others are marked.
class SparseSides {
 public:
  SparseSides(const TrainingJob& job, const PageView& page) : job_(job), page_(page) {}

  template <class Use>
  void with(const Node& node, Use use) {
    if (differs_.empty()) differs_.resize(page_.rows);
    const std::uint8_t usual = side_of(node, job_.format.omitted[node.feature]);
    const SparseColumn column = page_.sparse_column(node.feature);
    std::uint8_t* differs = differs_.data();
    for (int i = 0; i < column.count; ++i) {
      differs[column.row(i)] = side_of(node, column.symbols[i]) ^ usual;
    }
    use([=](size_t row) { return differs[row] ^ usual; });
    std::ranges::fill(differs_, 0);
  }

 private:
  const TrainingJob& job_;
  const PageView& page_;
  std::vector<std::uint8_t> differs_;
};

// A bit for each of up to 64 rows.
template <class Side>
ELL_SHARED std::uint64_t side_bits(const std::uint16_t* rows, Index count, Side side) {
  std::uint64_t bits = 0;
#pragma GCC unroll 16
  for (Index i = count - 1; i >= 0; --i) bits = 2 * bits + side(rows[i]);
  return bits;
}

// Stable, so that a node's rows are always read in address order, and its idle ones stay last. All
// sides are found before any row moves, so that no read waits to learn the address of a write.
template <class Side>
std::array<RowRange, 2> partition(std::uint16_t* rows, RowRange range, Side side,
                                  const Kernels& kernels) {
  std::array<std::uint16_t, Slab::kMostRows> right;
  std::array<std::uint64_t, Slab::kMostRows / 64> bits;
  Index rights = 0;
  const auto part = [&](Index begin, Index end) {
    Index top = begin;
    for (; top + 64 <= end; top += 64) bits[(top - begin) / 64] = side_bits(rows + top, 64, side);
    if (top < end) bits[(top - begin) / 64] = side_bits(rows + top, end - top, side);
    return rights += kernels.partition(rows + begin, end - begin, bits.data(),
                                       rows + begin - rights, right.data() + rights);
  };
  const Index busy_rights = part(range.begin, range.idle);
  const Index middle = range.end - part(range.idle, range.end);
  std::copy_n(right.data(), rights, rows + middle);
  const auto narrow = [](Index place) { return static_cast<std::uint16_t>(place); };
  return {RowRange{range.begin, narrow(range.idle - busy_rights), narrow(middle)},
          RowRange{narrow(middle), narrow(middle + busy_rights), range.end}};
}

}  // namespace

// The place of the rows' state allows for one tree's order.
Router::Router(const TrainingJob& job, const RowState& rows, Context& context)
    : job_(job),
      rows_(rows),
      team_(context.team()),
      kernels_(kernels_for(context.instructions())),
      budget_(context.budget()),
      order_(budget_, rows.place(), job.rows) {}

void Router::reserve(int trees, int places) {
  // Histograms may take three quarters of the room.
  const bool fits = Index{2} * trees * job_.rows <= budget_.room(Side::kHost) / 8;
  order_.reserve(budget_, fits ? Place::kHeap : Place::kMapped, trees * job_.rows);
  heap_places_ =
      greater<Index>(places, budget_.room(Side::kHost) / 32 / greater<Index>(bytes_a_place(), 1));
  widen(places);
}

void Router::widen(Index places) {
  const auto slabs = static_cast<Index>(rows_.slabs().size());
  Array<RowRange> wider(budget_, places <= heap_places_ ? Place::kHeap : Place::kMapped,
                        slabs * places);
  for (Index slab = 0; slab < slabs; ++slab) {
    std::copy_n(ranges_.data() + slab * places_, places_, &wider[slab * places]);
  }
  ranges_ = std::move(wider);
  places_ = places;
}

int Router::take_place() {
  if (free_places_.empty()) {
    if (unused_place_ == places_) widen(2 * places_);
    return unused_place_++;
  }
  const int place = free_places_.back();
  free_places_.pop_back();
  return place;
}

void Router::gather_in_roots(int first_output, int trees, bool any_idle) {
  first_output_ = first_output;
  unused_place_ = trees;
  free_places_.clear();
  const Index steps = trees * (any_idle ? job_.rows * 3 : job_.rows / 8);
  team_.run(static_cast<Index>(rows_.slabs().size()), steps, [&](Index index, int) {
    const Slab& slab = rows_.slabs()[index];
    const auto count = static_cast<std::uint16_t>(slab.page.rows);
    std::uint16_t* rows = order(index, 0);
    std::iota(rows, rows + count, std::uint16_t{0});
    RowRange all{0, count, count};
    if (any_idle) {
      const Gradient* gradients = rows_.gradients(first_output) + slab.first;
      all.idle =
          partition(
              rows, all, [=](size_t row) { return gradients[row].h > 0 ? 0 : 1; }, kernels_)[0]
              .end;
    }
    for (int tree = 0; tree < trees; ++tree) {
      if (tree > 0) std::copy_n(rows, count, order(index, tree));
      at(index, tree) = all;
    }
  });
}

Index Router::count(int place) const {
  Index rows = 0;
  for (Index i = place; i < ranges_.size(); i += places_)
    rows += ranges_[i].idle - ranges_[i].begin;
  return rows;
}

template <class Side>
void Router::follow(const Route& route, Index slab, Side side) {
  const RowRange range = at(slab, route.place);
  std::uint16_t* rows = order(slab, route.node->tree);
  if (route.right != Route::kToLeaves) {
    const std::array<RowRange, 2> children = partition(rows, range, side, kernels_);
    at(slab, route.place) = children[0];
    at(slab, route.right) = children[1];
    return;
  }
  Gradient* gradients =
      rows_.gradients(first_output_ + route.node->tree) + rows_.slabs()[slab].first;
  const int leaf = route.leaf;
#pragma GCC unroll 4
  for (size_t i = range.begin; i < range.end; ++i) {
    RowState::note_leaf(gradients[rows[i]], leaf + side(rows[i]));
  }
}

void Router::route(const std::vector<Route>& routes) {
  const RowFormat& format = job_.format;
  const auto band_of = [&](const Node& node) { return format.bands[node.feature / kBandFeatures]; };
  std::vector<Sides> sides(routes.size());
  std::vector<int> features;
  Index moved = 0;
  for (size_t k = 0; k < routes.size(); ++k) {
    for (Index i = routes[k].place; i < ranges_.size(); i += places_) {
      moved += ranges_[i].end - ranges_[i].begin;
    }
    if (routes[k].right == Route::kToLeaves) free_places_.push_back(routes[k].place);
    const Node& node = *routes[k].node;
    if (!node.is_split() || format.is_sparse()) continue;
    sides[k] = sides_of(node, band_of(node));
    if (rows_.on_disk()) features.push_back(node.feature);
  }
  std::ranges::sort(features);
  features.erase(std::ranges::unique(features).begin(), features.end());

  team_.run(static_cast<Index>(rows_.slabs().size()), moved * 3, [&](Index slab, int) {
    if (rows_.on_disk()) prefetch_columns(rows_.slabs(), slab, format, features);
    const PageView& page = rows_.slabs()[slab].page;
    SparseSides sparse(job_, page);
    for (size_t k = 0; k < routes.size(); ++k) {
      const Node& node = *routes[k].node;
      const RowRange range = at(slab, routes[k].place);
      const auto use = [&](auto side) { follow(routes[k], slab, side); };
      if (!node.is_split() || range.begin == range.end) {
        use([](size_t /*row*/) { return 0; });
      } else if (format.is_sparse()) {
        sparse.with(node, use);
      } else {
        with_dense_sides(node, band_of(node), sides[k], page, use);
      }
    }
  });
}

}  // namespace ell::cpu
