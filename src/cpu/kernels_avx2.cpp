#include "cpu/kernels.h"

#ifdef __x86_64__

#include <immintrin.h>

#define ELL_VECTOR_LANES 4
ELL_BEGIN_TARGET("avx2,bmi2")
#include "cpu/kernel_table.h"
ELL_END_TARGET

const ell::cpu::Kernels ell::cpu::kAvx2Kernels = kKernelTable;

#endif
