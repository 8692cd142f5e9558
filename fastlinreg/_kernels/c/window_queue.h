/* The rows of some windows, whose starts and stops never go back. No row is ever subtracted.
 *
 * Neighbouring windows form a batch, one to a lane. They share a core of rows, and each adds its own few from the
 * fringe on either side. The cores slide as a queue made of two stacks (Tangwongsan, Hirzel and Schneider 2017): one
 * summary runs from a pivot to the core's end, and a stack has those from each coming core's start to the pivot.
 * When a core starts past the pivot, the pivot moves to its end and the stack is built anew. So each row is summed
 * twice, however long the window.
 *
 * In float64 the two summaries and the lanes share one origin, near the pivot, and a lane for which that is too far
 * off is declined. In double-double each has its own. */
#ifndef FLR_WINDOW_QUEUE_H
#define FLR_WINDOW_QUEUE_H

#include "many.h"

#define MAX_FRINGE 32
#define ROWS_FOR_ORIGIN 8
#define WORK_PER_POLL 20000000 /* multiplications, roughly */

/* Windows `first` to `last`, and their core. The fringe is from `start` to `core_start`, and from `core_stop` to
 * `stop`. */
typedef struct {
    ptrdiff_t first, last, start, core_start, core_stop, stop;
} batch;

typedef struct {
    lane_fits f;
    const flr_ranges *windows;
    const flr_clock *clock;
    cursor head, tail;
    ptrdiff_t reach;            /* the end of the last window */
    ptrdiff_t pivot, back_stop; /* of the rows in `back` */
    double *back, *stack;       /* summaries */
    void *allocation;           /* of the stack */
    ptrdiff_t *stack_starts, depth, room;
    int is_shared; /* whether the origin of `back` is that of the stack, and stays */
    double work;   /* since the last poll */
} slider;

INLINE batch batch_from(const flr_ranges *w, ptrdiff_t first) {
    for (ptrdiff_t last = MIN(first + LANES, w->n) - 1;; last--) {
        const ptrdiff_t core_start = w->starts[last], core_stop = MAX(core_start, w->stops[first]);
        if (core_start - w->starts[first] + w->stops[last] - core_stop <= MAX_FRINGE)
            return (batch){first, last, w->starts[first], core_start, core_stop, w->stops[last]};
    }
}

/* The time from one row to another, in half-lives. */
INLINE double age(const flr_clock *clock, ptrdiff_t row, ptrdiff_t now) {
    const double elapsed = clock->integers
                               ? (double)(int64_t)((uint64_t)clock->integers[now] - (uint64_t)clock->integers[row])
                           : clock->reals ? clock->reals[now] - clock->reals[row]
                                          : (double)(now - row);
    return elapsed * clock->rate;
}

INLINE int poll_after(slider *w, double work, ptrdiff_t n_done) {
    if ((w->work += work) < WORK_PER_POLL) return 0;
    w->work = 0;
    return w->f.many->poll(w->f.many->context, n_done);
}

/* Add some rows, weighted as they are at row `now`. */
INLINE int absorb_rows(slider *w, cursor *c, double *values, ptrdiff_t start, ptrdiff_t stop, ptrdiff_t reach,
                       ptrdiff_t now) {
    const flr_many *many = w->f.many;
    if (stop - start == LANES && w->is_shared && !w->clock) {
        const double *rows = view_rows(c, start, stop, reach);
        if (c->is_plain && absorb_vector(&many->layout, values, rows)) return 0;
    }
    double ages[ABSORB_ROWS];
    for (ptrdiff_t end; start < stop; start = end) {
        const int n = (int)((end = MIN(stop, start + ABSORB_ROWS)) - start);
        if (w->clock)
            EACH(i, n) ages[i] = age(w->clock, start + i, now);
        const chunk_of_rows rows = chunk_from(c, start, end, reach, w->clock ? ages : NULL);
        absorb(many->precise, &w->f.m, summary_at(&many->layout, values), &rows, !w->is_shared);
        if (n == ABSORB_ROWS && poll_after(w, (double)n * many->layout.n_sums, -1)) return -1;
    }
    return 0;
}

/* The mean of some rows of a cursor, but for those without weight. It is exact in a constant column. */
static void choose_origin(const double *rows, ptrdiff_t n, ptrdiff_t p, double *origin) {
    const double *weights = rows + p * CURSOR_STRIDE;
    ptrdiff_t first = 0, count = 0;
    while (first < n && !(weights[first] > 0)) first++;
    EACH(i, n) count += weights[i] > 0;
    EACH(j, p) {
        const double *column = rows + j * CURSOR_STRIDE;
        double total = 0;
        for (ptrdiff_t i = first; i < n; i++) total += weights[i] > 0 ? column[i] - column[first] : 0;
        origin[j] = count ? column[first] + total / (double)count : 0;
    }
}

/* Move the pivot to the end of this batch's core, and stack up a summary for each core that starts before it. */
static int flip(slider *w, batch b) {
    const size_t size = w->f.many->layout.size, bytes = size * sizeof(double);
    const ptrdiff_t lowest = b.core_start;
    ptrdiff_t n = 0;
    w->pivot = w->back_stop = b.core_stop, memset(w->back, 0, bytes);
    for (; b.core_start < w->pivot; b = batch_from(w->windows, b.last + 1)) {
        if (!n || w->stack_starts[n - 1] < b.core_start) w->stack_starts[n++] = b.core_start;
        if (b.last + 1 == w->windows->n) break;
    }
    if (n == 1) w->pivot = w->back_stop = lowest, n = 0; /* no row leaves so soon */
    if ((w->is_shared = n && !w->f.many->precise)) {
        const ptrdiff_t first = MAX(lowest, w->pivot - ROWS_FOR_ORIGIN);
        choose_origin(view_rows(&w->head, first, w->pivot, lowest), w->pivot - first, w->f.q.p, w->back);
    }
    if (n > w->room) {
        free(w->allocation);
        if (!(w->stack = allocate_lines((w->room = n + n / 8) * bytes, &w->allocation))) return -1;
    }
    w->depth = 0, w->stack_starts[n] = w->pivot;
    for (ptrdiff_t i = n - 1; i >= 0; i--) {
        double *values = memcpy(w->stack + i * size, i == n - 1 ? w->back : w->stack + (i + 1) * size, bytes);
        if (absorb_rows(w, &w->head, values, w->stack_starts[i], w->stack_starts[i + 1], lowest, w->pivot - 1))
            return -1;
    }
    return 0;
}

/* The summaries that make up a batch's core, and the rows at which their weights hold. */
typedef struct {
    int n;
    summary parts[2];
    ptrdiff_t nows[2];
} core;

/* Find those for this batch. Return how many there are, or -1. */
static int slide_to(slider *w, const batch *b, summary parts[2], ptrdiff_t nows[2]) {
    const flr_layout *s = &w->f.many->layout;
    int n = 0;
    if (b->core_start == b->core_stop) return 0;
    if (b->core_start > w->pivot && flip(w, *b)) return -1;
    if (b->core_start < w->pivot) {
        while (w->stack_starts[w->depth] < b->core_start) w->depth++;
        parts[n] = summary_at(s, w->stack + w->depth * s->size), nows[n++] = w->pivot - 1;
    }
    if (b->core_stop > w->pivot) {
        parts[n] = summary_at(s, w->back), nows[n] = b->core_stop - 1;
        if (w->clock && w->back_stop > w->pivot) fade(s, parts[n], exp2(-age(w->clock, w->back_stop - 1, nows[n])));
        if (absorb_rows(w, &w->tail, w->back, w->back_stop, b->core_stop, w->reach, nows[n++])) return -1;
        w->back_stop = b->core_stop;
    }
    return n;
}

#endif
