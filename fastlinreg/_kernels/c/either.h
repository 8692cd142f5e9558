/* Arithmetic in either precision. `precise` is a constant: without it, these are plain doubles and `low` is idle. */
#ifndef FLR_EITHER_H
#define FLR_EITHER_H

#include "double_double.h"

INLINE dd exact(vec a) { return (dd){a, splat(0)}; }
INLINE dd negated(dd a) { return (dd){-a.high, -a.low}; }
INLINE dd either(truth holds, dd a, dd b) { return (dd){where(holds, a.high, b.high), where(holds, a.low, b.low)}; }
INLINE dd kept(truth holds, dd a) { return either(holds, a, exact(splat(0))); }

INLINE dd dd_inverse(dd a) {
    const vec rough = 1 / a.high;
    const dd product = dd_multiply(a, exact(rough));
    return two_sum(rough, rough * ((1 - product.high) - product.low));
}

/* a + b c, normalised. */
INLINE dd dd_add_product(dd a, dd b, dd c) { return dd_normalise(dd_add(a, dd_multiply(b, c))); }

/* Arrays hold one vector for each number, or two. */
INLINE dd get(const int precise, const vec *from, ptrdiff_t i) {
    return precise ? ((const dd *)from)[i] : exact(from[i]);
}

INLINE void put(const int precise, vec *to, ptrdiff_t i, dd a) {
    if (precise) ((dd *)to)[i] = a;
    else to[i] = a.high;
}

INLINE dd difference(const int precise, vec a, vec b) { return precise ? two_sum(a, -b) : exact(a - b); }
INLINE dd times(const int precise, dd a, dd b) { return precise ? dd_multiply(a, b) : exact(a.high * b.high); }

#endif
