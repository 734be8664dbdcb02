// Histograms that are too large for shared memory. A warp takes a row, and a pair of lanes adds
// its gradient and Hessian to one cell after another with global atomics.
#include "cuda/lists.cuh"

namespace ell::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kBlocksAMultiprocessor = 8;

// Each of these calls `add(cell)` for this lane's share of a row's cells.

template <class Entry>
struct SparseCells {
  template <class Add>
  __device__ static void visit(const PageState& state, const FormatView&, int row, Add add) {
    const SparseRow<Entry> cells = state.page.sparse.row<Entry>(row);
    for (int i = threadIdx.x % kWarp / 2; i < cells.stride; i += kWarp / 2) {
      const Entry cell = __ldg(cells.entries + i);
      if (cell != SparseRow<Entry>::kPadding) add(cell);
    }
  }
};

struct WideCells {
  template <class Add>
  __device__ static void visit(const PageState& state, const FormatView& format, int row, Add add) {
    const Symbol* bytes = state.page.by_row + row * state.page.row_stride;
    for (int i = threadIdx.x % kWarp / 2; i < format.wide_features; i += kWarp / 2) {
      const WideFeature feature = format.wide[i];
      add(feature.cell +
          __ldg(reinterpret_cast<const std::uint16_t*>(bytes + feature.byte)) * kBandFeatures);
    }
  }
};

template <class Cells, Rows kRows>
__global__ __launch_bounds__(kThreads) void scatter_kernel(PageState state, TreeState tree,
                                                           NodeBatch batch) {
  await_previous();
  const NodeRange parents = tree.nodes_of(batch);
  if (tree.format.groups == 0) count_children<kRows>(state, tree, batch.depth, parents);
  const int warps = gridDim.x * kThreads / kWarp;
  const int part = threadIdx.x % 2;
  const std::uint8_t* mask = tree.format.cell_mask;
  // Counts on through the nodes, so that small ones go to different warps.
  int i = thread_in_grid() / kWarp;
  for (int k = 0; k < (kRows == Rows::kAll ? 1 : parents.count); ++k) {
    const NodeRows node = kRows == Rows::kAll ? NodeRows{0, 0, state.page.rows}
                                              : state.rows_of({batch.depth, parents.first + k});
    if (i < node.listed) {
      const Quantiser quantiser =
          (kRows == Rows::kAll ? tree.rules[blockIdx.z] : rule_of(tree, batch, parents.first + k))
              .quantiser();
      auto* sums = reinterpret_cast<unsigned long long*>(
          tree.histogram(batch.first_slot + k, static_cast<int>(blockIdx.z)));
      for (; i < node.listed; i += warps) {
        const ListedRow listed = listed_row<kRows>(state, node.begin + i);
        const Gradient whole = quantiser(listed.gradient);
        const auto amount = static_cast<std::int64_t>(part == 0 ? whole.g : whole.h);
        Cells::visit(state, tree.format, listed.row, [&](Index cell) {
          if (mask != nullptr && (__ldg(mask + cell / 8) >> cell % 8 & 1) == 0) return;
          atomicAdd(sums + 2 * cell + part, static_cast<unsigned long long>(amount));
        });
      }
    }
    i -= node.listed;
  }
}

template <class Cells>
void launch_scatter(const Queue& queue, const PageState& state, const TreeState& tree,
                    const NodeBatch& batch) {
  const Rows rows = rows_for(state, tree, batch);
  const unsigned layers = rows == Rows::kAll ? tree.outputs() : tree.targets;
  const unsigned blocks =
      lesser(blocks_for(queue.card.multiprocessors * kBlocksAMultiprocessor, layers),
             blocks_for(state.page.rows, kThreads / kWarp));
  launch(rows == Rows::kAll      ? scatter_kernel<Cells, Rows::kAll>
         : rows == Rows::kListed ? scatter_kernel<Cells, Rows::kListed>
                                 : scatter_kernel<Cells, Rows::kListedTarget>,
         {{blocks, 1, layers}, kThreads}, queue, state, tree, batch);
}

// A thread takes one feature of one target of one built child.
__global__ void complete_kernel(TreeState tree, NodeBatch batch) {
  await_previous();
  const int feature = thread_in_grid();
  const Child child = tree.child(batch, blockIdx.y);
  if (feature >= tree.format.features || child.id < 0 || child.slot != child.built_slot) return;
  const Band band = tree.format.bands[feature / kBandFeatures];
  GradientSum* cells =
      tree.histogram(child.slot, blockIdx.z) + band.start + feature % kBandFeatures;
  GradientSum rest = tree.sums_of(child.id)[blockIdx.z];
#pragma unroll 16
  for (int symbol = 0; symbol < band.symbols; ++symbol) rest = rest - cells[symbol * kBandFeatures];
  cells[tree.format.omitted[feature] * kBandFeatures] = rest;
}

}  // namespace

void scatter_rows(const Queue& queue, const PageState& state, const TreeState& tree,
                  const NodeBatch& batch) {
  const int entry_bytes = state.page.sparse.entry_bytes;
  (entry_bytes == 2   ? launch_scatter<SparseCells<std::uint16_t>>
   : entry_bytes == 4 ? launch_scatter<SparseCells<std::uint32_t>>
                      : launch_scatter<WideCells>)(queue, state, tree, batch);
}

void complete_histograms(const Queue& queue, const TreeState& tree, const NodeBatch& batch) {
  constexpr int kFeatures = 64;
  const dim3 blocks(blocks_for(tree.format.features, kFeatures), TreeState::children_of(batch),
                    tree.targets);
  launch(complete_kernel, {blocks, kFeatures}, queue, tree, batch);
}

}  // namespace ell::cuda
