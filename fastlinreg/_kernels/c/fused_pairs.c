/* Conjugate gradients on two systems, for CPUs whose own vectors are wider. Those would only crowd the cache. */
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

#define LANES 2
#define X86_FMA
#include "conjugate.h"

const flr_cg_loops flr_fused_pairs = CG_LOOPS;

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
