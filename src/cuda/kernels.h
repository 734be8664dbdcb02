// The steps of growing a tree on the GPU. Each only queues work: everything that one step decides
// for the next stays on the card, so a whole round can be replayed as one graph.
#pragma once

#include "cuda/queue.h"
#include "data/histogram_layout.h"
#include "loss/loss.h"
#include "tree/schedule.h"
#include "tree/split_rule.h"

namespace ell::cuda {

constexpr int kWidestBatch = 512;

// The batch whose one "child" is the root.
constexpr NodeBatch kRootBatch{-1, 0, 1, 0, false};

struct TreeHeader {
  SplitRule rule;
  int nodes;  // 0 before the first tree
  int published;
  NodeRange frontiers[kMostDepth];  // by depth
  unsigned long long exponents[2][kExponentSlots];
  unsigned long long gathered_bytes;  // in the whole fit
};

// Histograms hold no counts, so the child with less Hessian is taken to have fewer rows.
ELL_SHARED int lighter_side(const Node& parent, const Node& left) {
  return left_is_heavier(left.sum, parent.sum) ? 1 : 0;
}

struct TreeState {
  TreeHeader* header;
  Node* nodes;
  GradientSum* histograms;
  Index slot_cells;
  const Band* bands;
  int used_bands;
  Split* candidates;  // [child of the batch][band]

  ELL_SHARED NodeRange nodes_of(const NodeBatch& batch) const {
    const NodeRange frontier = header->frontiers[batch.depth];
    return {frontier.first + batch.offset, lesser(batch.width, frontier.count - batch.offset)};
  }

  ELL_SHARED int built_side(const Node& parent) const {
    return lighter_side(parent, nodes[parent.left]);
  }
};

// A node's rows in one page. Those of its built child are listed in the node's own stretch of the
// list, in any order.
struct alignas(16) NodeRows {
  int rows;
  int begin;
  int listed;
};

struct alignas(16) ListedRow {
  Gradient gradient;
  int row;
};

struct NodeAt {
  int depth;
  int id;
};

// One page, and its rows' state for one output.
struct PageState {
  PageView page;
  double* margins;
  Gradient* gradients;
  Index output_stride;  // of those two
  void* places;         // each row's node
  bool wide_places;     // 32 bits each, not 16
  NodeRows* node_rows;
  Index node_stride;
  int counted_nodes;  // at each depth: a power of two that no frontier exceeds
  ListedRow* list;
  std::uint32_t* marks;     // if not null, routing sets a bit here for each listed row
  const int* column_ranks;  // if not null, only the split columns are here
  unsigned row_step;        // along a column: more than 1 if that is read from the rows

  ELL_SHARED const Symbol* column(int feature) const {
    return page.by_column +
           (column_ranks != nullptr ? column_ranks[feature] : feature) * page.column_stride;
  }

  ELL_SHARED unsigned place_of(int row) const {
    return wide_places ? static_cast<const std::uint32_t*>(places)[row]
                       : static_cast<const std::uint16_t*>(places)[row];
  }

  ELL_SHARED void set_place(int row, unsigned node) const {
    if (wide_places) {
      static_cast<std::uint32_t*>(places)[row] = node;
    } else {
      static_cast<std::uint16_t*>(places)[row] = static_cast<std::uint16_t>(node);
    }
  }

  // A frontier's nodes are consecutive, so their last bits tell them apart.
  ELL_SHARED NodeRows& rows_of(NodeAt node) const {
    return node_rows[(node.depth * counted_nodes + (node.id & (counted_nodes - 1))) * node_stride];
  }
};

void start_margins(const Queue& queue, const PageState& state, double intercept);
void compute_gradients(const Queue& queue, const PageState& state, const Loss& loss);
void count_exponents(const Queue& queue, const PageState& state, const TreeState& tree);

// For one output: adds the last tree's leaves, if there is one, then does the two steps above.
void advance(const Queue& queue, const PageState& state, const TreeState& tree, const Loss& loss);

// Makes the tree's rule from the counted exponents, and clears them.
void plant(const Queue& queue, const TreeState& tree, const TreeSettings& settings, Units units);

// Moves the batch's rows to their children and, unless it is the last, lists the built ones'.
void route(const Queue& queue, const PageState& state, const TreeState& tree,
           const NodeBatch& batch);

struct Packing {
  int* ranks;  // the marked rows before each word of their bits, and then the total
  int* rows;   // the marked rows, in order
};

void mark_node(const Queue& queue, const PageState& state, int node);
void rank_marked(const Queue& queue, const PageState& state, Packing packing);

// Renumbers the listed rows as they will lie once they are packed. The batch's width must be exact.
void renumber_listed(const Queue& queue, const PageState& state, const TreeState& tree,
                     const NodeBatch& batch, Packing packing);

// Packs the marked rows from host memory that the card can read.
void gather_marked(const Queue& queue, const PageView& page, const TreeState& tree, Packing packing,
                   Symbol* to);

// Rows in the hold.
struct Guests {
  Symbol* symbols;
  Gradient* gradients;
  int* home_rows;  // within the sections that they came from
  void* places;
  int rows;
};

// Copies the marked rows' gradients and numbers.
void embark(const Queue& queue, const PageState& state, Packing packing, const Guests& guests);

// Writes the guests' leaves home. With a `loss`, it leaves them their gradients for the next tree.
void disembark(const Queue& queue, const PageState& home, const Guests& guests,
               const TreeState& tree, const Loss* loss);

void put_in_node(const Queue& queue, const PageState& state, NodeAt node);

// Adds the listed rows, or all for the root, to histograms that started at zero.
void build_histograms(const Queue& queue, const PageState& state, const TreeState& tree,
                      const NodeBatch& batch);

// Derives the other children's histograms, splits all the children, and makes them a frontier.
void split_children(const Queue& queue, const TreeState& tree, const NodeBatch& batch,
                    int max_depth);

void add_leaves(const Queue& queue, const PageState& state, const TreeState& tree);

// Writes the tree to the next of `places` stretches of a ring, `capacity` nodes each.
void publish(const Queue& queue, const TreeState& tree, Node* ring, int places, int capacity);

}  // namespace ell::cuda
