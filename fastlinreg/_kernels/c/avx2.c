#include "kernels.h"

#ifdef FLR_X86
#include <immintrin.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC target("avx2,fma")
#endif

#define LANES 4
#include "loops.h"

const flr_kernels flr_avx2 = KERNELS("avx2", NEVER);

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
