/* Packing: the one place that deals with layout, shift and weights.
 *
 * A chunk of rows is copied into cache as (value - shift) * scale, in one of two formats, so that
 * the loops that follow read whole, aligned vectors in sequence. `scale` has an entry for each row.
 * It is NULL or not at compile time, so unweighted rows pay for no multiplication. */
#ifndef FLR_PACK_H
#define FLR_PACK_H

#include "prefetch.h"
#include "read.h"

#define SCALED(x, i) (scale ? (x) * scale[i] : (x))

/* ---- Columns: the lanes of a vector are consecutive rows. ---- */

#define COLUMN_VECTORS 16
#define COLUMN_ROWS (COLUMN_VECTORS * LANES)
/* The spare line keeps the columns from falling into the same cache sets. */
typedef vec packed_column[COLUMN_VECTORS + CACHE_LINE / sizeof(vec)];
#define COLUMN_STRIDE ((ptrdiff_t)(sizeof(packed_column) / sizeof(vec)))

/* Read along the rows, and transpose a square at a time. */
INLINE void transpose_into_columns(const flr_column *first, const int type, const int adjacent, ptrdiff_t start,
                                   const double *shifts, const vec *scale, vec *restrict out, ptrdiff_t ld,
                                   prefetcher *ahead) {
    const vec shift = load_doubles(shifts, adjacent);
    const ptrdiff_t stride = first->stride;
    const char *from = first->data + start * stride;
    for (ptrdiff_t v = 0; v < COLUMN_VECTORS; v++) {
        vec square[LANES];
        if (v % (COLUMN_VECTORS / LANES) == 0) prefetch_some(ahead);
        UNROLL for (int i = 0; i < LANES; i++, from += stride) square[i] = load_row(from, type, adjacent) - shift;
        transpose(square);
        UNROLL for (int j = 0; j < LANES; j++)
            if (j < adjacent) out[j * ld + v] = SCALED(square[j], v);
    }
}

/* The same for the last chunk, which is short, and for a small table is the only one. */
static void transpose_short_chunk(const flr_column *first, int adjacent, ptrdiff_t start, int n_rows,
                                  const double *shifts, const vec *scale, vec *restrict out, ptrdiff_t ld) {
    const vec shift = load_doubles(shifts, adjacent);
    const char *from = first->data + start * first->stride;
    for (int v = 0; v < COLUMN_VECTORS; v++) {
        vec square[LANES] = {0};
        if (v * LANES < n_rows) {
            UNROLL for (int i = 0; i < LANES; i++)
                if (v * LANES + i < n_rows)
                    square[i] = load_row(from + (v * LANES + i) * first->stride, first->type, adjacent) - shift;
            transpose(square);
        }
        UNROLL for (int j = 0; j < LANES; j++)
            if (j < adjacent) out[j * ld + v] = SCALED(square[j], v);
    }
}

/* Column j starts at out[j * ld], and is zero past `n_rows`. This prefetches about once a column. */
INLINE void pack_columns(const flr_table *table, ptrdiff_t start, int n_rows, const double *shift, const vec *scale,
                         vec *out, ptrdiff_t ld, prefetcher *ahead) {
    for (ptrdiff_t j = 0; j < table->n_columns;) {
        const flr_column *column = &table->columns[j];
        const int adjacent = count_adjacent(column, (int)MIN(LANES, table->n_columns - j));
        if (adjacent > LANES / 4) {
            vec *to = out + j * ld;
            if (n_rows < COLUMN_ROWS)
                transpose_short_chunk(column, adjacent, start, n_rows, shift + j, scale, to, ld);
            else if (column->type == FLR_F32)
                transpose_into_columns(column, FLR_F32, adjacent, start, shift + j, scale, to, ld, ahead);
            else if (adjacent == LANES)
                transpose_into_columns(column, FLR_F64, LANES, start, shift + j, scale, to, ld, ahead);
            else
                transpose_into_columns(column, FLR_F64, adjacent, start, shift + j, scale, to, ld, ahead);
            j += adjacent;
            continue;
        }
        prefetch_some(ahead);
        double *packed = (double *)(out + j * ld);
        const double *values = read_column(column, start, n_rows, packed), by = shift[j];
        if (n_rows < COLUMN_ROWS) {
            values = memmove(packed, values, n_rows * sizeof(double));
            for (int i = n_rows; i < COLUMN_ROWS; i++) packed[i] = by;
        }
        UNROLL for (ptrdiff_t v = 0; v < COLUMN_VECTORS; v++) out[j * ld + v] = SCALED(load(values + v * LANES) - by, v);
        j++;
    }
}

/* The same, weighted. `sqrt_w` receives the column of ones: the square roots of the weights. */
INLINE void pack_weighted_columns(const flr_table *table, ptrdiff_t start, int n_rows, const double *shift, vec *sqrt_w,
                                  vec *out, ptrdiff_t ld, prefetcher *ahead) {
    for (int v = 0; v < COLUMN_VECTORS; v++) sqrt_w[v] = splat(1);
    for (int i = n_rows; i < COLUMN_ROWS; i++) ((double *)sqrt_w)[i] = 0;
    if (table->weight) {
        read_sqrt_weights(table->weight, start, n_rows, (double *)sqrt_w);
        pack_columns(table, start, n_rows, shift, sqrt_w, out, ld, ahead);
    } else {
        pack_columns(table, start, n_rows, shift, NULL, out, ld, ahead);
    }
}

static void pack_for_blas(const flr_table *table, ptrdiff_t start, ptrdiff_t n_rows, const double *shift,
                          double *sqrt_w, double *out, ptrdiff_t ld) {
    prefetcher idle = {0};
    for (ptrdiff_t i = 0; i < n_rows; i += COLUMN_ROWS)
        pack_weighted_columns(table, start + i, (int)MIN(COLUMN_ROWS, n_rows - i), shift, (vec *)(sqrt_w + i),
                              (vec *)(out + i), ld / LANES, &idle);
}

/* ---- Panels: the lanes of a vector are consecutive columns, and a panel has a vector for each row. ---- */

#define PANEL_ROWS 128
typedef vec packed_panel[PANEL_ROWS + CACHE_LINE / sizeof(vec)];

/* One vector load a row for the first `adjacent` columns; the few others go in one by one. */
INLINE void copy_into_panel(const flr_column *columns, int n_columns, int adjacent, ptrdiff_t start, int n_rows,
                            const double *shifts, const double *scale, vec *restrict panel) {
    const vec shift = load(shifts);
    const ptrdiff_t stride = columns->stride;
    const char *from = columns->data + start * stride;
    if (adjacent == 0)
        for (ptrdiff_t i = 0; i < n_rows; i++) panel[i] = SCALED(-shift, i);
    else if (columns->type == FLR_F64)
        for (ptrdiff_t i = 0; i < n_rows; i++) panel[i] = SCALED(load_doubles(from + i * stride, adjacent) - shift, i);
    else
        for (ptrdiff_t i = 0; i < n_rows; i++) panel[i] = SCALED(load_floats(from + i * stride, adjacent) - shift, i);

    for (int j = adjacent; j < n_columns; j++) {
        double scratch[PANEL_ROWS];
        const double *values = read_column(&columns[j], start, n_rows, scratch), by = shifts[j];
        for (ptrdiff_t i = 0; i < n_rows; i++) ((double *)&panel[i])[j] = SCALED(values[i] - by, i);
    }
}

/* Read down the columns, and transpose a square at a time. */
INLINE void transpose_into_panel(const flr_column *columns, int n_columns, ptrdiff_t start, int n_rows,
                                 const double *shifts, const double *scale, vec *restrict panel) {
    static const double zeros[PANEL_ROWS] = {0};
    double scratch[LANES][PANEL_ROWS];
    const double *values[LANES];
    for (int j = 0; j < LANES; j++)
        values[j] = j < n_columns ? read_column(&columns[j], start, n_rows, scratch[j]) : zeros;

    const vec shift = load(shifts);
    ptrdiff_t i = 0;
    for (; i + LANES <= n_rows; i += LANES) {
        vec square[LANES];
        UNROLL for (int j = 0; j < LANES; j++) square[j] = load(values[j] + i);
        transpose(square);
        UNROLL for (int j = 0; j < LANES; j++) panel[i + j] = SCALED(square[j] - shift, i + j);
    }
    for (; i < n_rows; i++)
        for (int j = 0; j < LANES; j++) ((double *)&panel[i])[j] = SCALED(values[j][i] - shifts[j], i);
}

/* Columns past the table's last read as 0, so a shift of -1 there appends a column of ones. */
INLINE void pack_panels(const flr_table *table, ptrdiff_t start, int n_rows, const double *shift, const double *scale,
                        packed_panel *panels, ptrdiff_t n_panels) {
    for (ptrdiff_t p = 0; p < n_panels; p++) {
        const int n_columns = (int)MIN(LANES, table->n_columns - p * LANES);
        const flr_column *columns = table->columns + (n_columns ? p * LANES : 0);
        const int adjacent = count_adjacent(columns, n_columns);
        const double *shifts = shift + p * LANES;
        if (adjacent == LANES)
            copy_into_panel(columns, LANES, LANES, start, n_rows, shifts, scale, panels[p]);
        else if (n_columns - adjacent <= LANES / 4)
            copy_into_panel(columns, n_columns, adjacent, start, n_rows, shifts, scale, panels[p]);
        else
            transpose_into_panel(columns, n_columns, start, n_rows, shifts, scale, panels[p]);
    }
}

#endif
