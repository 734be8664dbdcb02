// Passes over consecutive rows.
#pragma once

#include "cpu/kernels.h"
#include "cpu/lifetime_kernel.h"

namespace ell::cpu {
namespace {

template <Family kFamily>
void gradients_of(const Loss loss, const double* __restrict margins, Index stride,
                  const double* __restrict outcome, Index outcome_stride,
                  const double* __restrict weights, int rows, Gradient* __restrict out) {
  constexpr int kAtOnce = 64;
  const auto weights_at = [&](int row) { return weights != nullptr ? weights + row : nullptr; };
  int row = 0;
  for (; row + kAtOnce <= rows; row += kAtOnce) {
    loss.gradients<kFamily, kAtOnce>(margins + row, stride, outcome + row, weights_at(row),
                                     out + row, outcome_stride);
  }
  for (; row < rows; ++row) {
    loss.gradients<kFamily, 1>(margins + row, stride, outcome + row, weights_at(row), out + row,
                               outcome_stride);
  }
}

inline void gradients(const Loss& loss, const double* margins, Index stride, const PageView& page,
                      Gradient* out) {
  with_family(loss.family, [&](auto family) {
    constexpr Family kFamily = decltype(family)::value;
    if constexpr (kFamily == Family::kAft) {
      lifetime_gradients(loss, margins, page, out);
    } else {
      gradients_of<kFamily>(loss, margins, stride, page.outcome, page.outcome_stride, page.weights,
                            page.rows, out);
    }
  });
}

// With its family and outputs known, a loss has no branches, so this loop vectorises.
template <Family kFamily>
void single_losses(Loss loss, const double* __restrict margins, const double* __restrict outcome,
                   int rows, double* __restrict out) {
  loss.family = kFamily;
  loss.outputs = 1;
  for (int i = 0; i < rows; ++i) out[i] = loss.value(margins + i, 0, outcome + i, 0);
}

inline void losses(const Loss& loss, const LabelColumns& labels, const double* margins, Index first,
                   int rows, double* out) {
  margins += first;
  const double* outcome = labels.outcome + first;
  int done = 0;
  with_family(loss.family, [&](auto family) {
    constexpr Family kFamily = decltype(family)::value;
    if constexpr (kFamily != Family::kMultinomial && kFamily != Family::kAft) {
      if (loss.outputs == 1) single_losses<kFamily>(loss, margins, outcome, done = rows, out);
    }
  });
  for (int i = done; i < rows; ++i) {
    out[i] = loss.value(margins + i, labels.rows, outcome + i, labels.rows);
  }
  if (labels.weights == nullptr) return;
  const double* weights = labels.weights + first;
  for (int i = 0; i < rows; ++i) out[i] = weights[i] > 0 ? weights[i] * out[i] : 0;
}

inline void add_steadily(const double* values, int count, SteadySum& sum) {
  sum.add(values, count);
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

inline void mark_rows(const PageView& page, const std::vector<ColumnSplit>& splits,
                      std::uint8_t* __restrict marks) {
  const int rows = page.rows;
  std::fill_n(marks, rows, 0);
  std::uint8_t right = 0;
  for (const ColumnSplit split : splits) {
    const Symbol* __restrict column = page.by_column + split.column * page.column_stride;
    ++right;
    for (int i = 0; i < rows; ++i) {
      const Symbol symbol = column[i] & split.bits;
      const bool goes_right = (symbol > split.bin) | ((symbol == 0) & split.missing_right);
      marks[i] = ((marks[i] == split.mark) & goes_right) != 0 ? right : marks[i];
    }
  }
}

}  // namespace
}  // namespace ell::cpu
