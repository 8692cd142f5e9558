/* A wide table's Gram matrix by outer products: register tiles over packed panels (Goto and van de Geijn 2008). */
#ifndef FLR_GRAM_PANELS_H
#define FLR_GRAM_PANELS_H

#include "pack.h"
#include "prefetch.h"

/* A tile is one panel by TILE_PANELS: 24 of AVX-512's 32 registers, or 12 of AVX2's 16. */
#define TILE_PANELS 3
/* So many columns of a chunk stay in L2 while tiles sweep over them. */
#define L2_COLUMNS 384
#define ROWS_PER_PREFETCH 8
#define PANEL_STRIDE (sizeof(packed_panel) / sizeof(vec))

/* out[i][j] += sum over rows of left[i] * right[j], for `height` lanes by `width` panels.
 * Starting each chunk's sum from zero keeps rounding errors from growing with the row count. */
INLINE void panel_tile(const int height, const int width, const vec *left, const vec *right, int n_rows,
                       double *out, ptrdiff_t ld, prefetcher *ahead) {
    vec sum[LANES][TILE_PANELS];
    UNROLL for (int i = 0; i < height; i++)
        UNROLL for (int j = 0; j < width; j++) {
            sum[i][j] = splat(0);
            PREFETCH(out + i * ld + j * LANES);
        }

    for (const vec *end = left + n_rows; left < end; left += ROWS_PER_PREFETCH, right += ROWS_PER_PREFETCH) {
        prefetch_some(ahead);
        UNROLL for (int row = 0; row < ROWS_PER_PREFETCH; row++) {
            vec factors[TILE_PANELS];
            UNROLL for (int j = 0; j < width; j++) factors[j] = right[j * PANEL_STRIDE + row];
            UNROLL for (int i = 0; i < height; i++) {
                const vec factor = splat(((const double *)&left[row])[i]);
                UNROLL for (int j = 0; j < width; j++) sum[i][j] = mul_add(factor, factors[j], sum[i][j]);
            }
        }
    }

    UNROLL for (int i = 0; i < height; i++)
        UNROLL for (int j = 0; j < width; j++) {
            double *entry = out + i * ld + j * LANES;
            store(entry, load(entry) + sum[i][j]);
        }
}

/* Each size of tile is compiled apart, so that its sums live in registers. */
#define TILE(height, width) panel_tile(MIN(height, LANES), width, panels[i], panels[j], n_rows, corner, ld, &ahead)
#define TILE_OF_HEIGHT(height) (width == 3 ? TILE(height, 3) : width == 2 ? TILE(height, 2) : TILE(height, 1))

static void sweep_panels(packed_panel *panels, ptrdiff_t n_columns, int n_rows, double *out, ptrdiff_t ld,
                         prefetcher ahead) {
    const ptrdiff_t n_panels = CEIL_DIV(n_columns, LANES), band = L2_COLUMNS / LANES;
    for (ptrdiff_t top = 0; top < n_panels; top += band) {
        const ptrdiff_t bottom = MIN(top + band, n_panels);
        for (ptrdiff_t j = 0; j < bottom; j += TILE_PANELS)
            for (ptrdiff_t i = j > top ? j : top; i < bottom; i++) {
                const ptrdiff_t height = MIN(LANES, n_columns - i * LANES), width = MIN(TILE_PANELS, i - j + 1);
                double *corner = out + (i * ld + j) * LANES;
                if (height <= 2) TILE_OF_HEIGHT(2);
                else if (height <= 4) TILE_OF_HEIGHT(4);
                else if (height <= 6) TILE_OF_HEIGHT(6);
                else TILE_OF_HEIGHT(8);
            }
    }
}

/* Tiles take whole groups of rows, so the last is filled with zeros. */
static void pack_chunk(const flr_table *table, ptrdiff_t start, int n_rows, const double *shifts, const double *sqrt_w,
                       packed_panel *panels, ptrdiff_t n_panels) {
    if (sqrt_w) pack_panels(table, start, n_rows, shifts, sqrt_w, panels, n_panels);
    else pack_panels(table, start, n_rows, shifts, NULL, panels, n_panels);
    for (int i = n_rows; i % ROWS_PER_PREFETCH; i++)
        for (ptrdiff_t p = 0; p < n_panels; p++) panels[p][i] = splat(0);
}

static int gram_by_panels(const flr_table *table, const double *shift, double *out, ptrdiff_t ld) {
    const ptrdiff_t n_columns = table->n_columns + 1, n_panels = CEIL_DIV(n_columns, LANES);
    void *allocation;
    packed_panel *panels =
        allocate_lines(n_panels * (sizeof(packed_panel) + sizeof(vec)) + n_columns * sizeof(stream), &allocation);
    if (!panels) return -1;
    double *shifts = memset(panels + n_panels, 0, n_panels * sizeof(vec));
    memcpy(shifts, shift, table->n_columns * sizeof(double));
    shifts[table->n_columns] = -1;

    ptrdiff_t n_tiles = 0;
    for (ptrdiff_t j = 0; j < n_panels; j += TILE_PANELS) n_tiles += n_panels - j;
    const prefetcher plan = plan_prefetch(table, (stream *)(shifts + n_panels * LANES), PANEL_ROWS,
                                          n_tiles * (PANEL_ROWS / ROWS_PER_PREFETCH));

    for (ptrdiff_t start = 0; start < table->n_rows; start += PANEL_ROWS) {
        const int n_rows = (int)MIN(PANEL_ROWS, table->n_rows - start);
        double scales[PANEL_ROWS], *sqrt_w = table->weight ? scales : NULL;
        if (sqrt_w) read_sqrt_weights(table->weight, start, n_rows, sqrt_w);
        pack_chunk(table, start, n_rows, shifts, sqrt_w, panels, n_panels);
        sweep_panels(panels, n_columns, n_rows, out, ld, prefetch_after(plan, start, table->n_rows));
    }
    free(allocation);
    return 0;
}

#endif
