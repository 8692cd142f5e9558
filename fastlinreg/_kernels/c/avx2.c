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
#include "gram.h"
#include "residuals.h"

const flr_kernels flr_avx2 = {"avx2", gram, dense_residuals, sparse_residuals, read_column};

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
