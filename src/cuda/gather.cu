// For a page that is not on the card: only the marked rows are fetched, side by side and in the
// order of their addresses, into a bay or the hold.
#include <cub/block/block_scan.cuh>

#include "cuda/kernels.h"
#include "cuda/launch.cuh"

namespace ell::cuda {
namespace {

constexpr int kRankThreads = 1024;
constexpr int kThreads = 256;
constexpr int kLoadsAThread = 4;
// Enough loads in flight to fill the link, on few enough blocks to let another page's kernels run.
constexpr int kGatherBlocks = 96;

__global__ void rank_kernel(const std::uint32_t* bits, int words, int* ranks) {
  using Scan = cub::BlockScan<int, kRankThreads>;
  __shared__ Scan::TempStorage storage;
  const auto share = static_cast<int>(divide_up(words, kRankThreads));
  const int first = threadIdx.x * share;
  const int end = lesser(first + share, words);
  int rank = 0;
  for (int word = first; word < end; ++word) rank += __popc(bits[word]);
  int total = 0;
  Scan(storage).ExclusiveSum(rank, rank, total);
  for (int word = first; word < end; ++word) {
    ranks[word] = rank;
    rank += __popc(bits[word]);
  }
  if (threadIdx.x == 0) ranks[words] = total;
}

// A warp takes a word of marks.
__global__ void mark_kernel(PageState state, unsigned node) {
  const int row = thread_in_grid();
  const unsigned word =
      __ballot_sync(kWholeWarp, row < state.page.rows && state.place_of(row) == node);
  if (row % kWarp == 0 && row < state.page.rows) state.marks[row / kWarp] = word;
}

static __device__ int rank_of(int row, const std::uint32_t* marks, Packing packing) {
  return packing.ranks[row / kWarp] + __popc(marks[row / kWarp] & ((1U << row % kWarp) - 1));
}

__global__ void renumber_kernel(PageState state, TreeState tree, NodeBatch batch, Packing packing) {
  const NodeRows node =
      state.rows_of({batch.depth, tree.nodes_of(batch).first + static_cast<int>(blockIdx.y)});
  for (int i = thread_in_grid(); i < node.listed; i += gridDim.x * kThreads) {
    int& row = state.list[node.begin + i].row;
    const int rank = rank_of(row, state.marks, packing);
    packing.rows[rank] = row;
    row = rank;
  }
}

__global__ void embark_kernel(PageState state, Packing packing, Guests guests) {
  const int row = thread_in_grid();
  if (row >= state.page.rows || (state.marks[row / kWarp] >> row % kWarp & 1) == 0) return;
  const int rank = rank_of(row, state.marks, packing);
  packing.rows[rank] = guests.home_rows[rank] = row;
  guests.gradients[rank] = state.gradients[row];
}

template <Family kFamily>
__global__ void disembark_kernel(PageState home, Guests guests, const Node* nodes, Loss loss,
                                 bool looks_ahead) {
  const int i = thread_in_grid();
  if (i >= guests.rows) return;
  PageState hold = home;
  hold.places = guests.places;
  const int row = guests.home_rows[i];
  home.set_place(row, hold.place_of(i));
  if (!looks_ahead) return;
  const double margin = home.margins[row] + nodes[hold.place_of(i)].value;
  const double* weights = home.page.weights;
  Loss single = loss;
  single.outputs = 1;
  single.gradients<kFamily, 1>(&margin, 0, home.page.outcome + row,
                               weights != nullptr ? weights + row : nullptr, guests.gradients + i,
                               home.page.outcome_stride);
}

__global__ void put_in_node_kernel(PageState state, NodeAt node) {
  const int row = thread_in_grid();
  if (row == 0) state.rows_of(node) = {state.page.rows, 0, 0};
  if (row < state.page.rows) state.set_place(row, node.id);
}

// blockIdx.y is the piece of the narrow row.
__global__ void narrow_kernel(PageState state, Span<const int> columns, uint4* to) {
  __shared__ const Symbol* from[kRowAlignment];
  if (threadIdx.x < kRowAlignment) {
    from[threadIdx.x] = state.column(columns[blockIdx.y * kRowAlignment + threadIdx.x]);
  }
  __syncthreads();
  for (int row = thread_in_grid(); row < state.page.rows; row += gridDim.x * kThreads) {
    unsigned words[4] = {};
#pragma unroll
    for (int i = 0; i < kRowAlignment; ++i) {
      words[i / 4] |= unsigned{__ldg(from[i] + std::uint64_t{state.row_step} * row)} << i % 4 * 8;
    }
    to[Index{row} * gridDim.y + blockIdx.y] = {words[0], words[1], words[2], words[3]};
  }
}

Grid thread_a_row(int rows) { return {blocks_for(rows, kThreads), kThreads}; }

// Neighbouring threads read neighbouring pieces of a row, so that it crosses the link as one.
template <class Piece>
__global__ void gather_kernel(PageView page, Packing packing, Piece* to, TreeHeader* header) {
  const auto* from = reinterpret_cast<const Piece*>(page.by_row);
  const auto width = static_cast<unsigned>(page.row_stride / sizeof(Piece));
  const unsigned total = packing.ranks[divide_up(page.rows, kWarp)] * width;
  if (thread_in_grid() == 0) atomicAdd(&header->gathered_bytes, 1ULL * total * sizeof(Piece));
  constexpr unsigned kStep = kGatherBlocks * kThreads;
  for (unsigned first = thread_in_grid(); first < total; first += kLoadsAThread * kStep) {
    Piece pieces[kLoadsAThread];
#pragma unroll
    for (unsigned load = 0; load < kLoadsAThread; ++load) {
      const unsigned i = first + load * kStep;
      if (i < total) pieces[load] = from[packing.rows[i / width] * width + i % width];
    }
#pragma unroll
    for (unsigned load = 0; load < kLoadsAThread; ++load) {
      if (first + load * kStep < total) to[first + load * kStep] = pieces[load];
    }
  }
}

}  // namespace

void mark_node(const Queue& queue, const PageState& state, int node) {
  launch(mark_kernel, thread_a_row(state.page.rows), queue.stream, state, node);
}

void rank_marked(const Queue& queue, const PageState& state, Packing packing) {
  launch(rank_kernel, {1, kRankThreads}, queue.stream, state.marks,
         static_cast<int>(divide_up(state.page.rows, kWarp)), packing.ranks);
}

void narrow_rows(const Queue& queue, const PageState& state, Span<const int> columns, Symbol* to) {
  const dim3 blocks(blocks_for(state.page.rows, kThreads * 4),
                    blocks_for(columns.size(), kRowAlignment));
  launch(narrow_kernel, {blocks, kThreads}, queue.stream, state, columns,
         reinterpret_cast<uint4*>(to));
}

void embark(const Queue& queue, const PageState& state, Packing packing, const Guests& guests) {
  launch(embark_kernel, thread_a_row(state.page.rows), queue.stream, state, packing, guests);
}

void disembark(const Queue& queue, const PageState& home, const Guests& guests,
               const TreeState& tree, const Loss* loss) {
  with_family(loss != nullptr ? loss->family : Family::kGaussian, [&](auto family) {
    launch(disembark_kernel<decltype(family)::value>, thread_a_row(guests.rows), queue.stream, home,
           guests, tree.nodes, loss != nullptr ? *loss : Loss{}, loss != nullptr);
  });
}

void put_in_node(const Queue& queue, const PageState& state, NodeAt node) {
  launch(put_in_node_kernel, thread_a_row(state.page.rows), queue.stream, state, node);
}

void renumber_listed(const Queue& queue, const PageState& state, const TreeState& tree,
                     const NodeBatch& batch, Packing packing) {
  const unsigned blocks = blocks_for(state.page.rows, Index{kThreads} * 4 * batch.width);
  launch(renumber_kernel, {{blocks, static_cast<unsigned>(batch.width)}, kThreads}, queue.stream,
         state, tree, batch, packing);
}

void gather_marked(const Queue& queue, const PageView& page, const TreeState& tree, Packing packing,
                   Symbol* to) {
  const Grid grid{kGatherBlocks, kThreads};
  if (page.row_stride % sizeof(uint4) == 0) {
    launch(gather_kernel<uint4>, grid, queue.stream, page, packing, reinterpret_cast<uint4*>(to),
           tree.header);
  } else {
    launch(gather_kernel<unsigned>, grid, queue.stream, page, packing,
           reinterpret_cast<unsigned*>(to), tree.header);
  }
}

}  // namespace ell::cuda
