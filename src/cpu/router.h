// Which node each row is in.
//
// For each tree, a slab keeps its own 16-bit row numbers, grouped by node, so no level moves more
// than two bytes of a row. A node that waits to be split has a place, which holds its ranges.
#pragma once

#include <vector>

#include "cpu/row_state.h"

namespace ell::cpu {

// A node's part of a slab's order. Rows whose Hessian is zero are idle: they come last, and are
// only routed.
struct RowRange {
  std::uint16_t begin;
  std::uint16_t idle;
  std::uint16_t end;
};

// What becomes of one node's rows.
struct Route {
  static constexpr int kToLeaves = -1;

  const Node* node;
  int place;  // the node's, and then its left child's
  int right;  // the right child's place, or kToLeaves
  int leaf;   // the number of the left child, or of the node if it is not split
};

class Router {
 public:
  Router(const TrainingJob& job, const RowState& rows, Context& context);

  Index bytes_a_place() const {
    return static_cast<Index>(rows_.slabs().size() * sizeof(RowRange));
  }

  // For as many `trees` as grow together.
  void reserve(int trees, int places);

  // Puts every row in each tree's root, whose place is the tree's number.
  void gather_in_roots(int first_output, int trees, bool any_idle);

  // A place is free again once its rows are routed to leaves.
  int take_place();

  void route(const std::vector<Route>& routes);

  // These leave out idle rows.
  Index count(int place) const;
  Span<const std::uint16_t> rows_of(Index slab, int tree, int place) const {
    const RowRange range = at(slab, place);
    return {order(slab, tree) + range.begin, range.idle - range.begin};
  }

 private:
  RowRange& at(Index slab, int place) const { return ranges_[slab * places_ + place]; }
  std::uint16_t* order(Index slab, int tree) const {
    return &order_[tree * rows_.rows() + rows_.slabs()[slab].first];
  }

  void widen(Index places);

  template <class Side>
  void follow(const Route& route, Index slab, Side side);

  const TrainingJob& job_;
  const RowState& rows_;
  Team& team_;
  const Kernels& kernels_;
  Budget budget_;
  Array<std::uint16_t> order_;
  Array<RowRange> ranges_;
  Index places_ = 0;
  Index heap_places_ = 0;  // with more than these, the ranges go to a file
  int unused_place_ = 0;   // the first that this grove has not taken
  std::vector<int> free_places_;
  int first_output_ = 0;
};

}  // namespace ell::cpu
