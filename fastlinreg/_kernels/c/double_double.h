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

/* a + b exactly (Knuth). */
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
    /* Halves of 26 bits multiply without rounding (Dekker). */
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

INLINE void dd_store_lane(double *to, const dd *from, int lane) {
    to[0] = ((const double *)&from->high)[lane];
    to[1] = ((const double *)&from->low)[lane];
}

#endif
