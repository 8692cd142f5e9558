/* The products of one table's columns with another's, by the tiles of the Gram matrix: see flr_kernels.cross. */
#ifndef FLR_CROSS_H
#define FLR_CROSS_H

#include "gram_panels.h"

static void sweep_rectangle(packed_panel *down, ptrdiff_t n_down, packed_panel *across, ptrdiff_t n_across, int n_rows,
                            double *out, ptrdiff_t ld) {
    prefetcher idle = {0};
    for (ptrdiff_t j = 0; j < n_across; j += TILE_PANELS)
        for (ptrdiff_t i = 0; i < n_down; i++) {
            double *corner = out + (i * ld + j) * LANES;
            if (n_across - j >= 3) panel_tile(LANES, 3, down[i], across[j], n_rows, corner, ld, &idle);
            else if (n_across - j == 2) panel_tile(LANES, 2, down[i], across[j], n_rows, corner, ld, &idle);
            else panel_tile(LANES, 1, down[i], across[j], n_rows, corner, ld, &idle);
        }
}

static int cross(const flr_table *x, const double *x_shift, const flr_table *y, const double *y_shift, double *out,
                 ptrdiff_t ld, double *squares) {
    const ptrdiff_t n_across = CEIL_DIV(x->n_columns + 1, LANES), n_down = CEIL_DIV(y->n_columns, LANES);
    const ptrdiff_t band = MIN(n_down, L2_COLUMNS / LANES);
    void *allocation;
    packed_panel *across = allocate_lines((n_across + band) * sizeof(packed_panel) + (n_across + n_down) * sizeof(vec), &allocation);
    if (!across) return -1;
    packed_panel *down = across + n_across;
    double *x_shifts = memset(down + band, 0, (n_across + n_down) * sizeof(vec)), *y_shifts = x_shifts + n_across * LANES;
    memcpy(x_shifts, x_shift, x->n_columns * sizeof(double)), memcpy(y_shifts, y_shift, y->n_columns * sizeof(double));
    x_shifts[x->n_columns] = -1;

    for (ptrdiff_t start = 0; start < x->n_rows; start += PANEL_ROWS) {
        const int n_rows = (int)MIN(PANEL_ROWS, x->n_rows - start);
        double scales[PANEL_ROWS], *sqrt_w = x->weight ? scales : NULL;
        if (sqrt_w) read_sqrt_weights(x->weight, start, n_rows, sqrt_w);
        pack_chunk(x, start, n_rows, x_shifts, sqrt_w, across, n_across);
        for (ptrdiff_t top = 0; top < n_down; top += band) {
            const ptrdiff_t n_panels = MIN(band, n_down - top), first = top * LANES;
            const flr_table some = {y->columns + first, NULL, y->n_rows, MIN(n_panels * LANES, y->n_columns - first)};
            pack_chunk(&some, start, n_rows, y_shifts + first, sqrt_w, down, n_panels);
            for (ptrdiff_t p = 0; p < n_panels; p++) {
                vec total = splat(0);
                for (int i = 0; i < n_rows; i++) total += down[p][i] * down[p][i];
                store(squares + first + p * LANES, load(squares + first + p * LANES) + total);
            }
            sweep_rectangle(down, n_panels, across, n_across, n_rows, out + first * ld, ld);
        }
    }
    free(allocation);
    return 0;
}

#endif
