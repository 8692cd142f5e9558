/* The small solver's second stage for many fits: the sweep operator (Goodnight 1979), on double-double sums.
 *
 * With 32 digits, the normal equations meet the guarantee up to a condition number near 1e9, and show which features
 * depend on others as clearly as QR does. No row is read again, so the cost does not grow with a window.
 * Columns are numbered as in lane_sums.h. A lane that would need a closer decision is declined. */
#ifndef FLR_SMALL_SWEEP_H
#define FLR_SMALL_SWEEP_H

#include "lane_sums.h"
#include "small.h"

typedef struct {
    const flr_layout *s;
    lane_problems *q;
    dd *a;           /* the sums, as they are swept */
    dd *copy;        /* n_products */
    dd *work;        /* 3 (p + 1) */
    dd *null;        /* up to d vectors of d */
    truth *in_basis; /* d */
    truth is_live;   /* the lanes that hold a problem */
} lane_sweep;

/* Regress columns 0 to `last` on column c, in the lanes `chosen`. The block of the columns swept so far is then minus
 * their inverse, their products with the others are the coefficients, and the rest is of the residuals. */
static void sweep_column(const lane_sweep *w, dd *a, ptrdiff_t last, ptrdiff_t c, truth chosen) {
    const flr_layout *s = w->s;
    dd *column = w->work, *ratios = column + last + 1;
    const dd inverse = kept(chosen, dd_inverse(a[square_at(s, c)]));
    EACH(i, last + 1)
        column[i] = kept(chosen, a[product_at(s, i, c)]), ratios[i] = dd_normalise(dd_multiply(column[i], inverse));
    EACH(i, last + 1) {
        if (i == c) continue;
        dd *row = a + row_start(s, i);
        const dd ratio = negated(ratios[i]);
        const ptrdiff_t width = n_before_square(s, i);
        EACH(j, width) row[j] = dd_add_product(row[j], ratio, column[j]);
        row[width] = dd_add_product(row[width], ratio, column[i]);
    }
    ratios[c] = negated(inverse);
    EACH(i, last + 1) a[product_at(s, i, c)] = either(chosen, ratios[i], a[product_at(s, i, c)]);
}

/* The squared norm of what rounding could leave of feature j: as for QR in linalg/factor.py. */
INLINE vec rounding_floor(const lane_problems *q, ptrdiff_t j, vec alpha) {
    const flr_stack *s = q->stack;
    return s->stored_error * s->stored_error * q->raw_squares[j] +
           s->rounding * s->rounding * (double)q->d * (q->squares[j] + alpha);
}

/* Sweep each feature that the earlier ones leave more of than their rounding. Return the rank. */
static vec sweep_features(const lane_sweep *w, dd *a, ptrdiff_t last, vec alpha) {
    const lane_problems *q = w->q;
    vec rank = splat(0);
    EACH(c, q->d) {
        const dd *row = a + row_start(w->s, c + 1) + 1;
        vec floor = rounding_floor(q, c, alpha);
        EACH(j, c) floor += where(w->in_basis[j], row[j].high * row[j].high * rounding_floor(q, j, alpha), splat(0));
        w->in_basis[c] = w->is_live & varies(q, c) & (row[c].high > floor);
        if (any(w->in_basis[c])) sweep_column(w, a, last, c + 1, w->in_basis[c]);
        rank += where(w->in_basis[c], splat(1), splat(0));
    }
    return rank;
}

INLINE vec inverse_diagonal(const lane_sweep *w, const dd *a, ptrdiff_t j) {
    return where(w->in_basis[j], absolute(a[square_at(w->s, j + 1)].high), splat(0));
}

/* Whether the basis would be independent under any rounding of its stored values. */
static truth is_clear(const lane_sweep *w, const dd *a) {
    const lane_problems *q = w->q;
    vec reach = splat(0), trace = splat(0);
    EACH(j, q->d)
        reach += inverse_diagonal(w, a, j) * q->raw_squares[j], trace += inverse_diagonal(w, a, j) * q->squares[j];
    return (q->stack->input_error * q->stack->input_error * reach < 1) & (SUM_ERROR * (double)q->d * trace < 1e-4);
}

INLINE dd dd_dot(const dd *a, const dd *b, ptrdiff_t n) {
    dd total = exact(splat(0));
    EACH(j, n) total = dd_add(total, dd_multiply(a[j], b[j]));
    return dd_normalise(total);
}

/* Remove from v its part along u, whose squared norm has this inverse. */
static void project_out(dd *v, const dd *u, dd inverse, ptrdiff_t n) {
    const dd along = negated(dd_multiply(dd_dot(v, u, n), inverse));
    EACH(j, n) v[j] = dd_add_product(v[j], along, u[j]);
}

/* Write the combination that feature c's dependence makes 0, with exact zeros: see linalg/minimum_norm.py.
 * Mark what it leaves unidentified. Return the factor by which it may magnify errors, or infinity. */
static vec null_vector(const lane_sweep *w, ptrdiff_t c, truth depends, const dd *means, dd *v) {
    lane_problems *q = w->q;
    vec size = q->squares[c], floor = splat(0), dropped = splat(0), largest = q->squares[c], least = q->squares[c];
    EACH(j, q->d) {
        v[j] = j == c ? kept(depends, exact(splat(1)))
                      : kept(depends & w->in_basis[j], negated(w->a[product_at(w->s, c + 1, j + 1)]));
        if (j != c) size += v[j].high * v[j].high * q->squares[j];
        floor += v[j].high * v[j].high * rounding_floor(q, j, splat(0));
    }
    /* With few rows, most of the rounding may lie along the basis, and little be left. */
    const vec left = 1e4 * larger(w->a[square_at(w->s, c + 1)].high - SUM_ERROR * size, splat(0));
    const vec residual = where(left < floor, left, floor) + SUM_ERROR * size;
    vec offset = splat(0), allowed = splat(0), of_stored = splat(0);
    truth is_doubtful = NO_LANES;
    EACH(j, q->d) of_stored += v[j].high * v[j].high * q->raw_squares[j] * q->stack->stored_error * q->stack->stored_error;
    EACH(j, q->d) {
        const vec uncertainty = 2 * square_root(residual * inverse_diagonal(w, w->a, j));
        const truth is_involved = absolute(v[j].high) > uncertainty;
        dropped += where(is_involved, splat(0), v[j].high * v[j].high * q->squares[j]);
        /* An entry that is above the values' own rounding may be real, and a small column would magnify it. */
        const vec squared = v[j].high * v[j].high, goal = splat(q->stack->goal);
        is_doubtful |= NOT(is_involved) & (64 * squared > of_stored * inverse_diagonal(w, w->a, j)) &
                       (squared * size > goal * goal * q->squares[j]);
        v[j] = kept(is_involved, v[j]);
        largest = where(is_involved, larger(largest, q->squares[j]), largest);
        least = where(is_involved & (q->squares[j] < least), q->squares[j], least);
        q->variances[j] = where(is_involved, splat(NAN), q->variances[j]);
        offset += v[j].high * means[j].high;
        const vec extent = absolute(means[j].high) + square_root(q->squares[j] / q->weight);
        allowed +=
            where(is_involved, (uncertainty + 4 * q->stack->stored_error * absolute(v[j].high)) * extent, splat(0));
    }
    q->variances[q->d] = where(absolute(offset) > allowed, splat(NAN), q->variances[q->d]);
    const truth is_harmless = (dropped <= 100 * residual) & NOT(is_doubtful);
    return where(depends, where(is_harmless, largest / least * size / q->squares[c], splat(INFINITY)), splat(0));
}

/* Take every target's coefficients to those of minimum norm, by Gram-Schmidt. Return the factor on their errors. */
static vec minimise_norms(const lane_sweep *w, const dd *means) {
    lane_problems *q = w->q;
    const ptrdiff_t d = q->d;
    dd *inverses = w->work, *v = w->null;
    vec gain = splat(1);
    EACH(c, d) {
        const truth depends = w->is_live & varies(q, c) & NOT(w->in_basis[c]);
        if (!any(depends)) continue;
        gain += null_vector(w, c, depends, means, v);
        const ptrdiff_t n_before = (v - w->null) / d;
        EACH(i, n_before) project_out(v, w->null + i * d, inverses[i], d);
        inverses[n_before] = kept(depends, dd_inverse(dd_dot(v, v, d)));
        EACH(t, q->p - d) project_out(q->fits[t].coef, v, inverses[n_before], d);
        v += d;
    }
    return gain;
}

/* The variances for noise of variance 1. The intercept is the model's value at 0, or -shift from the origin. */
static void swept_variances(const lane_sweep *w) {
    lane_problems *q = w->q;
    dd *point = w->work, total = exact(splat(0));
    point[0] = exact(splat(1));
    EACH(j, q->d) point[j + 1] = kept(w->in_basis[j], exact(-q->shift[j]));
    EACH(i, q->d + 1) {
        const dd *row = w->a + row_start(w->s, i), before = dd_dot(row, point, i);
        total = dd_add_product(total, point[i], dd_add_product(dd_add(before, before), row[i], point[i]));
    }
    q->variances[q->d] = -total.high;
    EACH(j, q->d) {
        q->variances[j] = where(w->in_basis[j], inverse_diagonal(w, w->a, j), splat(NAN));
        q->variances[q->d] = where(varies(q, j) | (q->raw_squares[j] == 0), q->variances[q->d], splat(NAN));
    }
}

/* `w->a` is centred if there is an intercept, and the columns' sums of squares are set. Return the lanes that are
 * solved. */
static truth solve_by_sweeps(const lane_sweep *w) {
    const flr_layout *s = w->s;
    lane_problems *q = w->q;
    const ptrdiff_t d = q->d;
    dd *a = w->a, *means = w->copy;
    truth is_sound = w->is_live;
    if (q->stack->alpha) {
        q->rank = sweep_features(w, memcpy(w->copy, a, row_start(s, d + 1) * sizeof(dd)), d, splat(0));
        is_sound &= is_clear(w, w->copy);
        EACH(j, d) a[square_at(s, j + 1)] = dd_normalise(dd_add(a[square_at(s, j + 1)], exact(q->alpha)));
    }
    /* What the origin lacks of the means, which the sweeps will overwrite. */
    dd *remainders = means + d;
    EACH(j, q->p) remainders[j] = a[row_start(s, j + 1)];
    EACH(j, d) means[j] = dd_normalise(dd_add(remainders[j], exact(q->shift[j])));

    const vec rank = sweep_features(w, a, q->p, q->alpha);
    vec trace = splat(0), frobenius = splat(0);
    EACH(j, d) {
        q->norms[j] = square_root(q->squares[j] + q->alpha);
        trace += inverse_diagonal(w, a, j) * (q->squares[j] + q->alpha);
        frobenius += where(varies(q, j), q->squares[j] / (q->squares[j] + q->alpha), splat(0));
        if (q->stack->alpha) is_sound &= w->in_basis[j] | NOT(varies(q, j));
    }
    if (!q->stack->alpha) q->rank = rank, is_sound &= is_clear(w, a);
    q->basis_norm = square_root(frobenius);
    swept_variances(w);

    EACH(t, q->p - d) {
        lane_fit *fit = &q->fits[t];
        const dd *row = a + row_start(s, d + 1 + t) + 1;
        EACH(j, d) fit->coef[j] = kept(w->in_basis[j], row[j]);
        fit->rss = dd_add_product(row[d], exact(-q->alpha), dd_dot(fit->coef, fit->coef, d)).high;
        fit->error =
            SUM_ERROR * trace * ((double)d * scaled_size(q, t) + q->basis_norm * square_root(q->squares[d + t]));
    }
    const vec gain = minimise_norms(w, means);
    EACH(t, q->p - d) {
        lane_fit *fit = &q->fits[t];
        fit->coef[d] = dd_normalise(dd_add(remainders[d + t], negated(dd_dot(fit->coef, remainders, d))));
        is_sound &= gain * fit->error <= q->stack->goal * scaled_size(q, t);
    }
    return is_sound;
}

#endif
