/* A fit for each window. Its sums are those of its core, from window_queue.h, plus its own rows of the fringe. */
#ifndef FLR_WINDOWS_H
#define FLR_WINDOWS_H

#include "window_queue.h"

/* The two sides of the fringe are read as if they were joined. Lane i of vector v then holds row first + v + i of them,
 * so where windows move on by a row each, one vector serves them all. */
typedef struct {
    const double *head, *tail;
    int n_vectors;
    truth is_head[MAX_VECTORS];
    vec weights[MAX_VECTORS], counts[N_COUNTS];
} fringe;

INLINE vec fringe_values(const fringe *r, ptrdiff_t column, ptrdiff_t v) {
    return where(r->is_head[v], load(r->head + column * CURSOR_STRIDE + v), load(r->tail + column * CURSOR_STRIDE + v));
}

static void read_fringe(slider *w, const batch *b, fringe *r) {
    const ptrdiff_t p = w->f.q.p, n_head = b->core_start - b->start, n_core = b->core_stop - b->core_start;
    ptrdiff_t first = MAX_FRINGE, end = -LANES;
    double starts[LANES] = {0}, stops[LANES] = {0}, ages[LANES];
    EACH(i, b->last - b->first + 1) {
        const ptrdiff_t start = w->windows->starts[b->first + i] - b->start - i,
                        stop = w->windows->stops[b->first + i] - b->start - n_core - i;
        starts[i] = (double)start, stops[i] = (double)stop;
        if (start < stop) first = MIN(first, start), end = MAX(end, stop);
    }
    EACH(i, N_COUNTS) r->counts[i] = splat(0);
    if ((r->n_vectors = (int)MAX(end - first, 0)) == 0) return;
    r->head = (n_head ? view_rows(&w->head, b->start, b->core_start, w->reach) : w->head.values) + first;
    r->tail = (b->stop > b->core_stop ? view_rows(&w->tail, b->core_stop, b->stop, w->reach) : w->tail.values) + first -
              n_head;
    EACH(v, r->n_vectors) {
        const vec row = splat((double)(first + v));
        const truth is_inside = (row >= load(starts)) & (row < load(stops));
        r->is_head[v] = row + lane_numbers() < (double)n_head;
        r->weights[v] = where(is_inside, fringe_values(r, p, v), splat(0));
        count_rows(r->counts, is_inside, r->weights[v], fringe_values(r, p + 1, v));
        if (!w->clock) continue;
        EACH(i, LANES) {
            const ptrdiff_t joined = first + v + i;
            ages[i] = holds(is_inside, (int)i) ? age(w->clock, b->start + joined + (joined < n_head ? 0 : n_core),
                                                     w->windows->stops[b->first + i] - 1)
                                               : 0;
        }
        r->weights[v] *= decay_by(-load(ages));
    }
}

/* The decay of a summary's weights up to each lane's last row. */
INLINE vec decay_of(const slider *w, const batch *b, ptrdiff_t now) {
    double ages[LANES] = {0};
    if (!w->clock) return splat(1);
    EACH(i, b->last - b->first + 1) ages[i] = age(w->clock, now, w->windows->stops[b->first + i] - 1);
    return decay_by(-load(ages));
}

/* Set each lane's counts of rows, and say whether any has enough for a fit. */
INLINE int put_counts(const int precise, slider *w, const core *c, const vec of_fringe[N_COUNTS]) {
    const ptrdiff_t at = w->f.m.layout.n_products;
    EACH(i, N_COUNTS) {
        double count = 0;
        EACH(part, c->n) count += c->parts[part].high[at + i];
        put(precise, w->f.m.sums, at + i, exact(of_fringe[i] + count));
    }
    return any(get(precise, w->f.m.sums, at + N_ROWS).high >= w->f.many->min_rows);
}

/* Whether each window is the one before it moved on by a row. */
INLINE int is_regular(const slider *w, const batch *b) {
    if (w->clock || b->last - b->first != LANES - 1 || b->stop - b->core_stop != LANES - 1 ||
        b->core_stop == b->core_start)
        return 0;
    ptrdiff_t differences = 0;
    UNROLL for (int i = 0; i < LANES; i++) differences |= w->windows->starts[b->first + i] - b->start - i;
    return LANES > 1 && !differences;
}

INLINE const double *sums_of_core(summing *m, const core *c) {
    if (c->n < 2) return c->n ? c->parts[0].high : m->zeros;
    for (ptrdiff_t at = 0; at < m->layout.n_sums; at += LANES)
        store(m->totals + at, load(c->parts[0].high + at) + load(c->parts[1].high + at));
    return m->totals;
}

INLINE void sum_regular(const flr_layout *s, vec *z, lane_fits *f, const double *head, const double *tail,
                        const double *origin, const double *base) {
    const lane_rows rows = {z, z, LANES - 1};
    vec *restrict origins = f->origin;
    UNROLL for (int v = 1; v < LANES; v++) *z++ = splat(1);
    EACH(j, s->p) {
        const vec by = origins[j] = splat(origin[j]);
        const vec leaving = load(head + j * CURSOR_STRIDE - 1) - by, coming = load(tail + j * CURSOR_STRIDE) - by;
        UNROLL for (int v = 1; v < LANES; v++) *z++ = joined_from(v, leaving, coming);
    }
    add_few_products(LANES - 1, s, rows, base, f->m.sums, NULL);
}

INLINE void sum_few(const ptrdiff_t d, lane_fits *f, const double *head, const double *tail, const double *origin,
                    const double *base) {
    const flr_layout s = layout_for(d);
    vec z[(MAX_FEW + 2) * LANES];
    sum_regular(&s, z, f, head, tail, origin, base);
}

/* For regular windows of plain rows, in which no lane needs a mask. Return whether these are such. */
INLINE int sum_plainly(slider *w, const batch *b, const core *c) {
    summing *m = &w->f.m;
    if (!is_regular(w, b)) return 0;
    const double *head = view_rows(&w->head, b->start, b->core_start, w->reach),
                 *tail = view_rows(&w->tail, b->core_stop, b->stop, w->reach);
    if (!(w->head.is_plain && w->tail.is_plain)) return 0;
    const vec counts[N_COUNTS] = {splat(LANES - 1), splat(LANES - 1), splat(0)};
    if (!put_counts(0, w, c, counts)) return 1;
    const double *base = sums_of_core(m, c), *origin = c->parts[0].origin;
    switch (FEW(&m->layout)) {
#define CASE(d) \
    case d: sum_few(d, &w->f, head, tail, origin, base); break;
        FEW_FEATURES(CASE)
#undef CASE
    default: sum_regular(&m->layout, m->z.right, &w->f, head, tail, origin, base);
    }
    return 1;
}

static void sum_roughly(slider *w, const batch *b, const core *c) {
    summing *m = &w->f.m;
    const flr_layout *s = &m->layout;
    fringe r;
    double *origin = c->n ? c->parts[0].origin : (double *)m->work;
    if (!c->n) choose_origin(view_rows(&w->head, b->start, b->stop, w->reach), b->stop - b->start, s->p, origin);
    read_fringe(w, b, &r);
    if (!put_counts(0, w, c, r.counts)) return;
    const int n = r.n_vectors;
    size_rows(0, m, n, w->clock || w->head.rows->table->weight);
    const lane_rows z = m->z;
    EACH(v, n) put_value(0, &z, v, splat(1), splat(0), r.weights[v]);
    EACH(j, s->p) {
        const vec by = w->f.origin[j] = splat(origin[j]);
        EACH(v, n) put_value(0, &z, (j + 1) * n + v, fringe_values(&r, j, v), by, r.weights[v]);
    }
    if (w->clock || !n) {
        const vec factors[2] = {c->n > 0 ? decay_of(w, b, c->nows[0]) : splat(0),
                                c->n > 1 ? decay_of(w, b, c->nows[1]) : splat(0)};
        const double *first = c->n > 0 ? c->parts[0].high : m->zeros, *second = c->n > 1 ? c->parts[1].high : m->zeros;
        EACH(at, s->n_products) m->sums[at] = mul_add(factors[0], splat(first[at]), factors[1] * second[at]);
    }
    add_rough_products(s, z, n, w->clock ? NULL : sums_of_core(m, c), m->sums, NULL);
}

/* About each lane's own mean. A summary joins as itself plus two rows that move its origin: see move_sums. */
static void sum_precisely(slider *w, const batch *b, const core *c) {
    lane_fits *f = &w->f;
    const flr_layout *s = &f->m.layout;
    fringe r;
    read_fringe(w, b, &r);
    if (!put_counts(1, w, c, r.counts)) return;
    const int n = r.n_vectors, n_vectors = n + 2 * c->n;
    vec factors[2], weight = splat(0), values[MAX_VECTORS];
    EACH(v, n) weight += r.weights[v];
    EACH(part, c->n) factors[part] = decay_of(w, b, c->nows[part]), weight += factors[part] * c->parts[part].high[0];
    size_rows(1, &f->m, n_vectors, 1);
    const lane_rows z = f->m.z;
    const vec inverse = where(weight > 0, 1 / weight, splat(0));
    EACH(j, s->p + 1) {
        const ptrdiff_t at = row_start(s, j);
        vec total = splat(0);
        EACH(v, n) {
            values[v] = j ? where(r.weights[v] > 0, fringe_values(&r, j - 1, v), splat(0)) : splat(1);
            total = mul_add(r.weights[v], values[v], total);
        }
        if (j)
            EACH(part, c->n)
                total +=
                    factors[part] * (c->parts[part].high[0] * c->parts[part].origin[j - 1] + c->parts[part].high[at]);
        const vec origin = j ? (f->origin[j - 1] = total * inverse) : splat(0);
        EACH(v, n) put_value(1, &z, j * n_vectors + v, values[v], origin, r.weights[v]);
        EACH(part, c->n) {
            const summary a = c->parts[part];
            const dd factor = exact(factors[part]),
                     gap = j ? two_sum(splat(a.origin[j - 1]), -origin) : exact(splat(0));
            const dd before = dd_multiply(factor, dd_splat(a.high[at], a.low[at]));
            const dd after = dd_add_product(before, dd_multiply(factor, dd_splat(a.high[0], a.low[0])), gap);
            dd *left = (dd *)z.left + j * n_vectors + n + 2 * part,
               *right = (dd *)z.right + j * n_vectors + n + 2 * part;
            left[0] = right[1] = gap, right[0] = after, left[1] = before;
        }
    }
    dd *sums = (dd *)f->m.sums;
    EACH(at, s->n_products) {
        sums[at] = exact(splat(0));
        EACH(part, c->n)
            sums[at] = dd_add(
                sums[at], dd_multiply(exact(factors[part]), dd_splat(c->parts[part].high[at], c->parts[part].low[at])));
    }
    add_precise_products(s, &z, n_vectors, sums);
}

static int slide(slider *w, unsigned char *outcomes) {
    const flr_many *many = w->f.many;
    const double work = (double)many->layout.n_sums * (many->layout.d + 50) * (many->precise ? 8 : 1);
    for (ptrdiff_t first = 0; first < w->windows->n;) {
        const batch b = batch_from(w->windows, first);
        const int n_lanes = (int)(b.last - first + 1);
        const ptrdiff_t read_before = w->tail.stop;
        core c;
        if ((c.n = slide_to(w, &b, c.parts, c.nows)) < 0) return -1;
        if (many->precise) sum_precisely(w, &b, &c);
        else if (!sum_plainly(w, &b, &c)) sum_roughly(w, &b, &c);
        w->f.q.problem = w->windows->places + first;
        if (w->tail.stop != read_before) look_ahead(&w->f, &w->tail);
        prefetch_some(&w->f.m.ahead);
        fit_lanes(&w->f, n_lanes, outcomes + first);
        if (poll_after(w, work, first = b.last + 1)) return -1;
    }
    return 0;
}

static int fit_windows(const flr_many *many, flr_rows *rows, const flr_ranges *windows, const flr_clock *clock,
                       unsigned char *outcomes) {
    slider w = {.windows = windows, .clock = clock, .pivot = -1};
    if (!windows->n) return 0;
    w.reach = windows->stops[windows->n - 1];
    w.stack_starts = malloc((windows->n + 1) * sizeof(ptrdiff_t));
    int status = open_fits(&w.f, many) || !w.stack_starts ? -1 : 0;
    if (!status) {
        w.back = w.f.summaries, w.tail = open_reading(&w.f, rows);
        w.head = open_cursor(rows, w.f.cursors + cursor_size(many->layout.p));
        status = slide(&w, outcomes);
    }
    free(w.allocation), free(w.stack_starts);
    return close_fits(&w.f, status);
}

#endif
