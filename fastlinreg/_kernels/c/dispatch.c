#include "kernels.h"

extern const flr_kernels flr_avx512, flr_avx2, flr_baseline;

const flr_kernels *flr_supported(int i) {
    const flr_kernels *supported[3];
    int n = 0;
#ifdef FLR_X86
    /* These also check that the operating system saves the wide registers. */
    const int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        supported[n++] = &flr_avx512;
    if (avx2) supported[n++] = &flr_avx2;
#endif
    supported[n++] = &flr_baseline;
    return i < n ? supported[i] : NULL;
}
