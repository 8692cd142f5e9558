/* A fit for each group of rows: see flr_kernels. */
#ifndef FLR_GROUPS_H
#define FLR_GROUPS_H

#include "many.h"

#define MIN_ROWS_READ_ALONE 32 /* a shorter group is read together with those after it */

static void absorb_group(lane_fits *f, cursor *c, double *values, ptrdiff_t start, ptrdiff_t stop, ptrdiff_t reach) {
    for (ptrdiff_t end; start < stop; start = end) {
        end = MIN(stop, start + ABSORB_ROWS);
        const ptrdiff_t before = c->stop;
        const chunk_of_rows rows = chunk_from(c, start, end, end - start < MIN_ROWS_READ_ALONE ? reach : end, NULL);
        if (c->stop != before) look_ahead(f, c);
        absorb(f->many->precise, &f->m, summary_at(&f->m.layout, values), &rows, 1);
    }
}

/* How far rows may be read ahead from group i: to the end of the next few, if they follow on. */
INLINE ptrdiff_t reach_from(const flr_ranges *groups, ptrdiff_t i) {
    const ptrdiff_t start = groups->starts[i];
    while (i + 1 < groups->n && groups->starts[i + 1] == groups->stops[i] &&
           groups->stops[i + 1] - start <= CURSOR_ROWS)
        i++;
    return groups->stops[i];
}

/* Turn summaries, one after another in memory, into lanes. */
INLINE void load_lanes(const int precise, lane_fits *f, const double *const summaries[LANES]) {
    const flr_layout *s = &f->m.layout;
    for (ptrdiff_t at = 0; at < (precise ? s->size : s->size - s->n_sums); at += LANES) {
        vec square[LANES];
        UNROLL for (int lane = 0; lane < LANES; lane++) square[lane] = load(summaries[lane] + at);
        transpose(square);
        const ptrdiff_t sum = at - s->n_origin;
        vec *to =
            sum < 0 ? f->origin + at : f->m.sums + (sum < s->n_sums ? (1 + precise) * sum : 2 * (sum - s->n_sums) + 1);
        UNROLL for (int i = 0; i < LANES; i++) {
            if (sum >= 0) to[(1 + precise) * i] = square[i];
            else if (at + i < s->p) to[i] = square[i];
        }
    }
}

static void fit_summaries(lane_fits *f, const double *summaries, int n_lanes, const ptrdiff_t *places,
                          unsigned char *outcomes) {
    const double *each[LANES];
    EACH(lane, LANES) each[lane] = summaries + MIN(lane, n_lanes - 1) * f->m.layout.size;
    if (f->many->precise) load_lanes(1, f, each);
    else load_lanes(0, f, each);
    f->q.problem = places;
    fit_lanes(f, n_lanes, outcomes);
}

static int fit_groups(const flr_many *many, flr_rows *rows, const flr_ranges *groups, unsigned char *outcomes) {
    const ptrdiff_t size = many->layout.size;
    lane_fits f;
    if (open_fits(&f, many)) return close_fits(&f, -1);
    double *summaries = f.summaries;
    cursor c = open_reading(&f, rows);
    for (ptrdiff_t first = 0, reach = 0; first < groups->n; first += LANES) {
        const int n_lanes = (int)MIN(LANES, groups->n - first);
        memset(summaries, 0, n_lanes * size * sizeof(double));
        for (ptrdiff_t i = first; i < first + n_lanes; i++) {
            if (groups->stops[i] > reach) reach = reach_from(groups, i);
            absorb_group(&f, &c, summaries + (i - first) * size, groups->starts[i], groups->stops[i], reach);
        }
        fit_summaries(&f, summaries, n_lanes, groups->places + first, outcomes + first);
    }
    return close_fits(&f, 0);
}

static int sum_groups(const flr_many *many, flr_rows *rows, const flr_ranges *groups, double *summaries) {
    lane_fits f;
    if (open_fits(&f, many)) return close_fits(&f, -1);
    cursor c = open_reading(&f, rows);
    for (ptrdiff_t i = 0, reach = 0; i < groups->n; i++) {
        if (groups->stops[i] > reach) reach = reach_from(groups, i);
        absorb_group(&f, &c, summaries + groups->places[i] * many->layout.size, groups->starts[i], groups->stops[i],
                     reach);
    }
    return close_fits(&f, 0);
}

static int merge_groups(const flr_many *many, const double *others, ptrdiff_t n, const ptrdiff_t *places,
                        double *summaries) {
    const flr_layout *s = &many->layout;
    lane_fits f;
    if (open_fits(&f, many)) return close_fits(&f, -1);
    EACH(i, n) merge_summary(&f.m, summary_at(s, summaries + places[i] * s->size), others + i * s->size);
    return close_fits(&f, 0);
}

static int fit_summed(const flr_many *many, const double *summaries, ptrdiff_t n, const ptrdiff_t *places,
                      unsigned char *outcomes) {
    lane_fits f;
    if (open_fits(&f, many)) return close_fits(&f, -1);
    for (ptrdiff_t first = 0; first < n; first += LANES)
        fit_summaries(&f, summaries + first * many->layout.size, (int)MIN(LANES, n - first), places + first,
                      outcomes + first);
    return close_fits(&f, 0);
}

#endif
