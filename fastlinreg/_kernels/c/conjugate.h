/* Preconditioned conjugate gradients (Hestenes and Stiefel 1952) for M'M + alpha I, with M sparse: see flr_cg.
 * Each lane has a system of its own, so one sweep over M serves them all. */
#ifndef FLR_CONJUGATE_H
#define FLR_CONJUGATE_H

#include "kernels.h"
#include "vector.h"

#define ENTRIES_AHEAD 128
#define AT(vectors, entry) (*(vec *)((char *)(vectors) + (size_t)(entry).twice_index * (sizeof(vec) / 2)))

INLINE void sweep_run(const flr_entry *entry, const flr_entry *end, const ptrdiff_t length, const double *v, double *out) {
    for (; entry < end; entry += length) {
        for (ptrdiff_t i = 0; i < length; i += CACHE_LINE / sizeof *entry) PREFETCH(entry + ENTRIES_AHEAD + i);
        vec even = splat(0), odd = length & 1 ? entry[length - 1].value * AT(v, entry[length - 1]) : splat(0);
        UNROLL for (ptrdiff_t i = 0; i + 1 < length; i += 2) {
            even = mul_add(splat(entry[i].value), AT(v, entry[i]), even);
            odd = mul_add(splat(entry[i + 1].value), AT(v, entry[i + 1]), odd);
        }
        even += odd;
        UNROLL_FULLY for (ptrdiff_t i = 0; i < length; i++) {
            vec *sum = &AT(out, entry[i]);
            *sum = mul_add(splat(entry[i].value), even, *sum);
        }
    }
}

#define RUN(length) sweep_run(entries + run[0], entries + run[1], length, v, out)
#define RUN_OF(length) case length: RUN(length); break;
#define RUNS_OF(length) RUN_OF(length) RUN_OF(length + 1) RUN_OF(length + 2)

/* out = M'M v, for some runs of M's rows. Within a run they have one length, so no branch is mispredicted. */
static void sweep_lines(const flr_entry *entries, const ptrdiff_t *runs, ptrdiff_t n_runs, const double *v, double *out,
                        ptrdiff_t m) {
    memset(out, 0, m * sizeof(vec));
    for (const ptrdiff_t *run = runs; run < runs + 3 * n_runs; run += 3) {
        /* On a short line, the loops' own overhead would be half the work. */
        switch (run[2]) {
            RUNS_OF(2) RUNS_OF(5) RUNS_OF(8) RUNS_OF(11) RUNS_OF(14)
            default: RUN(run[2]);
        }
    }
}

/* Turn the parts of M'M v into the whole matrix's product with v, in the first. Return its product with v. */
INLINE vec finish_product(const flr_cg *cg, const vec *v) {
    vec *q = (vec *)cg->products, along = splat(0), curvature = splat(0);
    const vec alpha = load(cg->alpha);
    for (ptrdiff_t part = 1; part < cg->n_parts; part++)
        for (ptrdiff_t i = 0; i < cg->m; i++) q[i] += q[part * cg->m + i];
    if (cg->downdate)
        for (ptrdiff_t i = 0; i < cg->m; i++) along += cg->downdate[i] * v[i];
    for (ptrdiff_t i = 0; i < cg->m; i++) {
        q[i] += (cg->lone_squares[i] + alpha) * v[i];
        if (cg->downdate) q[i] -= cg->downdate[i] * along;
        curvature += q[i] * v[i];
    }
    return curvature;
}

/* Subtract `step` times q from the residual, and return its squared norm under the preconditioner.
 * A constraint is kept by updating the residual itself (Gould, Hribar and Nocedal 2001). */
INLINE vec update_residual(const flr_cg *cg, vec step, const vec *q) {
    const vec *inverse = (const vec *)cg->inverse_diagonal;
    const double *normal = cg->normal;
    vec *r = (vec *)cg->residual, rho = splat(0), along = splat(0), squares = splat(0);
    if (!normal) {
        for (ptrdiff_t i = 0; i < cg->m; i++) r[i] -= step * q[i], rho += r[i] * r[i] * inverse[i];
        return rho;
    }
    for (ptrdiff_t i = 0; i < cg->m; i++) {
        r[i] -= step * q[i];
        along += normal[i] * inverse[i] * r[i], squares += normal[i] * normal[i] * inverse[i];
    }
    along /= squares;
    for (ptrdiff_t i = 0; i < cg->m; i++) r[i] -= normal[i] * along, rho += r[i] * r[i] * inverse[i];
    return rho;
}

/* `residual` holds the right-hand sides. Subtract the product with `direction`, if `products` holds that. */
static void cg_start(const flr_cg *cg, int has_product) {
    vec *p = (vec *)cg->direction;
    if (has_product) finish_product(cg, p);
    store(cg->rho, update_residual(cg, splat(has_product), (const vec *)cg->products));
    for (ptrdiff_t i = 0; i < cg->m; i++) p[i] = ((vec *)cg->inverse_diagonal)[i] * ((vec *)cg->residual)[i];
}

/* One step from the `products` of `direction`, in each lane whose rho is above its goal. Write each lane's step and
 * ratio of rhos, or NaN, to `record`. Return whether any lane is still open. */
static int cg_step(const flr_cg *cg, const double *goals, double *record) {
    vec *p = (vec *)cg->direction, *x = (vec *)cg->solution;
    const vec *inverse = (const vec *)cg->inverse_diagonal, *r = (const vec *)cg->residual;
    const vec before = load(cg->rho), curvature = finish_product(cg, p);
    const truth open = (before > load(goals)) & (curvature > 0);
    const vec step = where(open, before / curvature, splat(0));
    const vec rho = where(open, update_residual(cg, step, (const vec *)cg->products), before), ratio = rho / before;
    for (ptrdiff_t i = 0; i < cg->m; i++) {
        x[i] += step * p[i];
        p[i] = where(open, inverse[i] * r[i] + ratio * p[i], p[i]);
    }
    store(cg->rho, rho);
    store(record, where(open, step, splat(NAN))), store(record + LANES, ratio);
    return any(open & (rho > load(goals)));
}

#define CG_LOOPS {LANES, sweep_lines, cg_start, cg_step}

#endif
