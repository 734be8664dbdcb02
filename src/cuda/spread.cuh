// Spreads a chunk's columns, dense or sparse, into a dense matrix of what a kernel reads.
#pragma once

#include "cuda/conveyor.h"
#include "cuda/launch.cuh"

namespace ell::cuda {

constexpr int kRowsASpread = 4096;

// The values as they are, from one column on.
struct ValueReaders {
  int source = 0;

  __device__ ValueReaders operator()(unsigned j) const { return {source + static_cast<int>(j)}; }
  __device__ double operator()(double x) const { return x; }
};

// `readers(j)` gives a function of a value, whose `source` is the column that it reads.
template <class Readers, class Value>
__global__ void spread_kernel(SentRows sent, Readers readers, Value* out, Index stride) {
  const auto read = readers(blockIdx.x);
  const SentColumn column = reinterpret_cast<const SentColumn*>(sent.bytes)[read.source];
  const auto* values = reinterpret_cast<const double*>(sent.bytes + column.values);
  const int top = blockIdx.y * kRowsASpread;
  const int end = lesser(top + kRowsASpread, sent.rows);
  out += blockIdx.x * stride;
  if (column.entries < 0) {
#pragma unroll 4
    for (int row = top + threadIdx.x; row < end; row += blockDim.x) out[row] = read(values[row]);
    return;
  }
  const Value zero = read(0.0);
  for (int row = top + threadIdx.x; row < end; row += blockDim.x) out[row] = zero;
  __syncthreads();
  const auto* rows = reinterpret_cast<const int*>(sent.bytes + column.entry_rows);
  const auto entries = static_cast<int>(column.entries);
  const int first = partition_point(entries, [&](int i) { return rows[i] - sent.first < top; });
  for (int i = first + threadIdx.x; i < entries && rows[i] - sent.first < end; i += blockDim.x) {
    out[rows[i] - sent.first] = read(values[i]);
  }
}

template <class Readers, class Value>
void spread(const Conveyor::Chunk& chunk, Readers readers, Index columns, Value* out,
            Index stride) {
  constexpr int kThreads = 256;
  if (columns == 0) return;
  const dim3 blocks(static_cast<unsigned>(columns), blocks_for(chunk.input.rows, kRowsASpread));
  launch(spread_kernel<Readers, Value>, {blocks, kThreads}, chunk.stream, chunk.input, readers, out,
         stride);
}

}  // namespace ell::cuda
