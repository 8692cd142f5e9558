/* Packing: the one place that deals with layout, type, shift and weights.
 *
 * A chunk of rows becomes panels of LANES columns each. A panel is an array of vectors, one for
 * each row, so the loops that follow see one format and read it in sequence. */
#ifndef FLR_PACK_H
#define FLR_PACK_H

#include "kernels.h"
#include "vector.h"

#define MAX_CHUNK_ROWS 256

#define CONVERT(type, step)                                   \
    for (ptrdiff_t i = 0; i < n; i++) {                       \
        type value;                                           \
        memcpy(&value, from + i * (step), sizeof value);      \
        scratch[i] = (double)value;                           \
    }
/* The first branch has a constant step, so it vectorises. */
#define CONVERT_ANY_STRIDE(type)                              \
    if (stride == sizeof(type)) CONVERT(type, sizeof(type))   \
    else CONVERT(type, stride)                                \
    break;

static const double *read_column(const flr_column *column, ptrdiff_t start, ptrdiff_t n,
                               double *restrict scratch) {
    const ptrdiff_t stride = column->stride;
    const char *from = column->data + start * stride;
    switch (column->type) {
    case FLR_F64:
        if (stride == sizeof(double) && (uintptr_t)from % sizeof(double) == 0) return (const double *)from;
        CONVERT_ANY_STRIDE(double)
    case FLR_F32: CONVERT_ANY_STRIDE(float)
    case FLR_I64: CONVERT_ANY_STRIDE(int64_t)
    case FLR_I32: CONVERT_ANY_STRIDE(int32_t)
    case FLR_I16: CONVERT_ANY_STRIDE(int16_t)
    case FLR_I8: CONVERT_ANY_STRIDE(int8_t)
    case FLR_U8: CONVERT_ANY_STRIDE(uint8_t)
    }
    return scratch;
}

/* How many of these columns, from the first, are floats that lie side by side in each row. */
INLINE int count_adjacent(const flr_column *columns, int n) {
    if (n < 2 || columns->type > FLR_F32) return 0;
    const intptr_t size = columns->type == FLR_F64 ? sizeof(double) : sizeof(float);
    int count = 1;
    while (count < n && columns[count].type == columns->type && columns[count].stride == columns->stride &&
           (intptr_t)columns[count].data == (intptr_t)columns->data + count * size)
        count++;
    return count > 1 ? count : 0;
}

/* `scale` is NULL or not at compile time, so unweighted rows pay for no multiplication. */
#define SCALED(x, row) (scale ? (x) * scale[row] : (x))

/* One vector load a row for the first `adjacent` columns; the few others go in one by one. */
INLINE void pack_by_rows(const flr_column *columns, int n_columns, int adjacent, ptrdiff_t start, int n_rows,
                         const double *shifts, const double *scale, vec *restrict panel) {
    const vec shift = load(shifts);
    const ptrdiff_t stride = columns->stride;
    const char *from = columns->data + start * stride;
    if (adjacent == 0)
        for (int i = 0; i < n_rows; i++) panel[i] = SCALED(-shift, i);
    else if (columns->type == FLR_F64)
        for (int i = 0; i < n_rows; i++) panel[i] = SCALED(load_doubles(from + i * stride, adjacent) - shift, i);
    else
        for (int i = 0; i < n_rows; i++) panel[i] = SCALED(load_floats(from + i * stride, adjacent) - shift, i);

    for (int j = adjacent; j < n_columns; j++) {
        double scratch[MAX_CHUNK_ROWS];
        const double *values = read_column(&columns[j], start, n_rows, scratch), by = shifts[j];
        for (int i = 0; i < n_rows; i++) ((double *)&panel[i])[j] = SCALED(values[i] - by, i);
    }
}

/* Read down the columns, and transpose a square at a time. */
INLINE void pack_by_columns(const flr_column *columns, int n_columns, ptrdiff_t start, int n_rows,
                            const double *shifts, const double *scale, vec *restrict panel) {
    static const double zeros[MAX_CHUNK_ROWS] = {0};
    double scratch[LANES][MAX_CHUNK_ROWS];
    const double *values[LANES];
    for (int j = 0; j < LANES; j++)
        values[j] = j < n_columns ? read_column(&columns[j], start, n_rows, scratch[j]) : zeros;

    const vec shift = load(shifts);
    int i = 0;
    for (; i + LANES <= n_rows; i += LANES) {
        vec square[LANES];
        UNROLL for (int j = 0; j < LANES; j++) square[j] = load(values[j] + i);
        transpose(square);
        UNROLL for (int j = 0; j < LANES; j++) panel[i + j] = SCALED(square[j] - shift, i + j);
    }
    for (; i < n_rows; i++)
        for (int j = 0; j < LANES; j++) ((double *)&panel[i])[j] = SCALED(values[j][i] - shifts[j], i);
}

/* panels[p * panel_stride + i] = (row start + i, columns of panel p, minus shift) * scale[i].
 * Columns past the table's last read as 0, so a shift of -1 there appends a column of ones. */
INLINE void pack(const flr_table *table, ptrdiff_t start, int n_rows, const double *shift, const double *scale,
                 vec *panels, ptrdiff_t n_panels, ptrdiff_t panel_stride) {
    for (ptrdiff_t p = 0; p < n_panels; p++) {
        const int n_columns = (int)MIN(LANES, table->n_columns - p * LANES);
        const flr_column *columns = table->columns + (n_columns ? p * LANES : 0);
        const int adjacent = count_adjacent(columns, n_columns);
        const double *shifts = shift + p * LANES;
        vec *panel = panels + p * panel_stride;
        if (adjacent == LANES)
            pack_by_rows(columns, LANES, LANES, start, n_rows, shifts, scale, panel);
        else if (n_columns - adjacent <= LANES / 4)
            pack_by_rows(columns, n_columns, adjacent, start, n_rows, shifts, scale, panel);
        else
            pack_by_columns(columns, n_columns, start, n_rows, shifts, scale, panel);
    }
}

#endif
