/* Fetch the next chunk of rows from memory, a few lines at a time, while this one is computed on.
 * Left to the hardware, memory idles during the arithmetic and the arithmetic during the packing. */
#ifndef FLR_PREFETCH_H
#define FLR_PREFETCH_H

#include "kernels.h"
#include "vector.h"

/* Columns whose rows fill one stretch of memory: a C-ordered array, or one column of any other. */
typedef struct {
    const char *data;
    ptrdiff_t stride;
} stream;

typedef struct {
    const char *next, *stop;
    const stream *following, *end;
    ptrdiff_t first_row, n_rows, lines_per_call;
} prefetcher;

/* Wider gaps than this between the values in use would fetch mostly waste. */
#define MAX_BYTES_PER_VALUE 32

static inline ptrdiff_t magnitude(ptrdiff_t x) { return x < 0 ? -x : x; }

/* `streams` has room for one a column and one more. Returns how many there are. */
static inline ptrdiff_t find_streams(const flr_table *table, stream *streams) {
    const flr_column *column = table->columns, *end = column + table->n_columns;
    ptrdiff_t n = 0;
    while (column < end) {
        const flr_column *first = column++;
        const ptrdiff_t row_bytes = magnitude(first->stride);
        while (column < end && column->stride == first->stride &&
               magnitude((intptr_t)column->data - (intptr_t)first->data) < row_bytes)
            column++;
        if (row_bytes <= (column - first) * MAX_BYTES_PER_VALUE)
            streams[n++] = (stream){first->data, first->stride};
    }
    if (table->weight && magnitude(table->weight->stride) <= MAX_BYTES_PER_VALUE)
        streams[n++] = (stream){table->weight->data, table->weight->stride};
    return n;
}

/* A plan to spread each chunk's rows over `n_calls` calls of prefetch_some. An even pace matters:
 * a burst fills the queue of outstanding misses, and then the arithmetic waits too. */
static inline prefetcher plan_prefetch(const flr_table *table, stream *streams, ptrdiff_t chunk_rows,
                                       ptrdiff_t n_calls) {
    const ptrdiff_t n_streams = find_streams(table, streams);
    ptrdiff_t n_lines = 0;
    for (ptrdiff_t i = 0; i < n_streams; i++) n_lines += CEIL_DIV(chunk_rows * magnitude(streams[i].stride), CACHE_LINE);
    return (prefetcher){NULL, NULL, streams, streams + n_streams, 0, chunk_rows, CEIL_DIV(n_lines, n_calls)};
}

/* That plan, aimed at the chunk after the one at `start`. */
INLINE prefetcher prefetch_after(prefetcher plan, ptrdiff_t start, ptrdiff_t total_rows) {
    plan.first_row = start + plan.n_rows;
    if (plan.first_row + plan.n_rows > total_rows) plan.lines_per_call = 0;
    return plan;
}

/* That plan, aimed at up to its own number of rows. */
INLINE prefetcher prefetch_from(prefetcher plan, ptrdiff_t first_row, ptrdiff_t n_rows, ptrdiff_t total_rows) {
    plan.lines_per_call = CEIL_DIV(plan.lines_per_call * n_rows, plan.n_rows), plan.n_rows = n_rows;
    return prefetch_after(plan, first_row - n_rows, total_rows);
}

INLINE void prefetch_some(prefetcher *p) {
    for (ptrdiff_t i = p->lines_per_call; i > 0; i--) {
        if (p->next >= p->stop) {
            if (p->following == p->end) return;
            const stream *s = p->following++;
            p->next = s->data + (s->stride < 0 ? p->first_row + p->n_rows - 1 : p->first_row) * s->stride;
            p->stop = p->next + p->n_rows * magnitude(s->stride);
        }
        PREFETCH(p->next);
        p->next += CACHE_LINE;
    }
}

#endif
