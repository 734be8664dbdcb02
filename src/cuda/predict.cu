// Prediction on the GPU. Values become a forest's symbols, and then threads walk each row.
#include <limits>

#include "base/error.h"
#include "cuda/backend.h"
#include "cuda/spread.cuh"

namespace ell::cuda {
namespace {

constexpr int kTileRows = 128;
constexpr int kCrews = 4;
constexpr int kWordRows = sizeof(unsigned);
// Beside its symbols, a row has its sum in shared memory.
constexpr int kMostSharedColumns = (48 << 10) / kTileRows - sizeof(double);
constexpr Index kFewRows = Index{1} << 14;
constexpr Index kMostChunkRows = Index{1} << 18;

// It has no crowns, so a tree's places are its nodes.
struct CardForest {
  const LowerStep* steps;
  const SymbolSet* level_sets;
  const SymbolTree* trees;
  const double* values;
  const double* intercept;
  int tree_count;
  int outputs;
  int leaf_size;
};

struct CardRows {
  const std::uint8_t* symbols;  // by column
  unsigned stride;              // a multiple of kTileRows
  int columns;
  int rows;
  const double* offset;
};

// One of a forest's symbol columns.
struct Ladder {
  int source;
  int count;  // of cuts; negative for levels
  Index first;
};

struct SymbolReaders {
  const Ladder* ladders;
  const double* cuts;

  struct Reader {
    int source;
    int count;
    const double* cuts;

    __device__ std::uint8_t operator()(double x) const {
      if (count < 0) return level_symbol(x);
      return is_missing(x) ? 0 : 1 + partition_point(count, [&](int i) { return cuts[i] <= x; });
    }
  };

  __device__ Reader operator()(unsigned j) const {
    return {ladders[j].source, ladders[j].count, cuts + ladders[j].first};
  }
};

// A row has a thread in each of a block's crews, along y, and each walks other trees. It
// walks several at once, so that one's loads hide another's.
template <bool kInShared, int kTreesAtOnce>
class Walker {
 public:
  // A warp's rows lie a word apart, so that each has its own bank whatever column it reads.
  __device__ Walker(const CardForest& forest, const CardRows& rows)
      : forest_(forest), stride_(kInShared ? kTileRows : rows.stride) {
    extern __shared__ unsigned tile[];
    const unsigned top = blockIdx.x * kTileRows;
    const unsigned lane = threadIdx.x % kWarp;
    const unsigned within = kInShared ? lane * kWordRows + threadIdx.x / kWarp : threadIdx.x;
    row_ = static_cast<int>(top + within);
    is_live_ = row_ < rows.rows;
    symbols_ = kInShared ? reinterpret_cast<std::uint8_t*>(tile) + within : rows.symbols + row_;
    if constexpr (kInShared) copy_tile(rows, top, tile);
  }

  __device__ int row() const { return row_; }

  // True of one thread for each row.
  __device__ bool leads() const { return is_live_ && threadIdx.y == 0; }

  // Calls `take(tree, read(root, leaf))` for every `step`th tree from `first`. The crews take
  // turns, so that a row's calls come in order, and each sees what the last one wrote.
  template <class Read, class Take>
  __device__ void walk(int first, int step, Read read, Take take) const {
    for (; first < forest_.tree_count; first += kCrews * kTreesAtOnce * step) {
      const int own = first + threadIdx.y * kTreesAtOnce * step;
      int roots[kTreesAtOnce];
      int nodes[kTreesAtOnce] = {};
      int depth = 0;
#pragma unroll
      for (int i = 0; i < kTreesAtOnce; ++i) {
        const SymbolTree& tree = forest_.trees[lesser(own + i * step, forest_.tree_count - 1)];
        roots[i] = tree.first_place;
        depth = greater(depth, tree.lower_depth);
      }
      for (bool moved = is_live_; moved && depth > 0; --depth) moved = step_down(roots, nodes);
      decltype(read(0, 0)) found[kTreesAtOnce];
#pragma unroll
      for (int i = 0; i < kTreesAtOnce; ++i) found[i] = read(roots[i], nodes[i]);
      for (unsigned turn = 0; turn < kCrews; ++turn) {
        if (turn == threadIdx.y && is_live_) {
#pragma unroll
          for (int i = 0; i < kTreesAtOnce; ++i) {
            if (own + i * step < forest_.tree_count) take(own + i * step, found[i]);
          }
        }
        __syncthreads();
      }
    }
  }

 private:
  __device__ static void copy_tile(const CardRows& rows, unsigned top, unsigned* tile) {
    const unsigned lane = threadIdx.x % kWarp;
    const unsigned warp = (threadIdx.y * kTileRows + threadIdx.x) / kWarp;
    for (unsigned j = warp; j < rows.columns; j += kCrews * kTileRows / kWarp) {
      tile[j * kWarp + lane] =
          reinterpret_cast<const unsigned*>(rows.symbols + j * rows.stride + top)[lane];
    }
    __syncthreads();
  }

  // Returns whether any tree had a step left. All the loads come before the first branch.
  __device__ bool step_down(const int* roots, int* nodes) const {
    LowerStep steps[kTreesAtOnce];
    std::uint8_t symbols[kTreesAtOnce];
#pragma unroll
    for (int i = 0; i < kTreesAtOnce; ++i) {
      const int4* step = reinterpret_cast<const int4*>(forest_.steps) + (roots[i] + nodes[i]);
      steps[i] = bit_cast<LowerStep>(__ldg(step));
    }
    bool has_set = false;
#pragma unroll
    for (int i = 0; i < kTreesAtOnce; ++i) {
      symbols[i] = symbols_[steps[i].test.column * stride_];
      has_set |= steps[i].test.level_set != kNoLevelSet;
    }
    bool moved = false;
#pragma unroll
    for (int i = 0; i < kTreesAtOnce; ++i) {
      moved |= steps[i].left != nodes[i];
      nodes[i] = steps[i].left + steps[i].test.is_in_run(symbols[i]);
    }
    if (!has_set) return moved;
#pragma unroll
    for (int i = 0; i < kTreesAtOnce; ++i) {
      nodes[i] = steps[i].left + steps[i].test.passes(symbols[i], forest_.level_sets);
    }
    return moved;
  }

  const CardForest& forest_;
  const std::uint8_t* symbols_;
  unsigned stride_;
  int row_;
  bool is_live_;
};

template <bool kInShared, int kTreesAtOnce>
__global__ void __launch_bounds__(kCrews* kTileRows, 8 / kTreesAtOnce)
    predict_kernel(CardForest forest, CardRows rows, double* out, InverseLink link) {
  __shared__ double sums[kTileRows];
  const Walker<kInShared, kTreesAtOnce> walker(forest, rows);
  double* margins = out + walker.row();
  double& sum = sums[threadIdx.x];
  for (int output = 0; output < forest.outputs; ++output) {
    if (walker.leads()) sum = starting_margin(forest.intercept[output], rows.offset, walker.row());
    if (forest.leaf_size == 1) {
      walker.walk(
          output, forest.outputs,
          [&](int root, int leaf) { return __ldg(forest.values + root + leaf); },
          [&](int, double value) { sum += value; });
    }
    if (walker.leads()) margins[Index{output} * rows.rows] = sum;
  }
  if (forest.leaf_size > 1) {
    walker.walk(
        0, 1, [](int root, int leaf) { return root + leaf; },
        [&](int, Index place) {
          const double* values = forest.values + place * forest.outputs;
          for (Index k = 0; k < forest.outputs; ++k) margins[k * rows.rows] += __ldg(values + k);
        });
  }
  if (walker.leads()) to_response(link, margins, rows.rows, forest.outputs);
}

template <bool kInShared>
__global__ void __launch_bounds__(kCrews* kTileRows)
    leaves_kernel(CardForest forest, CardRows rows, int* out) {
  const Walker<kInShared, 8> walker(forest, rows);
  walker.walk(
      0, 1, [](int, int leaf) { return leaf + 1; },
      [&](Index tree, int leaf) { out[tree * rows.rows + walker.row()] = leaf; });
}

std::vector<Column> inputs_of(const Predictor& predictor, const Batch& batch) {
  std::vector<Column> columns = predictor.columns_of(batch);
  if (batch.offset != nullptr) columns.push_back(Column::of_doubles(batch.offset));
  return columns;
}

class Walk {
 public:
  Walk(ReadyForest& ready, const Batch& batch, Context& context)
      : forest_(ready.symbols({0, 1})),
        batch_(batch),
        conveyor_(inputs_of(ready.predictor(), batch), ready.shelf(), ready.serial(), context),
        offset_source_(static_cast<int>(ready.predictor().columns())) {
    const Predictor& predictor = ready.predictor();
    if (forest_.columns.size() > std::numeric_limits<int>::max() / kTileRows) {
      fail(Fault::kDevice, "The model uses too many features to predict on a GPU.");
    }
    on_card_.tree_count = predictor.tree_count();
    on_card_.outputs = predictor.outputs();
    on_card_.leaf_size = predictor.leaf_size;
    conveyor_.stock(forest_.lower_steps, on_card_.steps);
    conveyor_.stock(forest_.level_sets, on_card_.level_sets);
    conveyor_.stock(forest_.trees, on_card_.trees);
    conveyor_.stock(forest_.values, on_card_.values);
    conveyor_.stock(predictor.intercept, on_card_.intercept);
    for (const SymbolColumn& column : forest_.columns) {
      const int count = column.finder ? static_cast<int>(column.cuts.size()) : -1;
      ladders_.push_back({column.source, count, std::ssize(cuts_)});
      cuts_.insert(cuts_.end(), column.cuts.begin(), column.cuts.end());
    }
    conveyor_.stock(ladders_, readers_.ladders);
    conveyor_.stock(cuts_, readers_.cuts);
  }

  bool fits_in_shared() const { return columns() <= kMostSharedColumns; }

  template <class Result, class... Rest>
  void run(void (*kernel)(CardForest, CardRows, Result*, Rest...), Index result_columns,
           Result* out, Rest... rest) {
    const Index bytes_a_row = columns() + Index{sizeof(double)};
    const Conveyor::Plan plan{batch_.rows, kMostChunkRows, kTileRows * bytes_a_row,
                              bytes_a_row, result_columns, sizeof(Result)};
    conveyor_.run(plan, out, [&](Conveyor::Chunk chunk) {
      const CardRows rows = read(chunk);
      const Grid grid{rows.stride / kTileRows, dim3(kTileRows, kCrews),
                      fits_in_shared() ? columns() * kTileRows : 0};
      launch(kernel, grid, chunk.stream, on_card_, rows, reinterpret_cast<Result*>(chunk.results),
             rest...);
    });
  }

 private:
  Index columns() const { return std::ssize(forest_.columns); }

  CardRows read(Conveyor::Chunk& chunk) const {
    const Index stride = round_up(chunk.input.rows, kTileRows);
    auto* offset = batch_.offset != nullptr ? chunk.take<double>(stride) : nullptr;
    auto* symbols = chunk.take<std::uint8_t>(columns() * stride);
    if (offset != nullptr) spread(chunk, ValueReaders{offset_source_}, 1, offset, stride);
    spread(chunk, readers_, columns(), symbols, stride);
    return {symbols, static_cast<unsigned>(stride), static_cast<int>(columns()), chunk.input.rows,
            offset};
  }

  const SymbolForest& forest_;
  const Batch& batch_;
  Conveyor conveyor_;
  int offset_source_;
  std::vector<Ladder> ladders_;
  std::vector<double> cuts_;
  CardForest on_card_{};
  SymbolReaders readers_{};
};

}  // namespace

void predict(ReadyForest& forest, const Batch& batch, double* out, Context& context) {
  Walk walk(forest, batch, context);
  // A set of levels is one more load to wait for, which many threads hide better than many trees.
  const bool is_crowded = batch.rows > kFewRows && !forest.predictor().level_sets.empty();
  const auto in_shared = is_crowded ? predict_kernel<true, 4> : predict_kernel<true, 8>;
  walk.run(walk.fits_in_shared() ? in_shared : predict_kernel<false, 8>,
           forest.predictor().outputs(), out, forest.predictor().link);
}

void find_leaves(ReadyForest& forest, const Batch& batch, int* out, Context& context) {
  Walk walk(forest, batch, context);
  walk.run(walk.fits_in_shared() ? leaves_kernel<true> : leaves_kernel<false>,
           forest.predictor().tree_count(), out);
}

}  // namespace ell::cuda
