// Prediction on the CPU. Rows find their leaves by their symbols if they are many, and by their
// values if they are few. Either way a sink takes the leaves, tree by tree.
#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "cpu/backend.h"
#include "cpu/kernels.h"
#include "cpu/symbol_tiles.h"

namespace ell::cpu {
namespace {

// Where some rows end in one tree: each at a place, which has values and a node's number.
template <class Number>
struct Leaves {
  int tree;
  Index first;
  int rows;
  const Number* places;
  const double* values;
  const int* nodes;  // null if the places are the forest's nodes
};

class Margins {
 public:
  Margins(const Predictor& predictor, const Batch& batch, double* out)
      : predictor_(predictor), batch_(batch), out_(out) {}

  void begin(Index first, int rows) const {
    for (int output = 0; output < predictor_.outputs(); ++output) {
      for (Index row = first; row < first + rows; ++row) {
        out_[output * batch_.rows + row] =
            starting_margin(predictor_.intercept[output], batch_.offset, row);
      }
    }
  }

  template <class Number>
  ELL_SHARED void take(const Leaves<Number> leaves) const {
    double* margins = out_ + predictor_.first_output(leaves.tree) * batch_.rows + leaves.first;
    const Index size = predictor_.leaf_size;
    if (size == 1) return add(leaves, leaves.values, 1, margins);
    for (Index k = 0; k < size; ++k)
      add(leaves, leaves.values + k, size, margins + k * batch_.rows);
  }

  void end(Index first, int rows) const {
    for (Index row = first; row < first + rows; ++row) {
      to_response(predictor_.link, out_ + row, batch_.rows, predictor_.outputs());
    }
  }

 private:
  template <class Number>
  ELL_SHARED static void add(const Leaves<Number>& leaves, const double* __restrict values,
                             Index size, double* __restrict margins) {
#pragma GCC unroll 4
    for (int i = 0; i < leaves.rows; ++i) margins[i] += values[leaves.places[i] * size];
  }

  const Predictor& predictor_;
  const Batch& batch_;
  double* out_;
};

class LeafNumbers {
 public:
  LeafNumbers(const Predictor& predictor, Index rows, int* out)
      : predictor_(predictor), rows_(rows), out_(out) {}

  void begin(Index, int) const {}
  void end(Index, int) const {}

  template <class Number>
  void take(const Leaves<Number> leaves) const {
    int* numbers = out_ + leaves.tree * rows_ + leaves.first;
    const int root = predictor_.trees[leaves.tree].root;
    for (int i = 0; i < leaves.rows; ++i) {
      const int place = leaves.places[i];
      numbers[i] = 1 + (leaves.nodes != nullptr ? leaves.nodes[place] : place - root);
    }
  }

 private:
  const Predictor& predictor_;
  Index rows_;
  int* out_;
};

constexpr int kRowsAbreast = 8;

// Rows go down side by side, so that no load waits for another: all of them for the first steps,
// and then only those that were not at a leaf when last looked at.
template <bool kHasSets>
void walk_below_crown(const LowerStep* steps, int depth, const SymbolSet* sets, const Symbol* tile,
                      Index stride, int rows, int* places) {
  constexpr int kPasses = 4;
  const auto next = [=](unsigned place, const Symbol* row) -> unsigned {
    const LowerStep& step = steps[place];
    const Symbol symbol = row[step.test.column * stride];
    return step.left + (kHasSets ? step.test.passes(symbol, sets) : step.test.is_in_run(symbol));
  };
  const int first_passes = depth <= kPasses + 1 ? depth : kPasses;
  for (int top = 0; top < rows; top += kRowsAbreast) {
    std::array<unsigned, kRowsAbreast> at;
#pragma GCC unroll 8
    for (int i = 0; i < kRowsAbreast; ++i) at[i] = places[top + i];
    for (int pass = 0; pass < first_passes; ++pass) {
#pragma GCC unroll 8
      for (int i = 0; i < kRowsAbreast; ++i) at[i] = next(at[i], tile + top + i);
    }
#pragma GCC unroll 8
    for (int i = 0; i < kRowsAbreast; ++i) places[top + i] = static_cast<int>(at[i]);
  }
  if (first_passes == depth) return;

  std::array<int, kCrownRows> walking;
  std::ranges::iota(walking, 0);
  for (int count = rows, pass = kPasses; pass < depth && count > 0; ++pass) {
    if (pass % kPasses == 0 && pass + 1 < depth) {
      for (const int row : Span<const int>(walking.data(), std::exchange(count, 0))) {
        walking[count] = row;
        count += steps[places[row]].left != places[row] ? 1 : 0;
      }
    }
    for (const int row : Span<const int>(walking.data(), count)) {
      places[row] = static_cast<int>(next(places[row], tile + row));
    }
  }
}

template <class Sink>
void send_down(const SymbolForest& forest, int tree, int leaf_size, const Kernels& kernels,
               Index first, int rows, const Symbol* tile, Index stride, const Sink& sink) {
  const SymbolTree& shape = forest.trees[tree];
  const double* values = &forest.values[Index{shape.first_place} * leaf_size];
  const int* nodes = &forest.nodes[shape.first_place];
  alignas(64) std::array<std::uint8_t, kCrownRows> exits;
  kernels.find_exits({forest.crown_steps.data() + shape.first_step, shape.steps},
                     forest.level_sets.data(), tile, stride, rows, exits.data());
  if (shape.lower_depth == 0) {
    return sink.take(Leaves<std::uint8_t>{tree, first, rows, exits.data(), values, nodes});
  }
  std::array<int, kCrownRows> places;
  std::copy_n(exits.begin(), round_up(rows, kRowsAbreast), places.begin());
  const auto walk = forest.level_sets.empty() ? walk_below_crown<false> : walk_below_crown<true>;
  walk(&forest.lower_steps[shape.first_place], shape.lower_depth, forest.level_sets.data(), tile,
       stride, rows, places.data());
  sink.take(Leaves<int>{tree, first, rows, places.data(), values, nodes});
}

template <class Sink>
void send_symbols(const ReadyForest& ready, const SymbolForest& forest, const Kernels& kernels,
                  const Batch& batch, const Sink& sink, Context& context) {
  const Predictor& predictor = ready.predictor();
  const auto visit = [&](Index first, int rows, const Symbol* tile, Index stride) {
    sink.begin(first, rows);
    for (int tree = 0; tree < predictor.tree_count(); ++tree) {
      for (int top = 0; top < rows; top += kCrownRows) {
        send_down(forest, tree, predictor.leaf_size, kernels, first + top,
                  lesser(kCrownRows, rows - top), tile + top, stride, sink);
      }
    }
    sink.end(first, rows);
  };
  visit_symbol_tiles(batch, forest.columns, ready.steps_a_row(), visit, context);
}

template <class Sink>
void send_values(const ReadyForest& ready, const Batch& batch, const Sink& sink, Context& context) {
  constexpr int kAtOnce = 8;
  const Predictor& predictor = ready.predictor();
  const ForestView forest = predictor.view();
  const Index stride = lesser<Index>(batch.rows, 7 * kAtOnce);
  const auto send_tile = [&](Index task, int) {
    const Index first = task * stride;
    const auto rows = static_cast<int>(lesser(stride, batch.rows - first));
    std::vector<double> tile(predictor.columns() * stride);
    for (Index column = 0; column < predictor.columns(); ++column) {
      batch.features[predictor.used_features[column]].copy(first, rows, &tile[column * stride]);
    }
    sink.begin(first, rows);
    std::array<int, 7 * kAtOnce> at;
    for (int tree = 0; tree < forest.tree_count; ++tree) {
      int row = 0;
      for (; row + kAtOnce <= rows; row += kAtOnce) {
        forest.find_leaves<kAtOnce>(tree, tile.data() + row, stride, &at[row]);
      }
      for (; row < rows; ++row) forest.find_leaves<1>(tree, tile.data() + row, stride, &at[row]);
      sink.take(Leaves<int>{tree, first, rows, at.data(), forest.values, nullptr});
    }
    sink.end(first, rows);
  };
  context.team().run(divide_up(batch.rows, stride), 3 * batch.rows * ready.steps_a_row(),
                     send_tile);
  context.advance(batch.rows);
}

template <class Sink>
void send(ReadyForest& ready, const Batch& batch, const Sink& sink, Context& context) {
  if (batch.rows == 0) return;
  const Kernels& kernels = kernels_for(context.instructions());
  const SymbolForest* symbols = ready.symbols_for(batch.rows, kernels.crown_limit);
  if (symbols == nullptr) return send_values(ready, batch, sink, context);
  send_symbols(ready, *symbols, kernels, batch, sink, context);
}

}  // namespace

void predict(ReadyForest& forest, const Batch& batch, double* out, Context& context) {
  send(forest, batch, Margins(forest.predictor(), batch, out), context);
}

void find_leaves(ReadyForest& forest, const Batch& batch, int* out, Context& context) {
  send(forest, batch, LeafNumbers(forest.predictor(), batch.rows, out), context);
}

}  // namespace ell::cpu
