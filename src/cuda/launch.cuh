// Launching kernels, and sizing their grids.
#pragma once

#include <cuda_runtime.h>

#include "cuda/queue.h"

namespace ell::cuda {

constexpr int kWarp = 32;
constexpr unsigned kWholeWarp = 0xffffffff;

struct Grid {
  dim3 blocks;
  dim3 threads;
  Index shared_bytes = 0;
};

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), Grid grid, const gpu::Stream& stream,
            Arguments... arguments) {
  kernel<<<grid.blocks, grid.threads, grid.shared_bytes, stream>>>(arguments...);
  gpu::check(cudaGetLastError(), "launching a kernel");
}

// For a kernel that starts with `await_previous()`: its launch may overlap the end of the last one.
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), Grid grid, const Queue& queue, Arguments... arguments) {
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{
      grid.blocks,  grid.threads, static_cast<size_t>(grid.shared_bytes),
      queue.stream, &overlap,     queue.card.overlaps_launches ? 1U : 0U};
  gpu::check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

__device__ inline void await_previous() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

// Lets the next kernel's blocks take their places now, and wait there. It pays in kernels of few
// blocks: after a large one they would crowd onto the first multiprocessors to come free.
__device__ inline void invite_next() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

inline unsigned blocks_for(Index items, Index items_a_block) {
  return static_cast<unsigned>(divide_up(items, items_a_block));
}

__device__ inline int thread_in_grid() {
  return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
}

}  // namespace ell::cuda
