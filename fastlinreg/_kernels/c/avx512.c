#include "kernels.h"

#ifdef FLR_X86
#include <immintrin.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,avx512vl,avx2,fma"))), apply_to = function)
#else
#pragma GCC target("avx512f,avx512dq,avx512vl,avx2,fma")
#endif

#define LANES 8
#include "loops.h"

const flr_kernels flr_avx512 = KERNELS("avx512", NEVER);

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
