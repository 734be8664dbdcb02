// What the kernels work on. The trees that grow together share one array of nodes, with their roots
// first, so that a batch of nodes, and a launch, covers them all. Either there are several trees,
// or one has several targets.
#pragma once

#include "data/row_format.h"
#include "tree/constraints.h"
#include "tree/monotone_rule.h"
#include "tree/schedule.h"

namespace ell::cuda {

constexpr int kWidestBatch = 512;
constexpr int kMostTrees = 256;
constexpr int kGroupBytes = 32;  // of a row, that one block adds to histograms

// The depth of the batch whose "children" are the roots.
constexpr int kAboveRoots = -1;
constexpr NodeBatch root_batch(int trees) { return {kAboveRoots, 0, trees, 0, false}; }

struct TreeHeader {
  int nodes;                          // 0 before the first tree
  unsigned planted;                   // sets of trees, in the whole fit
  unsigned long long gathered_bytes;  // in the whole fit
  NodeRange frontiers[kMostDepth];    // by depth
};

// Where a byte of a row is counted: the cell of symbol 0 of its feature, or of both if it has two.
// Negative for none.
struct alignas(16) ByteCells {
  int low;
  int high;
  int group_symbols;  // the values that any byte of its group can have
};

struct WideFeature {
  int byte;
  int cell;
};

struct FormatView {
  const Band* bands;
  int used_bands;
  const BandBytes* band_bytes;  // null if each feature is one byte, or the rows are sparse
  const ByteCells* byte_cells;
  int groups;
  const WideFeature* wide;
  int wide_features;
  const std::uint16_t* omitted;  // null unless the rows are sparse
  int features;
  bool has_long_bands;             // of more than 256 symbols
  const std::uint8_t* round_mask;  // null if every feature is used
  std::uint8_t* node_masks;        // [child of the batch][band]; null if they are the round's
  const std::uint8_t* cell_mask;   // the round's mask with a bit for each cell, if rows scatter

  // Whether some cells are too many for shared memory.
  ELL_SHARED bool scatters() const { return omitted != nullptr || wide_features > 0; }
};

using ExponentCounts = unsigned long long[2][kExponentSlots];

// A node that a batch has made. Its number in the batch is twice its parent's plus its side.
struct Child {
  int id;  // negative if the parent is a leaf
  int tree;
  int slot;
  int built_slot;  // its own, or its sibling's
};

// The fewest rows of a node whose counters have carried. A kernel's threads must agree on that, so
// they go by what was known before it began.
struct CarriedRows {
  int known;
  int latest;
};

struct TreeState {
  TreeHeader* header;
  Node* nodes;
  int trees;
  int targets;
  SplitRule* rules;           // for each tree or target
  ExponentCounts* exponents;  // likewise
  GradientSum* sums;  // [node][target]; with one target, only the roots' while they are summed
  double* values;     // [node][target], with several
  GradientSum* histograms;  // [slot][target][cell]
  Index cells;
  FormatView format;
  Split* candidates;              // [child of the batch][band]
  GradientSum* candidate_sums;    // the same by [target], of the left side
  const std::int8_t* directions;  // of each feature; null unless some are monotone
  Bounds* bounds;                 // of each node, if so
  Interactions interactions;
  SetBits* open_sets;         // [node][word]
  CarriedRows* carried_rows;  // for each group
  int owned_from;  // from this depth one block builds most nodes, and batches clear their own slots

  ELL_SHARED int outputs() const { return trees * targets; }

  // The usual search takes a node's sums from its histogram. The others must be told them.
  ELL_SHARED bool searches_generally() const {
    return targets > 1 || format.has_long_bands || directions != nullptr;
  }
  ELL_SHARED bool needs_root_sums() const {
    return searches_generally() || format.omitted != nullptr || format.round_mask != nullptr;
  }

  ELL_SHARED GradientSum* histogram(int slot, int target = 0) const {
    return histograms + (Index{slot} * targets + target) * cells;
  }

  ELL_SHARED const GradientSum* sums_of(int node) const {
    return targets > 1 ? sums + Index{node} * targets : &nodes[node].sum;
  }

  ELL_SHARED NodeRange nodes_of(const NodeBatch& batch) const {
    if (batch.depth == kAboveRoots) return {0, trees};
    const NodeRange frontier = header->frontiers[batch.depth];
    return {frontier.first + batch.offset, lesser(batch.width, frontier.count - batch.offset)};
  }

  ELL_SHARED int built_side(const Node& parent) const {
    return lighter_side(parent, nodes[parent.left]);
  }

  ELL_SHARED static int children_of(const NodeBatch& batch) {
    return batch.depth == kAboveRoots ? batch.width : 2 * batch.width;
  }

  ELL_SHARED Child child(const NodeBatch& batch, int number) const {
    if (batch.depth == kAboveRoots) return {number < trees ? number : -1, number, number, number};
    const NodeRange parents = nodes_of(batch);
    const Node& parent = nodes[parents.first + lesser(number / 2, greater(parents.count - 1, 0))];
    if (number / 2 >= parents.count || !parent.is_split()) return {-1, 0, 0, 0};
    const int built_slot = batch.first_slot + number / 2;
    return {parent.left + number % 2, parent.tree,
            number % 2 == built_side(parent) ? built_slot : parent.slot, built_slot};
  }

  // With only the features that a child may split on.
  ELL_SHARED Band band_for(int number, int index) const {
    Band band = format.bands[index];
    if (format.round_mask == nullptr && format.node_masks == nullptr) return band;
    const unsigned mask = format.node_masks != nullptr
                              ? format.node_masks[Index{number} * format.used_bands + index]
                              : format.round_mask[index];
    band.numeric &= mask;
    band.categorical &= mask;
    return band;
  }

  ELL_SHARED bool skips_band(int index) const {
    return format.round_mask != nullptr && format.round_mask[index] == 0;
  }
};

// A node's sampled rows in one page. Those of its built child are listed in the node's own stretch
// of the list, in any order.
struct alignas(16) NodeRows {
  int rows;
  int begin;
  int listed;
};

struct alignas(16) ListedRow {
  Gradient gradient;  // of the first target
  int row;            // where its symbols are, which changes if they are packed
  int home;           // where its state is
};

struct NodeAt {
  int depth;
  int id;
};

// Where the split columns of a page that is not on the card are: see ColumnPlan::places.
struct CachedColumns {
  const int* places;  // null if the page has all its columns
  const Symbol* symbols;
  Index stride;
};

// One page, and its rows' state from one output on.
struct PageState {
  PageView page;
  Index first_row;  // among all
  double* margins;
  Gradient* gradients;
  void* places;         // each row's node, in each tree
  Index output_stride;  // of those three
  bool wide_places;     // 32 bits each, not 16
  bool is_sampled;      // rows without a Hessian are left out of the lists
  NodeRows* node_rows;
  Index node_stride;
  int counted_nodes;  // at each depth: a power of two that no frontier exceeds
  ListedRow* list;
  std::uint32_t* marks;  // if not null, each listed row gets a bit here
  CachedColumns cache;
  unsigned row_step;  // along a column: more than 1 if that is read from the rows

  ELL_SHARED const Symbol* column(int byte) const {
    if (cache.places == nullptr) return page.by_column + byte * page.column_stride;
    const int place = cache.places[byte];
    return place >= 0 ? cache.symbols + place * cache.stride
                      : page.by_column + ~place * page.column_stride;
  }

  ELL_SHARED unsigned place_of(Index row) const {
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
    const int level = node.depth - kAboveRoots;
    return node_rows[(level * counted_nodes + (node.id & (counted_nodes - 1))) * node_stride];
  }
};

}  // namespace ell::cuda
