// A warp takes 32 rows down and up one tree, all by the same way. The sums are integers, so every
// tree can be taken at once.
#include "cuda/shap.h"
#include "cuda/spread.cuh"

namespace ell::cuda {
namespace {

constexpr int kThreads = 128;
constexpr int kWarps = kThreads / kWarp;

// An edge on a warp's path.
struct alignas(16) Edge {
  int node;  // that it leads to, counted within the tree
  int column;
  unsigned was_on;  // a bit for each row
  unsigned is_on;

  __device__ bool goes_left() const { return node % 2 == 1; }
};

__host__ __device__ Index stack_bytes(int points, int depth) {
  return (depth + 1) * (Index{sizeof(Edge)} + points * kWarp * Index{sizeof(double)});
}

// The table is by edge, point and state. blockIdx.x is the pass.
__global__ void table_kernel(ShapForest facts, const ShapPass* passes, ShapAction* table) {
  const ForestView& forest = facts.forest;
  const ShapPass& pass = passes[blockIdx.x];
  const int points = pass.rule.count;
  for (Index i = blockIdx.y * kThreads + threadIdx.x; i < Index{pass.nodes} * points;
       i += gridDim.y * kThreads) {
    const int node = pass.root + static_cast<int>(i / points);
    const int q = static_cast<int>(i % points);
    const int left = forest.steps[node].left;
    if (left == node) continue;
    const Factor before(facts.reaches[node], pass.rule.points[q]);
    for (int child = left; child < left + 2; ++child) {
      const double value = forest.steps[child].left != child
                               ? 1
                               : facts.scales[pass.output](forest.value(child, pass.output));
      const double share = facts.shares[child];
      const EdgePoint point(before, facts.reaches[node] * share, value, pass.rule, q);
      ShapAction* actions =
          table + ((pass.first_edge + child - pass.root) * points + q) * kRowStates;
      actions[0] = {point.ratio_on, point.change_on};
      actions[1] = {point.ratio_off, point.change_off};
      actions[2] = {share * value, 0};
    }
  }
}

// Each level of the stack keeps its node's product while the left child is visited, and then that
// child's sum.
template <int kPoints>
class WarpExplainer {
 public:
  __device__ WarpExplainer(const ShapForest& facts, const ShapPass& pass, const ShapRows& rows,
                           int first_row, const ShapAction* table, char* stack, int most_depth)
      : facts_(facts),
        root_(pass.root),
        lane_(threadIdx.x % kWarp),
        is_row_(first_row + lane_ < rows.rows),
        row_values_(rows.values + lesser(first_row + lane_, rows.rows - 1)),
        table_(table + pass.first_edge * kPoints * kRowStates),
        sums_(rows.sums_of(pass.output, facts.columns, first_row + lane_)),
        path_(reinterpret_cast<Edge*>(stack)),
        kept_(reinterpret_cast<double*>(path_ + most_depth + 1) + lane_) {
    for (int q = 0; q < kPoints; ++q) held_[q] = pass.rule.weights[q];
    set_edge({0, -1, kWholeWarp, kWholeWarp});
  }

  __device__ void explain() {
    while (true) {
      const Step& step = facts_.forest.steps[root_ + edge_.node];
      if (step.left != root_ + edge_.node) {
        go_left(step);
        continue;
      }
      for (add_parts(); !edge_.goes_left(); add_parts()) {
        if (depth_ == 1) return;
        come_up();
      }
      go_right();
    }
  }

 private:
  __device__ void set_edge(Edge edge) {
    edge_ = edge;
    __syncwarp();
    if (lane_ == 0) path_[depth_] = edge;
    __syncwarp();
  }

  __device__ double& kept(int q) const { return kept_[(depth_ * kPoints + q) * kWarp]; }

  // Its points lie kRowStates apart.
  __device__ const ShapAction* actions_of(const Edge& edge) const {
    const int state = 2 - (edge.was_on >> lane_ & 1) - (edge.is_on >> lane_ & 1);
    return table_ + (Index{edge.node} * kPoints * kRowStates + state);
  }

  __device__ void take_edge(Edge edge) {
    set_edge(edge);
    const ShapAction* actions = actions_of(edge);
    for (int q = 0; q < kPoints; ++q) held_[q] *= __ldg(&actions[q * kRowStates].ratio);
  }

  __device__ void go_left(const Step& step) {
    const double x = __ldg(row_values_ + step.column * sums_.stride);
    const unsigned right = __ballot_sync(kWholeWarp, facts_.forest.goes_right(step, x));
    const unsigned was_on = path_[facts_.earlier[root_ + edge_.node] + 1].is_on;
    ++depth_;
    for (int q = 0; q < kPoints; ++q) kept(q) = held_[q];
    take_edge({step.left - root_, step.column, was_on, was_on & ~right});
  }

  __device__ void go_right() {
    for (int q = 0; q < kPoints; ++q) {
      const double product = kept(q);
      kept(q) = held_[q];
      held_[q] = product;
    }
    take_edge({edge_.node + 1, edge_.column, edge_.was_on, edge_.was_on & ~edge_.is_on});
  }

  __device__ void come_up() {
    for (int q = 0; q < kPoints; ++q) held_[q] += kept(q);
    edge_ = path_[--depth_];
  }

  __device__ void add(ShapSum* sum, double part) const {
    if (is_row_ && part != kShapOrigin) {
      atomicAdd(sum, bit_cast<ShapSum>(part) - bit_cast<ShapSum>(kShapOrigin));
    }
  }

  __device__ void add_parts() const {
    const ShapAction* actions = actions_of(edge_);
    double parts[kPoints];
    double effect = kShapOrigin;
    for (int q = 0; q < kPoints; ++q) {
      parts[q] = held_[q] * __ldg(&actions[q * kRowStates].change);
      effect += parts[q];
    }
    add(sums_.effects + edge_.column * sums_.stride, effect);
    for (int level = 1; level < depth_ && sums_.pairs != nullptr; ++level) {
      const Edge above = path_[level];
      if (above.column == edge_.column) continue;
      actions = actions_of(above);
      double pair = kShapOrigin;
      for (int q = 0; q < kPoints; ++q) pair += parts[q] * __ldg(&actions[q * kRowStates].change);
      add(sums_.pairs + pair_index(above.column, edge_.column) * sums_.stride, pair);
    }
  }

  const ShapForest& facts_;
  const int root_;
  const int lane_;
  const bool is_row_;
  const double* row_values_;
  const ShapAction* table_;
  const ShapSums sums_;
  Edge* path_;
  double* kept_;
  int depth_ = 0;
  Edge edge_;             // the last of the path
  double held_[kPoints];  // its product on the way down, and its sum on the way up
};

template <int kPoints>
__global__ __launch_bounds__(kThreads) void parts_kernel(ShapForest forest, ShapLaunch passes,
                                                         ShapRows rows, const ShapAction* table,
                                                         char* stacks) {
  const int warp = thread_in_grid() / kWarp;
  char* stack = stacks + warp * stack_bytes(kPoints, passes.depth);
  const Index groups = divide_up(rows.rows, kWarp);
  for (Index task = warp; task < groups * passes.count; task += gridDim.x * kWarps) {
    WarpExplainer<kPoints>(forest, passes.passes[task / groups], rows,
                           static_cast<int>(task % groups) * kWarp, table, stack, passes.depth)
        .explain();
  }
}

// A thread writes one row of one column of one output.
__global__ void write_kernel(ShapForest facts, ShapRows rows, Index width, double* out) {
  const Index i = Index{blockIdx.x} * kThreads + threadIdx.x;
  const auto row = static_cast<int>(i % rows.rows);
  const Index output = i / rows.rows / facts.columns;
  if (output >= facts.forest.outputs) return;
  const ShapResult result{out + output * (rows.with_pairs ? width * width : width) * rows.rows,
                          rows.rows, width, facts.features, facts.columns};
  result.write(rows.sums_of(output, facts.columns, 0), facts.scales[output],
               i / rows.rows % facts.columns, row, row + 1);
}

}  // namespace

void spread_values(const Conveyor::Chunk& chunk, Index columns, double* values) {
  spread(chunk, ValueReaders(), columns, values, chunk.input.rows);
}

Index shap_stack_bytes(int points, int depth) { return kWarps * stack_bytes(points, depth); }

void add_shap_parts(const gpu::Stream& stream, const ShapForest& forest, const ShapLaunch& passes,
                    const ShapRows& rows, ShapAction* table, Span<char> stacks) {
  constexpr int kBlocksATable = 8;
  constexpr decltype(&parts_kernel<1>) kKernels[Quadrature::kMostPoints] = {
      parts_kernel<1>, parts_kernel<2>, parts_kernel<3>, parts_kernel<4>,
      parts_kernel<5>, parts_kernel<6>, parts_kernel<7>, parts_kernel<8>};
  launch(table_kernel, {dim3(passes.count, kBlocksATable), kThreads}, stream, forest, passes.passes,
         table);
  const Index bytes = shap_stack_bytes(passes.points, passes.depth);
  const unsigned blocks = blocks_for(divide_up(rows.rows, kWarp) * passes.count, kWarps);
  launch(kKernels[passes.points - 1],
         {lesser(blocks, static_cast<unsigned>(stacks.size() / bytes)), kThreads}, stream, forest,
         passes, rows, table, stacks.data());
}

void write_shap_values(const gpu::Stream& stream, const ShapForest& forest, const ShapRows& rows,
                       Index width, double* out) {
  const Index threads = Index{rows.rows} * forest.columns * forest.forest.outputs;
  if (threads == 0) return;
  launch(write_kernel, {blocks_for(threads, kThreads), kThreads}, stream, forest, rows, width, out);
}

}  // namespace ell::cuda
