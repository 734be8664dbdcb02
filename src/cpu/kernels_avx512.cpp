#include "cpu/kernels.h"

#ifdef __x86_64__

#include <immintrin.h>

#define ELL_VECTOR_LANES 8
ELL_BEGIN_TARGET("avx512f,avx512dq,avx512bw,avx512vl,bmi2")
#include "cpu/kernel_table.h"
ELL_END_TARGET

const ell::cpu::Kernels ell::cpu::kAvx512Kernels = kKernelTable;

#endif
