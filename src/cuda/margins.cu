// The passes over all rows between trees: margins, gradients and their scale.
#include "cuda/kernels.h"
#include "cuda/launch.cuh"

namespace ell::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kRowsAThread = 4;
static_assert(kThreads == kExponentSlots);

// Several rows a thread keep enough loads in flight to fill the memory bus.
Grid grid_for(const PageState& state) {
  return {blocks_for(state.page.rows, kThreads * kRowsAThread), kThreads};
}

static __device__ int my_row(int item) {
  return static_cast<int>((blockIdx.x * kRowsAThread + item) * kThreads + threadIdx.x);
}

__global__ void start_margins_kernel(PageState state, double intercept) {
  await_previous();
  const int row = thread_in_grid();
  if (row >= state.page.rows) return;
  state.margins[row] = starting_margin(intercept, state.page.offset, row);
}

template <Family kFamily>
__global__ void gradients_kernel(PageState state, Loss loss) {
  await_previous();
  const int row = thread_in_grid();
  if (row >= state.page.rows) return;
  const double* weights = state.page.weights;
  loss.gradients<kFamily, 1>(state.margins + row, state.output_stride, state.page.outcome + row,
                             weights != nullptr ? weights + row : nullptr, state.gradients + row,
                             state.page.outcome_stride);
}

__global__ void count_sizes_kernel(PageState state, int outputs, unsigned long long* total) {
  await_previous();
  __shared__ unsigned counts[kExponentSlots];
  counts[threadIdx.x] = 0;
  __syncthreads();
  for (int row = thread_in_grid(); row < state.page.rows; row += gridDim.x * kThreads) {
    if (state.gradients[row].h > 0) {
      atomicAdd(&counts[size_slot(state.gradients + row, state.output_stride, outputs)], 1);
    }
  }
  __syncthreads();
  if (counts[threadIdx.x] > 0) atomicAdd(&total[threadIdx.x], counts[threadIdx.x]);
}

__global__ void sample_kernel(PageState state, int outputs, const RowSampler* sampler) {
  await_previous();
  const int row = thread_in_grid();
  if (row >= state.page.rows) return;
  sampler->apply(state.first_row + row, state.gradients + row, state.output_stride, outputs);
}

// Counts the exponents of all the page's gradients, which `load(first, count, gradients)` gives
// a few at a time, for rows that are kThreads apart.
template <class Load>
__device__ void count_exponents_of(int rows, ExponentCounts& total, Load load) {
  __shared__ unsigned counts[2][kExponentSlots];
  counts[0][threadIdx.x] = counts[1][threadIdx.x] = 0;
  __syncthreads();
  for (int first = my_row(0); first < rows; first += gridDim.x * kThreads * kRowsAThread) {
    const int mine = lesser(kRowsAThread, (rows - first + kThreads - 1) / kThreads);
    Gradient gradients[kRowsAThread];
    load(first, mine, gradients);
#pragma unroll
    for (int item = 0; item < kRowsAThread; ++item) {
      if (item >= mine) break;
      atomicAdd(&counts[0][exponent_slot(gradients[item].g)], 1);
      atomicAdd(&counts[1][exponent_slot(gradients[item].h)], 1);
    }
  }
  __syncthreads();
  for (int part = 0; part < 2; ++part) {
    const unsigned count = counts[part][threadIdx.x];
    if (count > 0) atomicAdd(&total[part][threadIdx.x], count);
  }
}

// blockIdx.y is the output.
__global__ void count_exponents_kernel(PageState state, ExponentCounts* counts) {
  await_previous();
  const Gradient* all = state.gradients + blockIdx.y * state.output_stride;
  count_exponents_of(state.page.rows, counts[blockIdx.y],
                     [&](int first, int mine, Gradient* gradients) {
#pragma unroll
                       for (int item = 0; item < kRowsAThread; ++item) {
                         if (item < mine) gradients[item] = all[first + item * kThreads];
                       }
                     });
}

template <Family kFamily>
__global__ __launch_bounds__(kThreads, 4) void advance_kernel(PageState state, TreeState tree,
                                                              Loss loss,
                                                              const RowSampler* sampler) {
  await_previous();
  loss.outputs = 1;
  const bool after_tree = tree.header->nodes > 0;
  count_exponents_of(
      state.page.rows, *tree.exponents, [&](int first, int mine, Gradient* gradients) {
        double margins[kRowsAThread];
        double outcomes[(kFamily == Family::kAft ? kSurvivalColumns : 1) * kRowsAThread];
        double weights[kRowsAThread];
#pragma unroll
        for (int item = 0; item < kRowsAThread; ++item) {
          const int row = first + (item < mine ? item * kThreads : 0);
          margins[item] = state.margins[row];
          outcomes[item] = state.page.outcome[row];
          if constexpr (kFamily == Family::kAft) {
            const Lifetime life = lifetime_at(state.page.outcome + row, state.page.outcome_stride);
            outcomes[kRowsAThread + item] = life.status;
            outcomes[2 * kRowsAThread + item] = life.upper;
          }
          weights[item] = state.page.weights != nullptr ? state.page.weights[row] : 1;
          if (after_tree) margins[item] += tree.nodes[state.place_of(row)].value;
        }
        loss.gradients<kFamily, kRowsAThread>(margins, 0, outcomes, weights, gradients,
                                              kRowsAThread);
#pragma unroll
        for (int item = 0; item < kRowsAThread; ++item) {
          if (item >= mine) break;
          if (sampler != nullptr) {
            sampler->apply(state.first_row + first + item * kThreads, &gradients[item], 0, 1);
          }
          state.margins[first + item * kThreads] = margins[item];
          state.gradients[first + item * kThreads] = gradients[item];
        }
      });
}

// blockIdx.y is the output.
__global__ void add_leaves_kernel(PageState state, TreeState tree) {
  await_previous();
  double* margins = state.margins + blockIdx.y * state.output_stride;
  double sums[kRowsAThread];
#pragma unroll
  for (int item = 0; item < kRowsAThread; ++item) {
    const int row = lesser(my_row(item), state.page.rows - 1);
    sums[item] = margins[row] +
                 (tree.targets > 1
                      ? tree.values[Index{state.place_of(row)} * tree.targets + blockIdx.y]
                      : tree.nodes[state.place_of(blockIdx.y * state.output_stride + row)].value);
  }
#pragma unroll
  for (int item = 0; item < kRowsAThread; ++item) {
    if (my_row(item) < state.page.rows) margins[my_row(item)] = sums[item];
  }
}

__global__ void publish_kernel(TreeState tree, Node* ring, int places, int capacity) {
  await_previous();
  const unsigned place = (tree.header->planted - 1) % places;
  const auto* from = reinterpret_cast<const uint4*>(tree.nodes);
  auto* to = reinterpret_cast<uint4*>(ring + Index{place} * capacity);
  const auto pieces = static_cast<int>(tree.header->nodes * sizeof(Node) / sizeof(uint4));
  if (const int i = thread_in_grid(); i < pieces) to[i] = from[i];
}

// Each block ends by adding its counts to the total, so there are no more than fill the card.
Grid counting_grid(const Queue& queue, const PageState& state, int outputs = 1) {
  Grid grid = grid_for(state);
  grid.blocks.x = lesser(grid.blocks.x, blocks_for(queue.card.multiprocessors * 8, outputs));
  grid.blocks.y = outputs;
  return grid;
}

}  // namespace

void start_margins(const Queue& queue, const PageState& state, double intercept) {
  launch(start_margins_kernel, {blocks_for(state.page.rows, kThreads), kThreads}, queue, state,
         intercept);
}

void compute_gradients(const Queue& queue, const PageState& state, const Loss& loss) {
  with_family(loss.family, [&](auto family) {
    launch(gradients_kernel<decltype(family)::value>,
           {blocks_for(state.page.rows, kThreads), kThreads}, queue, state, loss);
  });
}

void count_sizes(const Queue& queue, const PageState& state, int outputs, Index* counts) {
  launch(count_sizes_kernel, counting_grid(queue, state), queue, state, outputs,
         reinterpret_cast<unsigned long long*>(counts));
}

void sample_rows(const Queue& queue, const PageState& state, int outputs,
                 const RowSampler* sampler) {
  launch(sample_kernel, {blocks_for(state.page.rows, kThreads), kThreads}, queue, state, outputs,
         sampler);
}

void count_exponents(const Queue& queue, const PageState& state, const TreeState& tree) {
  launch(count_exponents_kernel, counting_grid(queue, state, tree.outputs()), queue, state,
         tree.exponents);
}

void advance(const Queue& queue, const PageState& state, const TreeState& tree, const Loss& loss,
             const RowSampler* sampler) {
  with_family(loss.family, [&](auto family) {
    launch(advance_kernel<decltype(family)::value>, counting_grid(queue, state), queue, state, tree,
           loss, sampler);
  });
}

void add_leaves(const Queue& queue, const PageState& state, const TreeState& tree) {
  Grid grid = grid_for(state);
  grid.blocks.y = tree.outputs();
  launch(add_leaves_kernel, grid, queue, state, tree);
}

void publish(const Queue& queue, const TreeState& tree, Node* ring, int places, int capacity) {
  launch(publish_kernel,
         {blocks_for(capacity * Index{sizeof(Node) / sizeof(uint4)}, kThreads), kThreads}, queue,
         tree, ring, places, capacity);
}

}  // namespace ell::cuda
