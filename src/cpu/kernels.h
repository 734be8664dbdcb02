// The CPU's inner loops. They are compiled once for each instruction set, from the `*_kernel.h`
// files, and give the same bits on all of them.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "cpu/shap_tile.h"
#include "data/histogram_layout.h"
#include "data/row_format.h"
#include "data/summary.h"
#include "loss/loss.h"
#include "memory/array.h"
#include "memory/context.h"
#include "model/symbol_forest.h"
#include "score/label_columns.h"
#include "score/steady_sum.h"
#include "tree/monotone_rule.h"
#include "tree/sampling.h"

namespace ell::cpu {

constexpr int kCrownRows = 512;  // that go through a tree's crown together

// Rows that are copied into the cache together, and then added to one band after another.
struct RowRun {
  static constexpr int kRows = 1024;
  static constexpr int kMostBytes = 64;  // of a dense row, at a time
  int count = 0;
  std::array<const Symbol*, kRows> symbols;
  std::array<const Gradient*, kRows> gradients;  // of the first target
  std::array<int, kRows> entries;                // of a sparse row, with its padding
};

inline unsigned used_lanes(const Band& band) { return band.numeric | band.categorical; }

// The band with its other features turned into padding.
inline Band masked(const Band& band, unsigned lanes) {
  return {band.start, band.symbols, band.numeric & lanes, band.categorical & lanes};
}

inline Index cells_of(Span<const Band> bands) {
  const Band& last = bands[bands.size() - 1];
  return last.start + last.cells() - bands[0].start;
}

// Consecutive bands of a histogram, for each target of a tree.
struct BandCells {
  Span<const Band> bands;
  GradientSum* first;
  Index target_stride;

  GradientSum* of(int target, Index band = 0) const {
    return first + target * target_stride + (bands[band].start - bands[0].start);
  }

  BandCells part(Index band, Index count) const {
    return {{&bands[band], count}, of(0, band), target_stride};
  }
};

// Rows are added to one layer of cells after another. A layer is a target, unless the targets share
// their Hessians: then each layer after the first takes two targets' gradients.
struct Layers {
  int targets;
  bool paired;

  int count() const { return paired ? targets / 2 + 1 : targets; }
  bool is_pair(int layer) const { return paired && layer > 0; }
  int first_target(int layer) const { return is_pair(layer) ? 2 * layer - 1 : layer; }
  int last_target(int layer) const {
    return is_pair(layer) ? lesser(2 * layer, targets - 1) : layer;
  }
};

// What adding rows needs to know, beside the rows.
struct Addition {
  BandCells cells;
  Layers layers;
  const VectorRule& rule;
  Index gradient_stride;   // between targets
  const BandBytes* bytes;  // of each of the bands, in dense rows
  int entry_bytes;         // of sparse rows
};

// What monotone constraints ask of one node.
struct Monotony {
  const std::int8_t* directions = nullptr;  // for each lane of each band; null without constraints
  Bounds bounds;
};

// Some bits of a column of bytes, and where they go in a word.
struct BitMove {
  Index column;
  int from;
  unsigned mask;
  int to;
};

// A numeric split, put to some bits of a column of bytes.
struct ColumnSplit {
  Index column;
  Symbol bits;
  Symbol bin;         // within those bits
  std::uint8_t mark;  // of the rows that reach it
  bool missing_right;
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

  // The outputs of margins and gradients lie `stride` apart.
  void (*gradients)(const Loss& loss, const double* margins, Index stride, const PageView& page,
                    Gradient* out);
  // Of some rows, weighted.
  void (*losses)(const Loss& loss, const LabelColumns& labels, const double* margins, Index first,
                 int rows, double* out);
  void (*add_steadily)(const double* values, int count, SteadySum& sum);
  void (*sample)(const RowSampler& sampler, Index first_row, int rows, Gradient* gradients,
                 Index stride, int outputs);
  GradientSum (*total)(const Gradient* gradients, int rows, Quantiser quantiser);

  // Makes each word of the page's rows from a list of moves, and writes the rows side by side.
  void (*transpose)(const PageView& page, const std::vector<std::vector<BitMove>>& words,
                    Symbol* rows);

  // Marks each row with the number, from 1, of the last split that sends it right; or with 0.
  void (*mark_rows)(const PageView& page, const std::vector<ColumnSplit>& splits,
                    std::uint8_t* marks);

  // Copies the rows whose bit is set to `right`, and returns how many they are; the others go to
  // `left`, which may overlap `rows` from below. Each side has room for all, and keeps their order.
  Index (*partition)(const std::uint16_t* rows, Index count, const std::uint64_t* sides,
                     std::uint16_t* left, std::uint16_t* right);

  // These add `run` to the cells, while fetching `next`.
  void (*add_dense)(const RowRun& run, const RowRun& next, const Addition& addition);
  void (*add_sparse)(const RowRun& run, const RowRun& next, const Addition& addition);

  // Turns paired layers into the targets' own cells.
  void (*unpair)(const BandCells& cells, Layers layers);

  // Gives the `omitted` symbol of each of a band's features what its other symbols lack of `total`.
  void (*restore)(GradientSum* cells, const Band& band, const std::uint16_t* omitted,
                  GradientSum total);
  void (*add)(GradientSum* cells, const GradientSum* more, Index count);
  void (*subtract)(GradientSum* cells, const GradientSum* part, Index count);

  // The best split of a band's numeric features, the first of which is `first_feature`. Meanwhile
  // as many cells are fetched from `next`.
  Choice (*scan)(const GradientSum* cells, const GradientSum* next, const Band& band,
                 int first_feature, const SplitRule& rule, GradientSum total);
  Choice (*scan_targets)(const GradientSum* cells, Index target_stride, const Band& band,
                         int first_feature, const VectorRule& rule, const GradientSum* totals);
  Choice (*scan_monotone)(const GradientSum* cells, const GradientSum* next, const Band& band,
                          int first_feature, const MonotoneRule& rule,
                          const std::int8_t* directions, GradientSum total);

  void (*find_symbols)(const SymbolColumn& column, const double* values, int count,
                       Symbol* symbols);

  // Where each of at most kCrownRows rows leaves a crown. It reads and writes as many as that.
  void (*find_exits)(Span<const CrownStep> steps, const SymbolSet* sets, const Symbol* symbols,
                     Index stride, int rows, std::uint8_t* exits);
  CrownLimit crown_limit;

  // Adds a tree's part in one of its outputs to the tile's sums.
  void (*explain_tree)(ShapTile& tile, int tree, int output);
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
#ifdef __clang__
#define ELL_BEGIN_TARGET(features) \
  ELL_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define ELL_END_TARGET ELL_PRAGMA(clang attribute pop)
#else
#define ELL_BEGIN_TARGET(features) ELL_PRAGMA(GCC push_options) ELL_PRAGMA(GCC target(features))
#define ELL_END_TARGET ELL_PRAGMA(GCC pop_options)
#endif
