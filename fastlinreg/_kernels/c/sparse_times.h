/* The product of sparse rows with a dense matrix. A strip of each row's sums stays in registers. */
#ifndef FLR_SPARSE_TIMES_H
#define FLR_SPARSE_TIMES_H

#include "kernels.h"
#include "vector.h"

#define STRIP_VECTORS 8
#define STRIP (STRIP_VECTORS * LANES)
/* They take each strip in turn, so that the lines which they share are read from L1. */
#define ROWS_TOGETHER 8

INLINE void strip_of_row(const flr_csr *rows, ptrdiff_t i, const double *dense, ptrdiff_t ld, const double *offset,
                         double *out) {
    vec sums[STRIP_VECTORS];
    UNROLL for (int v = 0; v < STRIP_VECTORS; v++) sums[v] = -load(offset + v * LANES);
    for (ptrdiff_t at = rows->row_starts[i]; at < rows->row_starts[i + 1]; at++) {
        const double *line = dense + rows->indices[at] * ld;
        UNROLL for (int v = 0; v < STRIP_VECTORS; v++)
            sums[v] = mul_add(splat(rows->values[at]), load(line + v * LANES), sums[v]);
    }
    UNROLL for (int v = 0; v < STRIP_VECTORS; v++) store(out + v * LANES, sums[v]);
}

static void sparse_times(const flr_csr *rows, const double *dense, ptrdiff_t width, const double *offset, double *out) {
    for (ptrdiff_t first = 0; width >= STRIP && first < rows->n_rows; first += ROWS_TOGETHER)
        for (ptrdiff_t left = 0; left < width; left += STRIP) {
            const ptrdiff_t j = MIN(left, width - STRIP); /* the last strip overlaps the one before */
            for (ptrdiff_t i = first; i < MIN(first + ROWS_TOGETHER, rows->n_rows); i++)
                strip_of_row(rows, i, dense + j, width, offset + j, out + i * width + j);
        }
    for (ptrdiff_t i = 0; width < STRIP && i < rows->n_rows; i++) {
        double *restrict sums = out + i * width;
        for (ptrdiff_t j = 0; j < width; j++) sums[j] = -offset[j];
        for (ptrdiff_t at = rows->row_starts[i]; at < rows->row_starts[i + 1]; at++) {
            const double *line = dense + rows->indices[at] * width, value = rows->values[at];
            for (ptrdiff_t j = 0; j < width; j++) sums[j] += value * line[j];
        }
    }
}

#endif
