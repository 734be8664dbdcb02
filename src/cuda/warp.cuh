// Sums and choices across the lanes of a warp.
#pragma once

#include "cuda/launch.cuh"
#include "tree/split_rule.h"

namespace ell::cuda {

__device__ inline GradientSum from_lane(GradientSum sum, int lane) {
  return {__shfl_sync(kWholeWarp, sum.g, lane), __shfl_sync(kWholeWarp, sum.h, lane)};
}

__device__ inline int from_lane_below(int sum, int lanes) {
  return __shfl_up_sync(kWholeWarp, sum, lanes);
}

__device__ inline GradientSum from_lane_below(GradientSum sum, int lanes) {
  return {__shfl_up_sync(kWholeWarp, sum.g, lanes), __shfl_up_sync(kWholeWarp, sum.h, lanes)};
}

// The sum over this lane and every `step`-th one below it.
template <class Sum>
__device__ Sum sum_through_lane(Sum sum, int step = 1) {
  for (int lanes = step; lanes < kWarp; lanes *= 2) {
    const Sum below = from_lane_below(sum, lanes);
    if (static_cast<int>(threadIdx.x % kWarp) >= lanes) sum = sum + below;
  }
  return sum;
}

__device__ inline GradientSum sum_in_warp(GradientSum sum) {
  for (int lanes = kWarp / 2; lanes > 0; lanes /= 2) {
    sum = sum + GradientSum{__shfl_xor_sync(kWholeWarp, sum.g, lanes),
                            __shfl_xor_sync(kWholeWarp, sum.h, lanes)};
  }
  return sum;
}

// In each run of `width` lanes, which is a power of two.
__device__ inline Choice best_in_warp(Choice mine, int width = kWarp) {
  for (int lanes = width / 2; lanes > 0; lanes /= 2) {
    const Choice other{__shfl_xor_sync(kWholeWarp, mine.merit, lanes),
                       __shfl_xor_sync(kWholeWarp, mine.feature, lanes),
                       __shfl_xor_sync(kWholeWarp, mine.position, lanes)};
    if (other.beats(mine)) mine = other;
  }
  return mine;
}

}  // namespace ell::cuda
