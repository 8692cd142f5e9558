/* A few hundred rows of any table in cache, column by column, in the order that many fits take them. */
#ifndef FLR_CURSOR_H
#define FLR_CURSOR_H

#include "prefetch.h"
#include "read.h"

#define CURSOR_ROWS 128
#define CURSOR_MARGIN 48 /* a vector may be loaded this far from the rows, if those lanes are masked */
#define CURSOR_STRIDE (CURSOR_ROWS + CURSOR_MARGIN + FLR_MAX_LANES)
#define TINY 0x1p-200 /* the products of larger values and weights cannot underflow */

enum { ROW_MISSING = -1, ROW_PLAIN, ROW_TINY };

/* After the table's columns come the weights, which are 0 in a row with a missing value, and the rows' states. */
typedef struct {
    flr_rows *rows;
    ptrdiff_t start, stop;
    double *values;
    int is_plain; /* whether all its rows are, and weigh 1 */
} cursor;

INLINE size_t cursor_size(ptrdiff_t n_columns) { return (n_columns + 2) * CURSOR_STRIDE + CURSOR_MARGIN; }

INLINE cursor open_cursor(flr_rows *rows, double *space) {
    memset(space, 0, cursor_size(rows->table->n_columns) * sizeof(double));
    return (cursor){rows, 0, 0, space + CURSOR_MARGIN, 0};
}

INLINE void copy_adjacent(const flr_column *first, const int type, int adjacent, const ptrdiff_t *order,
                          ptrdiff_t start, int n, double *out) {
    for (int i = 0; i < n; i += LANES) {
        vec square[LANES];
        UNROLL for (int lane = 0; lane < LANES; lane++) {
            const ptrdiff_t at = start + MIN(i + lane, n - 1);
            square[lane] = load_row(first->data + (order ? order[at] : at) * first->stride, type, adjacent);
        }
        transpose(square);
        UNROLL for (int j = 0; j < LANES; j++) if (j < adjacent) store(out + j * CURSOR_STRIDE + i, square[j]);
    }
}

static void copy_column(const flr_column *column, const ptrdiff_t *order, ptrdiff_t start, int n,
                        double *restrict out) {
    if (!order) {
        const double *values = read_column(column, start, n, out);
        if (values != out) memcpy(out, values, n * sizeof(double));
    } else if (column->type == FLR_F64) {
        for (int i = 0; i < n; i++) memcpy(out + i, column->data + order[start + i] * column->stride, sizeof(double));
    } else {
        for (int i = 0; i < n; i++) out[i] = *read_column(column, order[start + i], 1, out + i);
    }
}

static void classify_rows(cursor *c, ptrdiff_t p, int n) {
    double *weights = c->values + p * CURSOR_STRIDE, *states = weights + CURSOR_STRIDE;
    EACH(i, n) {
        int is_missing = 0, is_tiny = 0;
        EACH(j, p + 1) {
            const double x = c->values[j * CURSOR_STRIDE + i];
            is_missing |= isnan(x), is_tiny |= x != 0 && fabs(x) < TINY;
            if (isinf(x) || (j == p && x < 0)) c->rows->flaws |= FLR_INVALID;
        }
        if (is_missing) c->rows->flaws |= FLR_MISSING, weights[i] = 0;
        states[i] = is_missing ? ROW_MISSING : is_tiny ? ROW_TINY : ROW_PLAIN;
    }
}

static void fill_cursor(cursor *c, ptrdiff_t start, int n) {
    const flr_table *table = c->rows->table;
    const ptrdiff_t p = table->n_columns, *order = c->rows->order;
    double *weights = c->values + p * CURSOR_STRIDE;
    for (ptrdiff_t j = 0; j < p;) {
        const flr_column *column = table->columns + j;
        const int adjacent = count_adjacent(column, (int)MIN(LANES, p - j));
        double *out = c->values + j * CURSOR_STRIDE;
        if (adjacent <= LANES / 4) copy_column(column, order, start, n, out);
        else if (column->type == FLR_F32) copy_adjacent(column, FLR_F32, adjacent, order, start, n, out);
        else copy_adjacent(column, FLR_F64, adjacent, order, start, n, out);
        j += adjacent <= LANES / 4 ? 1 : adjacent;
    }
    if (table->weight) copy_column(table->weight, order, start, n, weights);
    c->start = start, c->stop = start + n;

    truth is_odd = NO_LANES;
    for (int i = 0; i < n; i += LANES) {
        if (!table->weight) store(weights + i, splat(1));
        store(weights + CURSOR_STRIDE + i, splat(ROW_PLAIN));
        is_odd |= (lane_numbers() < (double)(n - i)) & NOT(load(weights + i) >= 0);
    }
    EACH(j, p + (table->weight != NULL))
        for (int i = 0; i < n; i += LANES) {
            const vec size = absolute(load(c->values + j * CURSOR_STRIDE + i));
            is_odd |= NOT((size < INFINITY) & ((size >= TINY) | (size == 0))); /* stale rows may raise a false alarm */
        }
    if (any(is_odd)) classify_rows(c, p, n);
    c->is_plain = !table->weight && !any(is_odd);
}

/* Up to CURSOR_ROWS rows: the start of their first column. If they must be read, so are their neighbours towards
 * `reach`. */
INLINE const double *view_rows(cursor *c, ptrdiff_t start, ptrdiff_t stop, ptrdiff_t reach) {
    if (start < c->start || stop > c->stop) {
        const ptrdiff_t first = reach < start ? MAX(reach, stop - CURSOR_ROWS) : start;
        fill_cursor(c, first, (int)MIN(MAX(stop, reach) - first, CURSOR_ROWS));
    }
    return c->values + (start - c->start);
}

#endif
