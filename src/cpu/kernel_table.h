// Defines every kernel, privately, for the instruction set in force. Include `cpu/kernels.h` first,
// outside that set's region, and define ELL_VECTOR_LANES as the doubles in one of its vectors.
#pragma once

#include "cpu/crown_kernel.h"
#include "cpu/histogram_kernel.h"
#include "cpu/monotone_kernel.h"
#include "cpu/partition_kernel.h"
#include "cpu/prune_kernel.h"
#include "cpu/row_kernel.h"
#include "cpu/scan_kernel.h"
#include "cpu/shap_kernel.h"
#include "cpu/sort_kernel.h"
#include "cpu/sparse_kernel.h"
#include "cpu/symbol_kernel.h"

namespace ell::cpu {
namespace {

inline constexpr Kernels kKernelTable{
    .sort = sort,
    .prune_runs = prune<SortedRuns>,
    .prune_entries = prune<Entries>,
    .gradients = gradients,
    .losses = losses,
    .add_steadily = add_steadily,
    .sample = sample,
    .total = total,
    .transpose = transpose,
    .mark_rows = mark_rows,
    .partition = partition,
    .add_dense = add_dense,
    .add_sparse = add_sparse,
    .unpair = unpair,
    .restore = restore,
    .add = add,
    .subtract = subtract,
    .scan = scan,
    .scan_targets = scan_targets,
    .scan_monotone = scan_monotone,
    .find_symbols = find_symbols,
    .find_exits = find_exits,
    .crown_limit = kCrownLimit,
    .explain_tree = explain_tree,
};

}  // namespace
}  // namespace ell::cpu
