/* A vector of LANES doubles, and the few operations that differ between instruction sets.
 * The build turns contraction off, so a fused multiply-add happens only where it is asked for. */
#ifndef FLR_VECTOR_H
#define FLR_VECTOR_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define CACHE_LINE 64
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define EACH(j, n) for (ptrdiff_t j = 0; j < (n); j++)
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))

#if LANES > 1
typedef double vec __attribute__((vector_size(8 * LANES)));
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 8")
#define UNROLL_FULLY _Pragma("GCC unroll 16")
#define NO_UNROLL _Pragma("GCC unroll 1")
#define FLATTEN __attribute__((flatten))
#define PREFETCH(address) __builtin_prefetch(address, 0, 2)
#else
typedef double vec;
#define INLINE static inline
#define UNROLL
#define UNROLL_FULLY
#define NO_UNROLL
#define FLATTEN
#define PREFETCH(address) (void)(address)
#endif

#if defined(__clang__)
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#elif LANES > 1
typedef int64_t lane_indices __attribute__((vector_size(8 * LANES)));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (lane_indices){__VA_ARGS__})
#endif

INLINE vec splat(double x) { return x - (vec){0}; }

INLINE vec load(const void *from) {
    vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void store(void *to, vec v) { memcpy(to, &v, sizeof v); }

INLINE double lane_total(vec v) {
    double lanes[LANES], total = 0;
    store(lanes, v);
    UNROLL for (int i = 0; i < LANES; i++) total += lanes[i];
    return total;
}

/* Stops the compiler from loading a value afresh for each use, which would make loads the bottleneck. */
INLINE vec in_register(vec v) {
#if LANES > 1 && defined(__x86_64__)
    __asm__("" : "+v"(v));
#endif
    return v;
}

/* load_doubles and load_floats read the first n lanes, touch no byte beyond, and zero the rest. */
#if LANES == 8
#define HAS_FMA 1
INLINE vec mul_add(vec a, vec b, vec c) { return _mm512_fmadd_pd(a, b, c); }
INLINE vec square_root(vec a) { return _mm512_sqrt_pd(a); }
INLINE vec load_doubles(const void *from, int n) { return _mm512_maskz_loadu_pd((1 << n) - 1, from); }
INLINE vec load_floats(const void *from, int n) {
    return _mm512_cvtps_pd(_mm256_maskz_loadu_ps((1 << n) - 1, from));
}
#elif LANES == 4
#define HAS_FMA 1
INLINE vec mul_add(vec a, vec b, vec c) { return _mm256_fmadd_pd(a, b, c); }
INLINE vec square_root(vec a) { return _mm256_sqrt_pd(a); }
INLINE vec load_doubles(const void *from, int n) {
    const __m256i mask = _mm256_cmpgt_epi64(_mm256_set1_epi64x(n), _mm256_setr_epi64x(0, 1, 2, 3));
    return n == LANES ? load(from) : (vec)_mm256_maskload_pd(from, mask);
}
INLINE vec load_floats(const void *from, int n) {
    const __m128i mask = _mm_cmpgt_epi32(_mm_set1_epi32(n), _mm_setr_epi32(0, 1, 2, 3));
    return _mm256_cvtps_pd(n == LANES ? _mm_loadu_ps(from) : _mm_maskload_ps(from, mask));
}
#else
#if LANES == 2 && defined(__aarch64__)
#include <arm_neon.h>
#define HAS_FMA 1
INLINE vec mul_add(vec a, vec b, vec c) { return vfmaq_f64(c, a, b); }
#elif defined(X86_FMA)
#define HAS_FMA 1
INLINE vec mul_add(vec a, vec b, vec c) { return _mm_fmadd_pd(a, b, c); }
#else
INLINE vec mul_add(vec a, vec b, vec c) { return a * b + c; }
#endif
INLINE vec square_root(vec a) {
    double lanes[LANES];
    store(lanes, a);
    for (int i = 0; i < LANES; i++) lanes[i] = sqrt(lanes[i]);
    return load(lanes);
}
INLINE vec load_doubles(const void *from, int n) {
    double lanes[LANES] = {0};
    memcpy(lanes, from, MIN(n, LANES) * sizeof(double));
    return load(lanes);
}
INLINE vec load_floats(const void *from, int n) {
    float narrow[LANES] = {0};
    double lanes[LANES];
    memcpy(narrow, from, MIN(n, LANES) * sizeof(float));
    for (int i = 0; i < LANES; i++) lanes[i] = narrow[i];
    return load(lanes);
}
#endif

/* A comparison's result in each lane. Combine them with & and |, and negate them with NOT. */
#if LANES > 1
typedef int64_t truth __attribute__((vector_size(8 * LANES)));
INLINE vec where(truth holds, vec a, vec b) { return (vec)(((truth)a & holds) | ((truth)b & ~holds)); }
INLINE int holds(truth t, int lane) { return t[lane] != 0; }
INLINE vec absolute(vec a) { return (vec)((truth)a & ~(truth)splat(-0.0)); }
#define NOT(t) (~(t))
#else
typedef int truth;
INLINE vec where(truth holds, vec a, vec b) { return holds ? a : b; }
INLINE int holds(truth t, int lane) { return (void)lane, t; }
INLINE vec absolute(vec a) { return fabs(a); }
#define NOT(t) (!(t))
#endif
#define NO_LANES ((truth){0})
#define LANE(v, lane) (((double *)&(v))[lane])

INLINE vec larger(vec a, vec b) { return where(a > b, a, b); }

INLINE vec lane_numbers(void) {
    static const double numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return load(numbers);
}

/* 2^n, given n + 1.5 * 2^52, whose last bits are n. */
INLINE vec power_of_two(vec raised) {
    uint64_t bits[LANES];
    store(bits, raised);
    UNROLL for (int i = 0; i < LANES; i++) bits[i] = (bits[i] + 1023) << 52;
    return load(bits);
}

INLINE int any(truth t) {
#if LANES == 8
    return _mm512_test_epi64_mask((__m512i)t, (__m512i)t) != 0;
#else
    int found = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++) found |= holds(t, lane);
    return found;
#endif
}

/* The lanes of a and then b, from a constant place on. */
INLINE vec joined_from(const int first, vec a, vec b) {
#if LANES > 1
    vec joined = a;
    UNROLL for (int i = 0; i < LANES; i++) joined[i] = first + i < LANES ? a[(first + i) % LANES] : b[(first + i) % LANES];
    return joined;
#else
    return first ? b : a;
#endif
}

/* The stages of a transposition. Each swaps the off-diagonal blocks, of side `half`, in every square of twice that. */
#define LIST(...) __VA_ARGS__
#if LANES == 8
#define STAGES(STAGE)                                                        \
    STAGE(1, LIST(0, 8, 2, 10, 4, 12, 6, 14), LIST(1, 9, 3, 11, 5, 13, 7, 15)) \
    STAGE(2, LIST(0, 1, 8, 9, 4, 5, 12, 13), LIST(2, 3, 10, 11, 6, 7, 14, 15)) \
    STAGE(4, LIST(0, 1, 2, 3, 8, 9, 10, 11), LIST(4, 5, 6, 7, 12, 13, 14, 15))
#elif LANES == 4
#define STAGES(STAGE) STAGE(1, LIST(0, 4, 2, 6), LIST(1, 5, 3, 7)) STAGE(2, LIST(0, 1, 4, 5), LIST(2, 3, 6, 7))
#elif LANES == 2
#define STAGES(STAGE) STAGE(1, LIST(0, 2), LIST(1, 3))
#else
#define STAGES(STAGE) (void)v;
#endif
#define SWAP_BLOCKS(half, first, second)                      \
    UNROLL for (int i = 0; i < LANES; i++) if (!(i & half)) { \
        const vec a = v[i], b = v[i + half];                  \
        v[i] = SHUFFLE(a, b, first);                          \
        v[i + half] = SHUFFLE(a, b, second);                  \
    }
#define ADD_BLOCKS(half, first, second) \
    UNROLL for (int i = 0; i < LANES; i += 2 * half) \
        v[i] = SHUFFLE(v[i], v[i + half], first) + SHUFFLE(v[i], v[i + half], second);

INLINE void transpose(vec v[LANES]) { STAGES(SWAP_BLOCKS) }

/* Lane i of the result is the total of v[i]. It overwrites v. */
INLINE vec fold_lanes(vec v[LANES]) {
    STAGES(ADD_BLOCKS)
    return v[0];
}

/* Memory that starts on a cache line. Free `*allocation`, not the result. */
static inline void *allocate_lines(size_t bytes, void **allocation) {
    *allocation = malloc(bytes + CACHE_LINE);
    if (!*allocation) return NULL;
    return (char *)*allocation + -(uintptr_t)*allocation % CACHE_LINE;
}

#endif
