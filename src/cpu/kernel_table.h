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
    sort,       prune<SortedRuns>, prune<Entries>, gradients,    sample,        total,
    transpose,  partition,         add_dense,      add_sparse,   unpair,        restore,
    add,        subtract,          scan,           scan_targets, scan_monotone, find_symbols,
    find_exits, kCrownLimit,       explain_tree};

}  // namespace
}  // namespace ell::cpu
