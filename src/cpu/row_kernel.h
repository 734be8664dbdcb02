// Passes over consecutive rows.
#pragma once

#include "cpu/kernels.h"

namespace ell::cpu {
namespace {

template <Family kFamily>
void gradients_of(const Loss loss, const double* __restrict margins, Index stride,
                  const double* __restrict outcome, Index outcome_stride,
                  const double* __restrict weights, int rows, Gradient* __restrict out) {
  constexpr int kAtOnce = 64;
  const auto weights_at = [&](int row) { return weights != nullptr ? weights + row : nullptr; };
  int row = 0;
  // Censored rows take different paths, and gain nothing from lanes.
  if constexpr (kFamily != Family::kAft) {
    for (; row + kAtOnce <= rows; row += kAtOnce) {
      loss.gradients<kFamily, kAtOnce>(margins + row, stride, outcome + row, weights_at(row),
                                       out + row, outcome_stride);
    }
  }
  for (; row < rows; ++row) {
    loss.gradients<kFamily, 1>(margins + row, stride, outcome + row, weights_at(row), out + row,
                               outcome_stride);
  }
}

inline void gradients(const Loss& loss, const double* margins, Index stride, const PageView& page,
                      Gradient* out) {
  with_family(loss.family, [&](auto family) {
    gradients_of<decltype(family)::value>(loss, margins, stride, page.outcome, page.outcome_stride,
                                          page.weights, page.rows, out);
  });
}

inline void sample(const RowSampler& shared_sampler, Index first_row, int rows,
                   Gradient* __restrict gradients, Index stride, int outputs) {
  const RowSampler sampler = shared_sampler;
  if (outputs == 1) {
    // With no loop over the outputs, this one vectorises.
    for (Index i = 0; i < rows; ++i) sampler.apply(first_row + i, gradients + i, 0, 1);
  } else {
    for (Index i = 0; i < rows; ++i) sampler.apply(first_row + i, gradients + i, stride, outputs);
  }
}

inline GradientSum total(const Gradient* gradients, int rows, Quantiser quantiser) {
  std::int64_t g = 0;
  std::int64_t h = 0;
  for (int i = 0; i < rows; ++i) {
    const Gradient whole = quantiser(gradients[i]);
    g += static_cast<std::int64_t>(whole.g);
    h += static_cast<std::int64_t>(whole.h);
  }
  return {g, h};
}

inline void transpose(const PageView& page, const std::vector<std::vector<BitMove>>& words,
                      Symbol* rows) {
  constexpr Index kTile = 1024;
  const auto stride = static_cast<Index>(words.size() * sizeof(std::uint32_t));
  for (Index top = 0; top < page.rows; top += kTile) {
    const Index count = lesser(kTile, page.rows - top);
    Symbol* out = rows + top * stride;
    for (const std::vector<BitMove>& moves : words) {
      alignas(64) std::uint32_t tile[kTile] = {};
      for (const BitMove move : moves) {
        const Symbol* column = page.by_column + move.column * page.column_stride + top;
        for (Index i = 0; i < count; ++i) {
          tile[i] |= (std::uint32_t{column[i]} >> move.from & move.mask) << move.to;
        }
      }
#pragma GCC unroll 4
      for (Index i = 0; i < count; ++i) std::memcpy(out + i * stride, &tile[i], sizeof tile[i]);
      out += sizeof tile[0];
    }
  }
}

}  // namespace
}  // namespace ell::cpu
