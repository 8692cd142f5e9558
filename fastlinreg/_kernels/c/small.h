/* Least squares and ridge for a stack of small problems, one to a lane: see flr_stack.
 *
 * It is Cholesky of the Gram matrix, scaled to a unit diagonal, and then refinement by the corrected seminormal
 * equations (Björck 1987) where the error estimate calls for it. No lane's result depends on another's.
 * The inner loops run along rows and sum nothing, so with one lane the compiler vectorises those instead. */
#ifndef FLR_SMALL_H
#define FLR_SMALL_H

#include <float.h>

#include "double_double.h"
#include "kernels.h"
#include "small_matrix.h"

/* The relative error of the refinement pass's sums. */
#define SUM_ERROR (16 * DBL_EPSILON * DBL_EPSILON)

/* One target's fit. The model is about the shift, as in flr_models. */
typedef struct {
    dd *coef; /* d coefficients and the offset */
    vec rss, error, size, step_norm;
} lane_fit;

/* LANES problems, from `first`. Vectors have an entry for each column of [X y]. */
typedef struct {
    const flr_stack *stack;
    ptrdiff_t d, p;
    const ptrdiff_t *problem; /* [LANES] */
    vec weight, alpha, rank;
    vec *shift, *remainder, *squares, *raw_squares;
    vec *gram;    /* d x p, above the diagonal */
    vec *norms;   /* of the features, with the penalty */
    vec *scale;   /* their inverses, and 0 for a constant */
    vec *factor;  /* d x d */
    vec *work;    /* d x d, and 3 d */
    vec *variances; /* of d coefficients and the intercept, for many fits */
    vec least, contraction, basis_norm; /* the least eigenvalue, and the Frobenius norm without the penalty */
    lane_fit *fits;
    dd *sums;     /* of the refinement pass: d + 2 for each target */
    double *pass; /* one lane's share of that pass */
} lane_problems;

INLINE vec gather(const lane_problems *q, const double *from, ptrdiff_t stride) {
    double lanes[LANES];
    EACH(lane, LANES) lanes[lane] = from[q->problem[lane] * stride];
    return load(lanes);
}

INLINE void scatter(const lane_problems *q, double *to, ptrdiff_t stride, vec values) {
    EACH(lane, LANES) to[q->problem[lane] * stride] = LANE(values, lane);
}

INLINE dd less_product(dd total, dd a, vec b) { return dd_add(total, dd_multiply(a, (dd){-b, splat(0)})); }

/* Without an intercept, products are about 0. */
static void uncentre(lane_problems *q) {
    const ptrdiff_t p = q->p;
    EACH(i, q->d) for (ptrdiff_t j = i + 1; j < p; j++) q->gram[i * p + j] += q->weight * q->shift[i] * q->shift[j];
    EACH(j, p) q->shift[j] = q->remainder[j] = splat(0);
}

static void read_sums(lane_problems *q) {
    const flr_stack *s = q->stack;
    const ptrdiff_t d = q->d, p = q->p;
    q->weight = gather(q, s->weight, 1);
    q->alpha = s->alpha ? gather(q, s->alpha, 1) : splat(0);
    EACH(j, p) {
        const vec mean = q->shift[j] = gather(q, s->means + 2 * j, 2 * p);
        const vec centred = gather(q, s->products + j * p + j, p * p);
        q->raw_squares[j] = centred + q->weight * mean * mean;
        q->squares[j] = s->has_intercept ? centred : q->raw_squares[j];
        q->remainder[j] = gather(q, s->means + 2 * j + 1, 2 * p);
    }
    EACH(i, d) for (ptrdiff_t j = i + 1; j < p; j++) q->gram[i * p + j] = gather(q, s->products + j * p + i, p * p);
    if (!s->has_intercept) uncentre(q);
}

INLINE truth varies(const lane_problems *q, ptrdiff_t j) {
    return q->squares[j] > q->stack->stored_error * q->stack->stored_error * q->raw_squares[j];
}

/* Write the Gram matrix plus alpha I, with a unit diagonal, to `to`: whole, or its upper triangle. A constant feature
 * gets a row of the identity. Return the eigenvalue up to which the features might be dependent but for rounding. */
static vec scaled_gram(lane_problems *q, vec alpha, vec *restrict to, int is_whole) {
    const flr_stack *s = q->stack;
    const ptrdiff_t d = q->d;
    vec of_input = splat(0);
    EACH(j, d) {
        q->norms[j] = square_root(q->squares[j] + alpha);
        q->scale[j] = where(varies(q, j), 1 / q->norms[j], splat(0));
        of_input += q->raw_squares[j] * q->scale[j] * q->scale[j];
    }
    EACH(i, d) {
        for (ptrdiff_t j = i + 1; j < d; j++) to[i * d + j] = q->gram[i * q->p + j] * q->scale[i] * q->scale[j];
        if (is_whole) EACH(j, i) to[i * d + j] = to[j * d + i];
        to[i * d + i] = splat(1);
    }
    return s->input_error * s->input_error * of_input + s->rounding * (double)d;
}

/* Whether the features that vary are clearly independent, which ridge's own factor does not show. */
static inline truth has_independent_features(lane_problems *q) {
    const vec floor = scaled_gram(q, splat(0), q->factor, 0);
    cholesky(q->factor, q->d);
    const truth is_evident = determinant_bound(q->factor, q->d) > floor * (double)q->d;
    if (!any(NOT(is_evident))) return is_evident;
    return is_evident | (least_eigenvalue_bound(q->factor, q->d, q->work) > floor * (double)q->d);
}

/* Factor, and return the lanes whose factor is accurate enough to refine with, by loose bounds or close ones. */
static truth factorise(lane_problems *q, const int want_cond, int loosely) {
    const flr_stack *s = q->stack;
    const ptrdiff_t d = q->d;
    truth is_sound = q->weight > 0;
    vec largest = splat(1), rank = splat(0), frobenius = splat(0);
    if (want_cond) {
        const vec floor = scaled_gram(q, splat(0), q->work, 1);
        eigenvalue_range(q->work, d, q->work + d * d, &largest, &q->least);
        is_sound &= (q->least > floor) & (s->rounding * largest <= s->max_contraction * q->least);
        scatter(q, s->cond, 1, square_root(largest / q->least));
    }
    const vec floor = scaled_gram(q, q->alpha, q->factor, !loosely);
    const int needs_bounds = s->alpha || !want_cond;
    if (needs_bounds) largest = loosely ? splat((double)d) : largest_row_sum(q->factor, d);
    cholesky(q->factor, d);
    if (needs_bounds) q->least = loosely ? determinant_bound(q->factor, d) : least_eigenvalue_bound(q->factor, d, q->work);

    EACH(j, d) {
        frobenius += q->squares[j] * q->scale[j] * q->scale[j];
        rank += where(varies(q, j), splat(1), splat(0));
    }
    q->rank = rank, q->basis_norm = square_root(frobenius), q->contraction = s->rounding * largest / q->least;
    return is_sound & (q->least > floor) & (q->contraction <= s->max_contraction);
}

/* Replace g by the solution e of (X'X + alpha I) e = g, and return the square root of e'g. */
INLINE vec solve_normal(const lane_problems *q, vec *g) {
    EACH(j, q->d) g[j] *= q->scale[j];
    const vec norm = cholesky_solve(q->factor, q->d, g);
    EACH(j, q->d) g[j] *= q->scale[j];
    return norm;
}

/* Coefficients below the target's rounding count as that large: 0 has no relative error. */
INLINE vec scaled_size(const lane_problems *q, ptrdiff_t target) {
    const dd *w = q->fits[target].coef;
    vec total = splat(0);
    EACH(j, q->d) total += (w[j].high * q->norms[j]) * (w[j].high * q->norms[j]);
    return larger(square_root(total), DBL_EPSILON * q->basis_norm * square_root(q->squares[q->d + target]));
}

/* A change E in the Gram matrix G and e in X'y moves w by G^-1 (e - E w). Return the lanes that need their rows. */
static truth solve_from_sums(lane_problems *q, ptrdiff_t target) {
    const flr_stack *s = q->stack;
    const ptrdiff_t d = q->d, column = d + target;
    lane_fit *fit = &q->fits[target];
    vec *w = q->work, offset = q->remainder[column];
    EACH(j, d) w[j] = q->gram[j * q->p + column];
    const vec fitted = solve_normal(q, w), total = q->squares[column];
    fit->rss = total - fitted * fitted;
    EACH(j, d) {
        fit->coef[j] = (dd){w[j], splat(0)};
        fit->rss -= q->alpha * w[j] * w[j];
        offset -= q->remainder[j] * w[j];
    }
    fit->coef[d] = (dd){offset, splat(0)};
    fit->size = scaled_size(q, target), fit->step_norm = splat(INFINITY);
    fit->error = q->contraction * fit->size + s->rounding * q->basis_norm / q->least * square_root(total);
    return (fit->error > s->goal * fit->size) | (fit->rss < s->min_rss_share * total);
}

/* The refinement pass over one problem's rows, whose vectors run along those rows. */
static int measure_lane(lane_problems *q, int lane, const flr_kernels *loops) {
    const flr_table *table = q->stack->rows;
    const ptrdiff_t d = q->d, p = q->p, k = p - d, *bounds = q->stack->bounds + 2 * q->problem[lane];
    double *shift = q->pass, *coef = shift + p, *sums = coef + 2 * k * (d + 1);
    ptrdiff_t *targets = (ptrdiff_t *)(sums + 2 * k * (d + 2));
    flr_column *columns = (flr_column *)(targets + k);
    EACH(j, p + (table->weight != NULL)) {
        columns[j] = j < p ? table->columns[j] : *table->weight;
        columns[j].data += bounds[0] * columns[j].stride;
    }
    EACH(j, p) shift[j] = LANE(q->shift[j], lane);
    EACH(t, k) {
        targets[t] = d + t;
        EACH(j, d + 1) dd_store_lane(coef + 2 * (t * (d + 1) + j), &q->fits[t].coef[j], lane);
    }
    const flr_table rows = {columns, table->weight ? columns + p : NULL, bounds[1] - bounds[0], p};
    const flr_models models = {k, d, targets, shift, coef, sums};
    if (loops->dense_residuals(&rows, &models)) return -1;
    EACH(i, k * (d + 2)) LANE(q->sums[i].high, lane) = sums[2 * i], LANE(q->sums[i].low, lane) = sums[2 * i + 1];
    return 0;
}

/* A Newton step in the `open` lanes. Return those in which another would be useful.
 * A step e solves (X'X + alpha I) e = g, so it lowers the sum of squares by e'(g + alpha (2 w + e)). */
static truth take_step(lane_problems *q, ptrdiff_t target, truth open) {
    const ptrdiff_t d = q->d;
    const dd *sums = q->sums + target * (d + 2);
    lane_fit *fit = &q->fits[target];
    dd *w = fit->coef;
    vec *g = q->work, *e = g + d, offset = q->stack->has_intercept ? sums[d].high / q->weight : splat(0);
    EACH(j, d) e[j] = g[j] = dd_normalise(less_product(less_product(sums[j], sums[d], q->remainder[j]), w[j], q->alpha)).high;
    const vec step_norm = solve_normal(q, e);
    vec rss = sums[d + 1].high - offset * sums[d].high;
    EACH(j, d) {
        rss -= e[j] * (g[j] + q->alpha * (2 * w[j].high + e[j]));
        offset -= q->remainder[j] * e[j];
    }
    e[d] = offset;
    EACH(j, d + 1) w[j] = dd_normalise(dd_add(w[j], (dd){where(open, e[j], splat(0)), splat(0)}));

    /* The error shrinks steadily only as measured by |X e|, so that is what bounds it. */
    const truth is_falling = step_norm <= fit->step_norm / 2;
    const vec removable = where(is_falling, 2 * q->contraction, splat(1)) * step_norm / square_root(q->least);
    fit->rss = where(open, larger(rss, splat(0)), fit->rss);
    const vec floor = SUM_ERROR * q->basis_norm * square_root(fit->rss) / q->least;
    fit->error = where(open, removable + floor, fit->error);
    fit->size = scaled_size(q, target), fit->step_norm = step_norm;
    return open & is_falling & (removable > larger(floor, q->stack->goal * fit->size));
}

INLINE vec intercept_of(const lane_problems *q, ptrdiff_t target) {
    const dd *w = q->fits[target].coef;
    dd intercept = dd_add((dd){q->shift[q->d + target], splat(0)}, w[q->d]);
    EACH(j, q->d) intercept = less_product(intercept, w[j], q->shift[j]);
    return dd_normalise(intercept).high;
}

static void write_fits(const lane_problems *q, truth is_sound, vec n_steps) {
    const flr_stack *s = q->stack;
    const ptrdiff_t d = q->d, k = q->p - d;
    vec worst = splat(0);
    EACH(t, k) {
        const lane_fit *fit = &q->fits[t];
        EACH(j, d) scatter(q, s->coef + t * d + j, k * d, fit->coef[j].high);
        const vec rss = where(fit->rss < 0, splat(0), fit->rss), total = q->squares[d + t];
        scatter(q, s->intercept + t, k, intercept_of(q, t));
        scatter(q, s->mse + t, k, rss / q->weight);
        scatter(q, s->r2 + t, k, where(total == 0, splat(1), 1 - rss / total));
        const vec error = where(fit->error == 0, splat(0), fit->error / fit->size);
        is_sound &= error >= 0; /* not NaN */
        worst = larger(worst, error);
    }
    scatter(q, s->error, 1, where(is_sound, worst + DBL_EPSILON, splat(INFINITY)));
    scatter(q, s->n_steps, 1, n_steps), scatter(q, s->rank, 1, q->rank);
    if (s->factor)
        EACH(i, d) EACH(j, d) {
            const vec entry = j > i ? splat(0) : j < i ? q->factor[j * d + i] : 1 / q->factor[i * d + i];
            scatter(q, s->factor + i * d + j, d * d, where(varies(q, i), entry * q->norms[i], splat(0)));
        }
}

static int solve_lanes(lane_problems *q, int n_lanes, const flr_kernels *loops) {
    const ptrdiff_t k = q->p - q->d;
    read_sums(q);
    const truth is_sound = factorise(q, q->stack->cond != NULL, 0);
    truth open = NO_LANES;
    vec n_steps = splat(0);
    EACH(t, k) open |= solve_from_sums(q, t) & is_sound;
    for (int step = 0; q->stack->rows && step < q->stack->max_steps && any(open); step++) {
        EACH(lane, n_lanes) if (holds(open, lane) && measure_lane(q, lane, loops)) return -1;
        for (int lane = n_lanes; lane < LANES; lane++)
            EACH(i, k * (q->d + 2)) {
                LANE(q->sums[i].high, lane) = LANE(q->sums[i].high, n_lanes - 1);
                LANE(q->sums[i].low, lane) = LANE(q->sums[i].low, n_lanes - 1);
            }
        n_steps += where(open, splat(1), splat(0));
        truth is_useful = NO_LANES;
        EACH(t, k) is_useful |= take_step(q, t, open);
        open = is_useful;
    }
    write_fits(q, is_sound, n_steps);
    return 0;
}

#define TAKE(n) ((next += (n)) - (n))

/* Free `*allocation` afterwards. */
static int open_lanes(lane_problems *q, const flr_stack *stack, void **allocation) {
    const ptrdiff_t d = stack->n_features, k = stack->n_targets, p = d + k;
    const size_t n_vectors = 4 * p + d * p + 2 * d * d + 6 * d + 2 + 2 * k * (2 * d + 3);
    const size_t for_pass = (p + 2 * k * (2 * d + 3)) * sizeof(double) + k * sizeof(ptrdiff_t) + (p + 1) * sizeof(flr_column);
    vec *next = allocate_lines(n_vectors * sizeof(vec) + k * sizeof(lane_fit) + for_pass, allocation);
    if (!next) return -1;
    *q = (lane_problems){.stack = stack, .d = d, .p = p};
    q->shift = TAKE(p), q->remainder = TAKE(p), q->squares = TAKE(p), q->raw_squares = TAKE(p);
    q->gram = TAKE(d * p), q->norms = TAKE(d), q->scale = TAKE(d), q->factor = TAKE(d * d);
    q->work = TAKE(d * d + 3 * d + 1), q->variances = TAKE(d + 1);
    q->sums = memset(TAKE(2 * k * (d + 2)), 0, k * (d + 2) * sizeof(dd));
    dd *coefs = (dd *)TAKE(2 * k * (d + 1));
    q->fits = (lane_fit *)next, q->pass = (double *)(q->fits + k);
    EACH(t, k) q->fits[t].coef = coefs + t * (d + 1);
    return 0;
}

static int solve_stack(const flr_stack *stack, const flr_kernels *loops) {
    lane_problems q;
    void *allocation;
    if (open_lanes(&q, stack, &allocation)) return -1;
    int status = 0;
    ptrdiff_t problem[LANES];
    q.problem = problem;
    for (ptrdiff_t first = 0; first < stack->n_problems && !status; first += LANES) {
        const int n_lanes = (int)MIN(LANES, stack->n_problems - first);
        EACH(lane, LANES) problem[lane] = first + MIN(lane, n_lanes - 1); /* spare lanes repeat the last */
        status = solve_lanes(&q, n_lanes, loops);
    }
    free(allocation);
    return status;
}

#endif
