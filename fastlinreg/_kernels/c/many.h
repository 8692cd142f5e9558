/* Many fits, a vector of them at a time: from their sums, through one stage of the small solver, to their results. */
#ifndef FLR_MANY_H
#define FLR_MANY_H

#include "small_sweep.h"
#include "summary.h"

/* Sums of squares outside this range are left to the general solver, which rescales. */
#define MAX_SQUARES 0x1p600
#define MIN_SQUARES (TINY * TINY * TINY)
#define FLAT (64 * DBL_EPSILON) /* centring leaves no more than this share of a constant's squares */
#define MAX_LOOSE 32 /* features. The determinant of more is too small to bound anything */
#define TOO_CANCELLED (1.0 / 16)

typedef struct {
    const flr_many *many;
    summing m;
    lane_problems q;
    lane_sweep sweep;
    vec *origin;                 /* p. The sums about it are in m.sums */
    truth *is_flat;              /* p */
    double *summaries, *cursors; /* space for LANES, and for two */
    stream *streams;
    prefetcher plan;
    void *allocations[2];
} lane_fits;

static int open_fits(lane_fits *f, const flr_many *many) {
    const flr_layout *s = &many->layout;
    const size_t for_sweeps = 2 * (s->n_products + 2 * s->p + s->d * s->d) + s->d;
    const size_t n_vectors = summing_vectors(s) + for_sweeps + 2 * s->p + 2 * (s->p + 1) + s->size;
    f->many = many, f->allocations[1] = NULL;
    vec *next = allocate_lines(n_vectors * sizeof(vec) + 2 * cursor_size(s->p) * sizeof(double), f->allocations);
    if (!next || open_lanes(&f->q, &many->solver, f->allocations + 1)) return -1;
    f->m = open_summing(s, TAKE(summing_vectors(s)));
    f->sweep = (lane_sweep){.s = s, .q = &f->q, .a = (dd *)f->m.sums, .work = f->m.work};
    f->sweep.copy = (dd *)TAKE(2 * (s->n_products + 2 * s->p));
    f->sweep.null = (dd *)TAKE(2 * s->d * s->d), f->sweep.in_basis = (truth *)TAKE(s->d);
    f->origin = TAKE(s->p), f->is_flat = (truth *)TAKE(s->p), f->streams = (stream *)TAKE(2 * (s->p + 1));
    f->summaries = (double *)TAKE(s->size), f->cursors = (double *)next;
    f->q.alpha = splat(many->solver.alpha ? *many->solver.alpha : 0);
    return 0;
}

/* The first cursor, whose coming rows can be prefetched. */
static cursor open_reading(lane_fits *f, flr_rows *rows) {
    f->plan = plan_prefetch(rows->table, f->streams, CURSOR_ROWS, MIN(2 * f->m.layout.p, CURSOR_ROWS / LANES - 2));
    return open_cursor(rows, f->cursors);
}

INLINE void look_ahead(lane_fits *f, const cursor *c) {
    if (!c->rows->order) f->m.ahead = prefetch_from(f->plan, c->stop, c->stop - c->start, c->rows->table->n_rows);
}

static int close_fits(lane_fits *f, int status) {
    free(f->allocations[0]), free(f->allocations[1]);
    return status;
}

/* Set what lane_problems knows of each column, given its sums about the origin and its centred squares.
 * Return the lanes in which those are sound. */
INLINE truth describe_column(lane_fits *f, ptrdiff_t j, vec remainder, vec about_origin, vec centred,
                             truth may_underflow) {
    lane_problems *q = &f->q;
    const dd mean = two_sum(f->origin[j], remainder);
    const truth is_flat = centred <= FLAT * about_origin;
    const vec raw = where(is_flat, splat(0), centred) + q->weight * mean.high * mean.high;
    const truth is_zero = raw < MIN_SQUARES;
    q->raw_squares[j] = where(is_zero, splat(0), raw);
    q->squares[j] = !q->stack->has_intercept ? q->raw_squares[j] : where(is_flat | is_zero, splat(0), centred);
    q->shift[j] = mean.high, q->remainder[j] = mean.low, f->is_flat[j] = is_flat | is_zero;
    /* No origin can be nearer than the mean's own rounding, and then so little is left that the column is constant. */
    const vec of_rounding = 64 * DBL_EPSILON * DBL_EPSILON * raw;
    const truth is_near =
        (centred >= TOO_CANCELLED * about_origin) | ((about_origin <= of_rounding) & (is_flat | NOT(varies(q, j))));
    return (raw < MAX_SQUARES) & (about_origin < MAX_SQUARES) & NOT(is_zero & may_underflow) & (is_near | (about_origin < MIN_SQUARES));
}

/* The variances for noise of variance 1, from the inverse of the factor, which `factorise` leaves in `work`. */
static void factored_variances(lane_problems *q) {
    const ptrdiff_t d = q->d;
    vec of_intercept = 1 / q->weight;
    EACH(j, d) q->variances[j] = splat(0);
    EACH(i, d) {
        vec along = splat(0);
        EACH(j, i + 1) {
            const vec entry = q->work[i * d + j] * q->scale[j];
            q->variances[j] = mul_add(entry, entry, q->variances[j]), along = mul_add(entry, q->shift[j], along);
        }
        of_intercept = mul_add(along, along, of_intercept);
    }
    EACH(j, d) {
        q->variances[j] = where(varies(q, j), q->variances[j], splat(NAN));
        of_intercept = where(varies(q, j) | (q->raw_squares[j] == 0), of_intercept, splat(NAN));
    }
    q->variances[d] = of_intercept;
}

INLINE truth solve_targets(lane_problems *q) {
    truth is_solved = NOT(NO_LANES);
    EACH(t, q->p - q->d) {
        is_solved &= NOT(solve_from_sums(q, t));
        is_solved &= q->fits[t].error >= 0;
    }
    return is_solved;
}

static truth solve_roughly(lane_fits *f, truth is_sound, truth may_underflow) {
    const flr_layout *s = &f->m.layout;
    lane_problems *q = &f->q;
    const vec *sums = f->m.sums, inverse = 1 / q->weight;
    vec *totals = (vec *)f->m.work;
    for (ptrdiff_t j = 0; j < s->p; j++) {
        const ptrdiff_t width = n_before_square(s, j + 1) - 1;
        const vec *row = sums + row_start(s, j + 1) + 1, remainder = (totals[j] = row[-1]) * inverse;
        is_sound &= describe_column(f, j, remainder, row[width], row[width] - remainder * totals[j], may_underflow);
        EACH(i, width) q->gram[i * s->p + j] = where(f->is_flat[j], splat(0), mul_add(-remainder, totals[i], row[i]));
    }
    if (!q->stack->has_intercept) uncentre(q);
    if (q->stack->alpha) is_sound &= has_independent_features(q);
    truth is_solved;
    for (int loosely = !f->many->std_err && s->d <= MAX_LOOSE;; loosely = 0) { /* most fits pass under bounds that need no inverse */
        is_solved = factorise(q, 0, loosely);
        if (!loosely && f->many->std_err) factored_variances(q);
        is_solved &= solve_targets(q);
        if (!loosely || !any(is_sound & NOT(is_solved))) break;
    }
    is_sound &= is_solved;
    return is_sound;
}

static truth solve_precisely(lane_fits *f, truth is_sound, truth may_underflow) {
    const flr_layout *s = &f->m.layout;
    lane_problems *q = &f->q;
    dd *a = f->sweep.a, *gaps = f->m.work;
    const dd inverse = dd_inverse(a[0]);
    EACH(j, s->p) {
        const dd total = a[row_start(s, j + 1)], square = a[square_at(s, j + 1)],
                 remainder = dd_multiply(total, inverse);
        const vec centred = dd_add_product(square, negated(remainder), total).high;
        is_sound &= describe_column(f, j, remainder.high, square.high, centred, may_underflow);
        q->shift[j] = q->stack->has_intercept ? f->origin[j] : splat(0);
    }
    f->sweep.is_live = is_sound;
    if (q->stack->has_intercept) {
        sweep_column(&f->sweep, a, s->p, 0, is_sound);
    } else {
        EACH(j, s->p + 1) gaps[j] = exact(j ? f->origin[j - 1] : splat(0));
        move_sums(s, a, gaps, gaps + s->p + 1);
        EACH(j, s->p + 1) a[row_start(s, j)] = exact(splat(0));
    }
    for (ptrdiff_t i = s->d + 1; i <= s->p; i++)
        for (ptrdiff_t at = row_start(s, i) + 1; at <= square_at(s, i); at++)
            a[at] = kept(q->squares[i - 1] > 0, a[at]);
    return solve_by_sweeps(&f->sweep);
}

/* Whether long integers vary so little within a fit that their rounding to float64 spoils it: see blocks/spans.py. */
static truth is_spoilt_by_rounding(const lane_fits *f) {
    truth found = NO_LANES;
    EACH(j, f->q.p) {
        const double least = f->many->least_spreads[j];
        found |= (f->q.squares[j] > 0) & (f->q.squares[j] < least * least * f->q.weight);
    }
    return found;
}

INLINE void put_results(const lane_fits *f, int n_lanes, double *to, ptrdiff_t stride, vec values) {
    const ptrdiff_t *places = f->q.problem;
    if (n_lanes == LANES)
        UNROLL for (int lane = 0; lane < LANES; lane++) to[places[lane] * stride] = LANE(values, lane);
    else
        EACH(lane, n_lanes) to[places[lane] * stride] = LANE(values, lane);
}

static void write_results(const lane_fits *f, int n_lanes, truth is_solved, vec n_weighted) {
    const flr_many *many = f->many;
    const flr_stack *out = &many->solver;
    const lane_problems *q = &f->q;
    const ptrdiff_t d = q->d, k = q->p - d;
    const vec mark = where(is_solved, splat(0), splat(NAN)),
              freedom = n_weighted - q->rank - (double)out->has_intercept;
#define SOLVED(values) where(is_solved, values, mark)
    EACH(t, k) {
        const lane_fit *fit = &q->fits[t];
        const vec rss = larger(fit->rss, splat(0)), total = q->squares[d + t];
        EACH(j, d) put_results(f, n_lanes, out->coef + t * d + j, k * d, SOLVED(fit->coef[j].high));
        put_results(f, n_lanes, out->intercept + t, k, SOLVED(intercept_of(q, t)));
        put_results(f, n_lanes, out->mse + t, k, SOLVED(rss / q->weight));
        put_results(f, n_lanes, out->r2 + t, k, SOLVED(where(total == 0, splat(1), 1 - rss / total)));
        if (!many->std_err) continue;
        const vec noise = SOLVED(where(freedom > 0, rss / freedom, splat(NAN)));
        EACH(j, d) put_results(f, n_lanes, many->std_err + t * d + j, k * d, square_root(noise * q->variances[j]));
        put_results(f, n_lanes, many->intercept_std_err + t, k,
                    out->has_intercept ? square_root(noise * q->variances[d]) : splat(NAN));
    }
#undef SOLVED
}

INLINE void write_nothing(const flr_many *many, ptrdiff_t d, ptrdiff_t k, ptrdiff_t place) {
    EACH(j, k * d) many->solver.coef[place * k * d + j] = NAN;
    EACH(t, k)
        many->solver.intercept[place * k + t] = many->solver.mse[place * k + t] = many->solver.r2[place * k + t] = NAN;
    if (!many->std_err) return;
    EACH(j, k * d) many->std_err[place * k * d + j] = NAN;
    EACH(t, k) many->intercept_std_err[place * k + t] = NAN;
}

/* Fit the first lanes of the sums, whose results go to the places `q.problem`, and give each its outcome. */
INLINE void fit_lanes_in(const int precise, lane_fits *f, int n_lanes, unsigned char *outcomes) {
    const flr_many *many = f->many;
    lane_problems *q = &f->q;
    vec counts[N_COUNTS];
    EACH(i, N_COUNTS) counts[i] = get(precise, f->m.sums, f->m.layout.n_products + i).high;
    q->weight = f->m.sums[0];
    const truth is_wanted =
        (lane_numbers() < (double)n_lanes) & (counts[N_ROWS] >= many->min_rows) & (counts[N_WEIGHTED] > 0);
    truth is_solved = is_wanted & (q->weight > TINY) & (q->weight < 1 / TINY);
    if (any(is_solved))
        is_solved = precise ? solve_precisely(f, is_solved, counts[N_TINY] > 0)
                            : solve_roughly(f, is_solved, counts[N_TINY] > 0);
    if (any(is_solved)) write_results(f, n_lanes, is_solved, counts[N_WEIGHTED]);
    else
        EACH(lane, n_lanes) write_nothing(many, q->d, q->p - q->d, q->problem[lane]);
    const truth is_spoilt = many->least_spreads ? is_solved & is_spoilt_by_rounding(f) : NO_LANES;
    const vec rank = where(is_solved, q->rank, splat(0));
    const vec outcome = where(is_wanted & NOT(is_solved), splat(FLR_DECLINED),
                              where(is_spoilt, splat(FLR_INACCURATE), splat(FLR_DONE)));
    EACH(lane, n_lanes) {
        many->n_rows[q->problem[lane]] = (ptrdiff_t)LANE(counts[N_ROWS], lane);
        many->rank[q->problem[lane]] = (ptrdiff_t)LANE(rank, lane);
        outcomes[lane] = (unsigned char)LANE(outcome, lane);
    }
}

/* With the solver's arrays on the stack, the compiler keeps much of them in registers. */
INLINE void fit_few(const ptrdiff_t d, const lane_fits *f, int n_lanes, unsigned char *outcomes) {
    vec columns[7][MAX_FEW + 1], matrices[3][MAX_FEW * (MAX_FEW + 1)], totals[MAX_FEW + 1];
    truth is_flat[MAX_FEW + 1];
    dd coef[MAX_FEW + 1];
    lane_fit fit;
    lane_fits few;
    lane_problems *q = &few.q;
    few.many = f->many, few.origin = f->origin, few.is_flat = is_flat;
    few.m.layout = layout_for(d), few.m.sums = f->m.sums, few.m.work = (dd *)totals;
    q->stack = f->q.stack, q->d = d, q->p = d + 1, q->problem = f->q.problem, q->alpha = f->q.alpha, q->rank = splat(0);
    q->shift = columns[0], q->remainder = columns[1], q->squares = columns[2], q->raw_squares = columns[3];
    q->norms = columns[4], q->scale = columns[5], q->variances = columns[6];
    q->gram = matrices[0], q->factor = matrices[1], q->work = matrices[2], q->fits = &fit, fit.coef = coef;
    fit_lanes_in(0, &few, n_lanes, outcomes);
}

#define DEFINE(d)                                                                           \
    FLATTEN static void fit_##d(const lane_fits *f, int n_lanes, unsigned char *outcomes) { \
        fit_few(d, f, n_lanes, outcomes);                                                   \
    }
FEW_FEATURES(DEFINE)
#undef DEFINE

static void fit_lanes(lane_fits *f, int n_lanes, unsigned char *outcomes) {
    if (f->many->precise) {
        fit_lanes_in(1, f, n_lanes, outcomes);
        return;
    }
    switch (FEW(&f->m.layout)) {
#define CASE(d) \
    case d: fit_##d(f, n_lanes, outcomes); break;
        FEW_FEATURES(CASE)
#undef CASE
    default: fit_lanes_in(0, f, n_lanes, outcomes);
    }
}

#endif
