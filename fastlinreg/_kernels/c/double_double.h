/* Numbers held as an unevaluated sum of two doubles, good to about 32 digits, in every lane. */
#ifndef FLR_DOUBLE_DOUBLE_H
#define FLR_DOUBLE_DOUBLE_H

#include "vector.h"

#ifdef __FAST_MATH__
#error "-ffast-math reassociates sums, which silently destroys double-double arithmetic"
#endif

typedef struct {
    vec high, low;
} dd;

/* a + b exactly (Knuth's TwoSum). */
INLINE dd two_sum(vec a, vec b) {
    const vec sum = a + b, b_part = sum - a;
    return (dd){sum, (a - (sum - b_part)) + (b - b_part)};
}

/* a * b exactly. */
INLINE dd two_product(vec a, vec b) {
    const vec product = a * b;
#ifdef HAS_FMA
    return (dd){product, mul_add(a, b, -product)};
#else
    /* Halves of 26 bits multiply without rounding (Dekker 1971). */
    const vec a_big = a * 134217729.0, a1 = a_big - (a_big - a), a2 = a - a1;
    const vec b_big = b * 134217729.0, b1 = b_big - (b_big - b), b2 = b - b1;
    return (dd){product, (((a1 * b1 - product) + a1 * b2) + a2 * b1) + a2 * b2};
#endif
}

/* dd_add and dd_multiply let the low part grow, which a short run of them can afford. */
INLINE dd dd_add(dd a, dd b) {
    const dd sum = two_sum(a.high, b.high);
    return (dd){sum.high, a.low + (sum.low + b.low)};
}

INLINE dd dd_multiply(dd a, dd b) {
    const dd product = two_product(a.high, b.high);
    return (dd){product.high, mul_add(a.low, b.high, mul_add(a.high, b.low, product.low))};
}

INLINE dd dd_normalise(dd a) { return two_sum(a.high, a.low); }
INLINE dd dd_splat(double high, double low) { return (dd){splat(high), splat(low)}; }

/* A quicker sum, of terms whose sizes add up to at most `bound`. It is raised so far above them that it never
 * halves or doubles, so each of its changes is exact (Sterbenz's lemma), and one more step gives the rest of the term.
 * The digits are relative to `bound`. */
INLINE dd raised(vec bound) { return (dd){4 * bound, splat(0)}; }
INLINE dd lowered(dd sum, vec bound) { return (dd){sum.high - 4 * bound, sum.low}; }

INLINE dd add_product(dd sum, vec a, dd b) {
#ifdef HAS_FMA
    const vec high = mul_add(a, b.high, sum.high), left = mul_add(a, b.high, sum.high - high);
#else
    const dd product = two_product(a, b.high);
    const vec high = sum.high + product.high, left = ((sum.high - high) + product.high) + product.low;
#endif
    return (dd){high, sum.low + mul_add(a, b.low, left)};
}

/* The greatest power of two that is at most x. */
INLINE double leading_bit(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof x);
    bits &= UINT64_C(0x7FF) << 52;
    memcpy(&x, &bits, sizeof x);
    return x;
}

INLINE void dd_store_lane(double *to, const dd *from, int lane) {
    to[0] = ((const double *)&from->high)[lane];
    to[1] = ((const double *)&from->low)[lane];
}

#endif
