// The steps of growing trees on the GPU. Each only queues work: everything that one step decides
// for the next stays on the card, so a whole round can be replayed as one graph.
#pragma once

#include "cuda/queue.h"
#include "cuda/state.h"
#include "loss/loss.h"
#include "tree/sampling.h"

namespace ell::cuda {

// Between trees. A sampler lies on the card, and may be null.

void start_margins(const Queue& queue, const PageState& state, double intercept);
void add_leaves(const Queue& queue, const PageState& state, const TreeState& tree);
void compute_gradients(const Queue& queue, const PageState& state, const Loss& loss);
void count_sizes(const Queue& queue, const PageState& state, int outputs, Index* counts);
void sample_rows(const Queue& queue, const PageState& state, int outputs,
                 const RowSampler* sampler);
void count_exponents(const Queue& queue, const PageState& state, const TreeState& tree);

// For one output: adds the last tree's leaves, if there is one, then computes the gradients,
// samples them and counts their exponents.
void advance(const Queue& queue, const PageState& state, const TreeState& tree, const Loss& loss,
             const RowSampler* sampler);

// Writes the nodes to the next of `places` stretches of a ring, `capacity` nodes each.
void publish(const Queue& queue, const TreeState& tree, Node* ring, int places, int capacity);

// Roots.

// Makes the rules from the counted exponents, and clears them.
void plant(const Queue& queue, const TreeState& tree, const TreeSettings& settings, Units units);

// If the tree `needs_root_sums()`.
void sum_gradients(const Queue& queue, const PageState& state, const TreeState& tree);
void make_roots(const Queue& queue, const TreeState& tree);

// If the state `is_sampled`.
void list_roots(const Queue& queue, const PageState& state, const TreeState& tree);

// Batches.

// Moves the batch's rows to their children and, unless it is the last, lists the built ones'.
void route(const Queue& queue, const PageState& state, const TreeState& tree,
           const NodeBatch& batch);

// Adds the listed rows, or all for roots that are not sampled, to histograms that started at zero.
// From the depth `owned_from` it clears them first.
void build_histograms(const Queue& queue, const PageState& state, const TreeState& tree,
                      const NodeBatch& batch);

// The part of that which takes global atomics: sparse rows, and 16-bit symbols.
void scatter_rows(const Queue& queue, const PageState& state, const TreeState& tree,
                  const NodeBatch& batch);

// Fills in the sums of the symbols that sparse rows omit, for the general search.
void complete_histograms(const Queue& queue, const TreeState& tree, const NodeBatch& batch);

// Writes the children's masks of features or, if those have been drawn, narrows them.
void mask_interactions(const Queue& queue, const TreeState& tree, const NodeBatch& batch,
                       bool is_drawn);

// Derives the other children's histograms, and finds each child's best split in each band.
void search_children(const Queue& queue, const TreeState& tree, const NodeBatch& batch,
                     int max_depth);
void search_generally(const Queue& queue, const TreeState& tree, const NodeBatch& batch);

enum class Choosing {
  kAll,       // splits every child that can be split, and makes the children a frontier
  kPropose,   // only writes each child's feature and gain
  kProposed,  // like kAll, for the children that still have a feature
};

void choose_splits(const Queue& queue, const TreeState& tree, const NodeBatch& batch,
                   Choosing choosing);

// Pages that are not on the card.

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

// Writes rows that have only these columns, which are a multiple of kRowAlignment.
void narrow_rows(const Queue& queue, const PageState& state, Span<const int> columns, Symbol* to);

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

}  // namespace ell::cuda
