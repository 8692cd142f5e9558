/* The summary of some rows: an origin near their mean, and the sums of lane_sums.h about it.
 *
 * Rows are only ever added. The sums are double-doubles, so that a long run of additions does not drift,
 * but they have all those digits only if every chunk of rows was `precise`. */
#ifndef FLR_SUMMARY_H
#define FLR_SUMMARY_H

#include "lane_sums.h"

#define ABSORB_VECTORS (MIN(CURSOR_ROWS / LANES, 32))
#define ABSORB_ROWS (ABSORB_VECTORS * LANES)
#define MAX_MOVES 4    /* each gains 15 digits or so on the mean */
#define FADED 0x1p-900 /* a sum that decays below this is set to 0, since subnormal numbers are slow */

typedef struct {
    double *origin, *high, *low;
} summary;

INLINE summary summary_at(const flr_layout *s, double *values) {
    return (summary){values, values + s->n_origin, values + s->n_origin + s->n_sums};
}

/* Space for one thread's work on summaries. */
typedef struct {
    flr_layout layout;
    lane_rows z;
    vec *sums;           /* n_sums, in either precision */
    double *totals;      /* their totals over the lanes: a summary */
    dd *work;            /* 3 (p + 1) */
    const double *zeros; /* n_sums */
    int (*pairs)[2];     /* the two columns of each sum. Past the products, they are p + 1 */
    prefetcher ahead;
} summing;

INLINE size_t summing_vectors(const flr_layout *s) {
    return (4 * MAX_VECTORS + 6) * (s->p + 1) + 2 * s->n_sums + (s->size + 2 * s->n_sums) / LANES;
}

INLINE summing open_summing(const flr_layout *s, vec *space) {
    vec *sums = space + 4 * MAX_VECTORS * (s->p + 1), *work = sums + 2 * s->n_sums;
    double *totals = (double *)(work + 6 * (s->p + 1)),
           *zeros = memset(totals + s->size, 0, s->n_sums * sizeof(double));
    const summing m = {*s, {space, space, 0}, sums, totals, (dd *)work, zeros, (int (*)[2])(zeros + s->n_sums), {0}};
    EACH_PRODUCT(s, at, i, j) m.pairs[at][0] = (int)i, m.pairs[at][1] = (int)j;
    for (ptrdiff_t at = s->n_products; at < s->n_sums; at++) m.pairs[at][0] = m.pairs[at][1] = (int)s->p + 1;
    return m;
}

/* Lay the vectors of rows out closely, so that they take few cache lines. */
INLINE void size_rows(const int precise, summing *m, int n_vectors, int is_weighted) {
    m->z.stride = n_vectors;
    m->z.left = m->z.right + (is_weighted ? (1 + precise) * n_vectors * (m->layout.p + 2) : 0);
}

/* 2^x for x <= 0, to an ulp or so. It is 0 below 2^-1000. */
INLINE vec decay_by(vec x) {
    const vec big = splat(0x1.8p52), whole = larger(x, splat(-1001)) + big,
              r = (x - (whole - big)) * 0.6931471805599453;
    vec series = splat(1);
    UNROLL_FULLY for (int n = 13; n > 0; n--) series = mul_add(series, r * (1.0 / n), splat(1));
    return where(x > -1000, series * power_of_two(whole), splat(0));
}

static void fade(const flr_layout *s, summary a, double factor) {
    for (ptrdiff_t at = 0; at < s->n_products; at += LANES) {
        const dd sum = {load(a.high + at), load(a.low + at)}, faded = dd_multiply(sum, exact(splat(factor)));
        const dd result =
            either(lane_numbers() < (double)(s->n_products - at), kept(absolute(faded.high) > FADED, faded), sum);
        store(a.high + at, where(sum.high == sum.high, result.high, sum.high)), store(a.low + at, result.low);
    }
}

static void move_origin(summing *m, summary a, const double *origin) {
    const flr_layout *s = &m->layout;
    dd *sums = (dd *)m->sums, *gaps = m->work;
    if (a.high[0] > 0) {
        gaps[0] = exact(splat(0));
        EACH(j, s->p) gaps[j + 1] = two_sum(splat(a.origin[j]), splat(-origin[j]));
        EACH(at, s->n_products) sums[at] = dd_splat(a.high[at], a.low[at]);
        move_sums(s, sums, gaps, gaps + s->p + 1);
        EACH(at, s->n_products) a.high[at] = LANE(sums[at].high, 0), a.low[at] = LANE(sums[at].low, 0);
    }
    memcpy(a.origin, origin, s->p * sizeof(double));
}

/* For two summaries with one origin: whether centring their total would cancel too much. If so, b's origin is the mean.
 */
INLINE int needs_move(const flr_layout *s, summary a, summary b) {
    const double weight = a.high[0] + b.high[0];
    int found = 0;
    for (ptrdiff_t i = 1, at = 1; i <= s->p; i++) {
        const ptrdiff_t square = at + n_before_square(s, i);
        const double total = a.high[at] + b.high[at];
        found |= total * total > MAX_CANCELLATION * weight * (a.high[square] + b.high[square]) &&
                 a.origin[i - 1] + total / weight != a.origin[i - 1];
        at = square + 1;
    }
    if (found)
        EACH(j, s->p) b.origin[j] = a.origin[j] + (a.high[row_start(s, j + 1)] + b.high[row_start(s, j + 1)]) / weight;
    return found;
}

INLINE void add_sums(const int precise, const flr_layout *s, summary a, summary b) {
    for (ptrdiff_t at = 0; at < s->n_sums; at += LANES) {
        dd total = two_sum(load(a.high + at), load(b.high + at));
        total.low += precise ? load(a.low + at) + load(b.low + at) : load(a.low + at);
        total = dd_normalise(total);
        store(a.high + at, total.high), store(a.low + at, total.low);
    }
}

/* Lane i of the result is the total of the lanes of the i-th number. */
INLINE dd lane_totals(const int precise, const vec *numbers) {
    vec high[LANES], low[LANES];
    UNROLL for (int i = 0; i < LANES; i++) high[i] = get(precise, numbers, i).high,
                                           low[i] = get(precise, numbers, i).low;
    if (!precise) return exact(fold_lanes(high));
    transpose(high), transpose(low);
    dd total = {high[0], low[0]};
    UNROLL for (int i = 1; i < LANES; i++) total = dd_add(total, (dd){high[i], low[i]});
    return total;
}

/* The products of m->z, added up over the lanes. */
INLINE void total_products(const int precise, summing *m, int n_vectors, summary chunk) {
    const flr_layout *s = &m->layout;
    const lane_rows z = m->z;
    if (!precise && n_vectors == 1) { /* as windows slide, this is the usual case */
        z.left[s->p + 1] = z.right[s->p + 1] = splat(0);
        for (ptrdiff_t at = 0; at < s->n_sums; at += LANES) {
            vec products[LANES];
            UNROLL for (int i = 0; i < LANES; i++) products[i] =
                z.left[m->pairs[at + i][0]] * z.right[m->pairs[at + i][1]];
            store(chunk.high + at, fold_lanes(products));
        }
        return;
    }
    for (ptrdiff_t at = precise ? 0 : s->n_products; at < s->n_sums; at++)
        put(precise, m->sums, at, exact(in_register(splat(0))));
    if (precise) add_precise_products(s, &z, n_vectors, (dd *)m->sums);
    else add_rough_products(s, z, n_vectors, m->zeros, m->sums, &m->ahead);
    for (ptrdiff_t at = 0; at < s->n_sums; at += LANES) {
        const dd totals = lane_totals(precise, m->sums + (1 + precise) * at);
        store(chunk.high + at, totals.high);
        if (precise) store(chunk.low + at, totals.low);
    }
}

/* Up to ABSORB_ROWS rows of a cursor. `ages`, in half-lives, may be NULL. */
typedef struct {
    const double *values, *ages;
    int n, is_plain, is_weighted;
} chunk_of_rows;

INLINE chunk_of_rows chunk_from(cursor *c, ptrdiff_t start, ptrdiff_t stop, ptrdiff_t reach, const double *ages) {
    const double *values = view_rows(c, start, stop, reach);
    return (chunk_of_rows){values, ages, (int)(stop - start), c->is_plain, ages || c->rows->table->weight};
}

INLINE void absorb_in(const int precise, summing *m, summary a, const chunk_of_rows *rows, int may_move) {
    const flr_layout *s = &m->layout;
    const ptrdiff_t p = s->p;
    const int n = rows->n, n_vectors = CEIL_DIV(n, LANES);
    const double *const values = rows->values, *const given = values + p * CURSOR_STRIDE;
    const summary chunk = summary_at(s, m->totals);
    vec weights[ABSORB_VECTORS], counts[N_COUNTS] = {0};
    size_rows(precise, m, n_vectors, rows->is_weighted);
    const lane_rows z = m->z;
    EACH(v, n_vectors) {
        const truth is_inside = lane_numbers() < (double)(n - v * LANES);
        weights[v] = where(is_inside, load(given + v * LANES), splat(0));
        if (!rows->is_plain) count_rows(counts, is_inside, weights[v], load(given + CURSOR_STRIDE + v * LANES));
        if (rows->ages) weights[v] *= decay_by(where(is_inside, -load(rows->ages + v * LANES), splat(0)));
        put_value(precise, &z, v, splat(1), splat(0), weights[v]);
    }
    if (may_move && a.high[0] == 0) { /* one of a column's own values shifts a constant to exactly 0 */
        int row = n - 1;
        while (row && !(((double *)weights)[row] > 0)) row--;
        EACH(j, p) a.origin[j] = ((double *)weights)[row] > 0 ? values[j * CURSOR_STRIDE + row] : 0;
    }
    for (int n_moves = 0;; n_moves++) {
        if (n_vectors == 1) {
            EACH(j, p) put_value(precise, &z, j + 1, load(values + j * CURSOR_STRIDE), splat(a.origin[j]), weights[0]);
        } else {
            EACH(j, p) {
                const vec origin = splat(a.origin[j]);
                prefetch_some(&m->ahead);
                EACH(v, n_vectors)
                    put_value(precise, &z, (j + 1) * n_vectors + v, load(values + j * CURSOR_STRIDE + v * LANES),
                              origin, weights[v]);
            }
        }
        total_products(precise, m, n_vectors, chunk);
        if (!may_move || n_moves == MAX_MOVES || !needs_move(s, a, chunk)) break;
        move_origin(m, a, chunk.origin);
    }
    add_sums(precise, s, a, chunk);
    double *tally = a.high + s->n_products;
    if (rows->is_plain) tally[N_ROWS] += n, tally[N_WEIGHTED] += n;
    else
        EACH(i, N_COUNTS) tally[i] += lane_total(counts[i]);
}

/* Add the rows to a summary. Unless its origin may move, that must be set, and may prove too far off. */
static void absorb(int precise, summing *m, summary a, const chunk_of_rows *rows, int may_move) {
    if (precise) absorb_in(1, m, a, rows, may_move);
    else absorb_in(0, m, a, rows, may_move);
}

INLINE void absorb_few(const ptrdiff_t d, double *values, const double *rows) {
    const flr_layout s = layout_for(d);
    const summary a = summary_at(&s, values);
    vec z[MAX_FEW + 2], products[FLR_PADDED((MAX_FEW + 2) * (MAX_FEW + 3) / 2 + N_COUNTS)];
    z[0] = splat(1);
    EACH(j, s.p) z[j + 1] = load(rows + j * CURSOR_STRIDE) - a.origin[j];
    EACH(i, s.p + 1)
        EACH(j, i + 1) products[row_start(&s, i) + j] = z[i] * z[j];
    for (ptrdiff_t at = s.n_products; at < s.n_sums; at++) products[at] = splat(at - s.n_products <= N_WEIGHTED);
    for (ptrdiff_t at = 0; at < s.n_products + N_COUNTS; at += LANES) {
        const dd total = two_sum(load(a.high + at), fold_lanes(products + at) + load(a.low + at));
        store(a.high + at, total.high), store(a.low + at, total.low);
    }
}

/* The usual step of a window: one vector of plain rows, in float64, about a fixed origin. Return whether it is done. */
static int absorb_vector(const flr_layout *s, double *values, const double *rows) {
    switch (FEW(s)) {
#define CASE(d) \
    case d: absorb_few(d, values, rows); return 1;
        FEW_FEATURES(CASE)
#undef CASE
    }
    return (void)values, (void)rows, 0;
}

/* Add b to a, about their common mean. */
static void merge_summary(summing *m, summary a, const double *b_values) {
    const flr_layout *s = &m->layout;
    const summary b = summary_at(s, memcpy(m->totals, b_values, s->size * sizeof(double)));
    if (a.high[0] == 0) {
        memcpy(a.origin, b.origin, s->p * sizeof(double));
    } else if (b.high[0] != 0) {
        const summary heavy = a.high[0] >= b.high[0] ? a : b, light = a.high[0] >= b.high[0] ? b : a;
        double *mean = (double *)m->z.right;
        EACH(j, s->p) {
            const ptrdiff_t at = row_start(s, j + 1);
            const double total = a.high[at] + b.high[at] + light.high[0] * (light.origin[j] - heavy.origin[j]);
            mean[j] = heavy.origin[j] + total / (a.high[0] + b.high[0]);
        }
        move_origin(m, a, mean), move_origin(m, b, mean);
    }
    add_sums(1, s, a, b);
}

#endif
