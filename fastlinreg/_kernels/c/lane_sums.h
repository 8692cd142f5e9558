/* Sums of products in each lane, and the order in which all sums of many fits are kept.
 *
 * They are those of z = [1, x - origin, y - origin], weighted. Row i has its products with columns 0 to min(i - 1, d),
 * and then its square: the products among targets are left out. Three counts of rows follow. */
#ifndef FLR_LANE_SUMS_H
#define FLR_LANE_SUMS_H

#include "cursor.h"
#include "either.h"

#define MAX_VECTORS 48 /* of rows, for one call of the two functions below */
#define VECTORS_IN_REGISTERS 16
#define MAX_CANCELLATION 0.875 /* the share of a sum of squares that centring may take away */

enum { N_ROWS, N_WEIGHTED, N_TINY, N_COUNTS };

/* Loops over few features are mostly overhead. So the busiest functions are also compiled for each such number, with
 * one target, and their loops are unrolled. FEW_FEATURES(F) calls the macro F with each. */
#if LANES >= 4
#define FEW_FEATURES(F) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10)
#else
#define FEW_FEATURES(F)
#endif
#define MAX_FEW 10
#define FEW(s) ((s)->p == (s)->d + 1 ? (s)->d : 0)

INLINE ptrdiff_t row_start(const flr_layout *s, ptrdiff_t i) {
    return i <= s->d + 1 ? i * (i + 1) / 2 : (s->d + 2) * (2 * i - s->d - 1) / 2;
}

INLINE ptrdiff_t n_before_square(const flr_layout *s, ptrdiff_t i) { return MIN(i, s->d + 1); }
INLINE ptrdiff_t square_at(const flr_layout *s, ptrdiff_t i) { return row_start(s, i) + n_before_square(s, i); }
INLINE ptrdiff_t product_at(const flr_layout *s, ptrdiff_t i, ptrdiff_t j) {
    return row_start(s, MAX(i, j)) + MIN(i, j);
}

INLINE flr_layout layout_for(const ptrdiff_t d) { return flr_layout_of(d, 1); }

/* Runs over the sums in their order: `at` is the place of the product of columns i and j. */
#define EACH_PRODUCT(s, at, i, j)                   \
    for (ptrdiff_t i = 0, at = 0; i <= (s)->p; i++) \
        for (ptrdiff_t n_ = n_before_square(s, i), k_ = 0, j; j = k_ < n_ ? k_ : i, k_ <= n_; k_++, at++)

/* Vectors of rows, weighted on the left. Column j starts at j * stride. Without weights, both sides are one. */
typedef struct {
    vec *left, *right;
    ptrdiff_t stride;
} lane_rows;

INLINE vec dot_in_registers(const int n, const vec *left, const vec *right, vec total) {
    vec odd = n > 1 ? left[1] * right[1] : splat(0);
    UNROLL_FULLY for (int v = 0; v < n; v += 2) {
        total = mul_add(left[v], right[v], total);
        if (v && v + 1 < n) odd = mul_add(left[v + 1], right[v + 1], odd);
    }
    return n > 1 ? total + odd : total;
}

/* The sums start from `base`, the same in every lane, or else from their own values. */
INLINE void add_few_products(const int n, const flr_layout *s, lane_rows z, const double *base, vec *restrict sums,
                             prefetcher *ahead) {
    const ptrdiff_t p = s->p, most = s->d + 1;
    for (ptrdiff_t i = 0; i <= p; i++) {
        vec left[VECTORS_IN_REGISTERS];
        UNROLL_FULLY for (int v = 0; v < n; v++) left[v] = z.left[i * z.stride + v];
        const ptrdiff_t width = MIN(i, most);
        if (ahead) prefetch_some(ahead);
        if (base) {
            EACH(j, width) sums[j] = dot_in_registers(n, left, z.right + j * z.stride, splat(base[j]));
            sums[width] = dot_in_registers(n, left, z.right + i * z.stride, splat(base[width]));
            base += width + 1;
        } else {
            EACH(j, width) sums[j] = dot_in_registers(n, left, z.right + j * z.stride, sums[j]);
            sums[width] = dot_in_registers(n, left, z.right + i * z.stride, sums[width]);
        }
        sums += width + 1;
    }
}

/* There is at least one vector. */
static void add_rough_products(const flr_layout *s, lane_rows z, int n_vectors, const double *base, vec *sums,
                               prefetcher *ahead) {
    for (int n; n_vectors; n_vectors -= n, z.left += n, z.right += n, base = NULL) {
        switch (n = MIN(n_vectors, VECTORS_IN_REGISTERS)) {
#define CASE(n) \
    case n: add_few_products(n, s, z, base, sums, ahead); break;
            CASE(1)
            CASE(2)
            CASE(3)
            CASE(4)
            CASE(5)
            CASE(6)
            CASE(7)
            CASE(8)
            CASE(9)
            CASE(10)
            CASE(11)
            CASE(12)
            CASE(13)
            CASE(14)
            CASE(15)
            CASE(16)
#undef CASE
        }
    }
}

static void add_precise_products(const flr_layout *s, const lane_rows *z, int n_vectors, dd *sums) {
    EACH_PRODUCT(s, at, i, j) {
        const dd *left = (dd *)z->left + i * z->stride, *right = (dd *)z->right + j * z->stride;
        dd total = sums[at];
        EACH(v, n_vectors) total = dd_add(total, dd_multiply(left[v], right[v]));
        sums[at] = dd_normalise(total);
    }
}

/* Rows without weight become zeros, whatever they hold. */
INLINE void put_value(const int precise, const lane_rows *z, ptrdiff_t at, vec x, vec origin, vec weight) {
    const dd value = kept(weight > 0, difference(precise, x, origin));
    if (z->left != z->right) put(precise, z->left, at, times(precise, value, exact(weight)));
    put(precise, z->right, at, value);
}

INLINE void count_rows(vec counts[N_COUNTS], truth is_inside, vec weight, vec state) {
    counts[N_ROWS] += where(is_inside & (state != ROW_MISSING), splat(1), splat(0));
    counts[N_WEIGHTED] += where(weight > 0, splat(1), splat(0));
    counts[N_TINY] += where((weight > 0) & (state == ROW_TINY), splat(1), splat(0));
}

/* Move sums to an origin that is `gaps` lower. With t and u the totals before and after, they gain g u' + t g'.
 * `work` holds 2 (p + 1), and gaps[0] is 0. */
static void move_sums(const flr_layout *s, dd *sums, const dd *gaps, dd *work) {
    dd *before = work, *after = work + s->p + 1;
    EACH(i, s->p + 1) before[i] = sums[row_start(s, i)], after[i] = dd_add_product(before[i], sums[0], gaps[i]);
    EACH_PRODUCT(s, at, i, j)
        sums[at] = dd_add_product(dd_add_product(sums[at], gaps[i], after[j]), before[i], gaps[j]);
}

#endif
