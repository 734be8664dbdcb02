// The CPU's inner loops. They are compiled once for each instruction set, from the `*_kernel.h`
// files, and give the same bits on all of them.
#pragma once

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "data/histogram_layout.h"
#include "data/summary.h"
#include "loss/loss.h"
#include "memory/array.h"
#include "memory/context.h"
#include "tree/split_rule.h"

namespace ell::cpu {

// Rows that are copied into the cache together, and then added to one band after another.
struct RowRun {
  static constexpr int kRows = 1024;
  static constexpr int kMostSymbols = 64;  // of a row, at a time
  int count = 0;
  std::array<const Symbol*, kRows> symbols;
  std::array<const Gradient*, kRows> gradients;
};

struct Kernels {
  // Sorts values that are not NaN, and their weights if given. Both have room for kBlockRows, and
  // are overwritten past `count`. `scratch` has twice that, and is aligned to a cache line.
  void (*sort)(double* values, double* weights, int count, double* scratch);

  // `scratch` has room for an integer for each entry.
  void (*prune_runs)(const SortedRuns& runs, int size, int* scratch,
                     std::vector<SummaryEntry>& out);
  void (*prune_entries)(const Entries& entries, int size, int* scratch,
                        std::vector<SummaryEntry>& out);

  void (*gradients)(const Loss& loss, const double* margins, Index stride, const double* outcome,
                    const double* weights, int rows, Gradient* out);

  // Adds `run` to the bands, whose cells start at `cells`, while fetching `next`.
  void (*accumulate)(const RowRun& run, const RowRun& next, Quantiser quantiser,
                     Span<const Band> bands, GradientSum* cells);
  void (*add)(GradientSum* cells, const GradientSum* more, Index count);
  void (*subtract)(GradientSum* cells, const GradientSum* part, Index count);

  // The best split of a band's numeric features, the first of which is `first_feature`.
  Choice (*scan)(const GradientSum* cells, const Band& band, int first_feature,
                 const SplitRule& rule, GradientSum total);
};

// Best first.
std::vector<InstructionSet> usable_instruction_sets();

const Kernels& kernels_for(InstructionSet instructions);

extern const Kernels kAvx512Kernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kPortableKernels;

}  // namespace ell::cpu

// Functions defined between these two are compiled for the features named. What they inline is
// too, while out-of-line copies of shared functions stay safe on any CPU.
#define ELL_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define ELL_BEGIN_TARGET(features) \
  ELL_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define ELL_END_TARGET ELL_PRAGMA(clang attribute pop)
#else
#define ELL_BEGIN_TARGET(features) ELL_PRAGMA(GCC push_options) ELL_PRAGMA(GCC target(features))
#define ELL_END_TARGET ELL_PRAGMA(GCC pop_options)
#endif
