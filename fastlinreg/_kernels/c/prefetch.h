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
    const char *next;
    ptrdiff_t lines_left;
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

/* Spread the given rows over `n_calls` calls of prefetch_some. */
INLINE prefetcher plan_prefetch(const stream *streams, ptrdiff_t n_streams, ptrdiff_t first_row,
                                ptrdiff_t n_rows, ptrdiff_t n_calls) {
    ptrdiff_t lines = 0;
    if (n_rows <= 0) n_streams = 0;
    for (ptrdiff_t i = 0; i < n_streams; i++)
        lines += CEIL_DIV(n_rows * magnitude(streams[i].stride), CACHE_LINE);
    return (prefetcher){NULL, 0, streams, streams + n_streams, first_row, n_rows, CEIL_DIV(lines, n_calls)};
}

INLINE void prefetch_some(prefetcher *p) {
    for (ptrdiff_t i = 0; i < p->lines_per_call; i++) {
        if (p->lines_left <= 0) {
            if (p->following == p->end) return;
            const stream *s = p->following++;
            p->next = s->data + (s->stride < 0 ? p->first_row + p->n_rows - 1 : p->first_row) * s->stride;
            p->lines_left = CEIL_DIV(p->n_rows * magnitude(s->stride), CACHE_LINE);
        }
        PREFETCH(p->next);
        p->next += CACHE_LINE;
        p->lines_left--;
    }
}

#endif
