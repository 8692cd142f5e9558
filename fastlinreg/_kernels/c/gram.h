/* The Gram matrix of a table: pack a chunk of rows, then sweep register tiles over one triangle. */
#ifndef FLR_GRAM_H
#define FLR_GRAM_H

#include "pack.h"
#include "prefetch.h"

/* A tile is one panel by TILE_PANELS: 24 of AVX-512's 32 registers, or 12 of AVX2's 16. */
#define TILE_PANELS 3
/* Chunks of a narrow table stay in L1 whole. A wider one needs longer chunks, to pay for loading
 * and storing each tile of the result. */
#define NARROW_COLUMNS 48
#define NARROW_CHUNK_ROWS 64
#define WIDE_CHUNK_ROWS 128
/* So many columns of a chunk stay in L2 while tiles sweep over them. */
#define L2_COLUMNS 384
#define ROWS_PER_PREFETCH 8

/* out[i][j] += sum over rows of left[i] * right[j], for `height` lanes by `width` panels.
 * Starting each chunk's sum from zero keeps rounding errors from growing with the row count. */
INLINE void tile(const int height, const int width, const vec *left, const vec *right, ptrdiff_t panel_stride,
                 int n_rows, double *out, ptrdiff_t ld, prefetcher *ahead) {
    vec sum[LANES][TILE_PANELS];
    UNROLL for (int i = 0; i < height; i++)
        UNROLL for (int j = 0; j < width; j++) {
            sum[i][j] = splat(0);
            PREFETCH(out + i * ld + j * LANES);
        }

    for (int first = 0; first < n_rows; first += ROWS_PER_PREFETCH) {
        prefetch_some(ahead);
        for (int row = first; row < first + ROWS_PER_PREFETCH; row++) {
            vec factors[TILE_PANELS];
            UNROLL for (int j = 0; j < width; j++) factors[j] = right[j * panel_stride + row];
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
#define TILE(height, width) tile(MIN(height, LANES), width, left, right, panel_stride, n_rows, corner, ld, &ahead)
#define TILE_OF_HEIGHT(height) (width == 3 ? TILE(height, 3) : width == 2 ? TILE(height, 2) : TILE(height, 1))

static void sweep_triangle(const vec *panels, ptrdiff_t n_columns, ptrdiff_t panel_stride, int n_rows,
                           double *out, ptrdiff_t ld, prefetcher ahead) {
    const ptrdiff_t n_panels = CEIL_DIV(n_columns, LANES), band = L2_COLUMNS / LANES;
    for (ptrdiff_t top = 0; top < n_panels; top += band) {
        const ptrdiff_t bottom = MIN(top + band, n_panels);
        for (ptrdiff_t j = 0; j < bottom; j += TILE_PANELS)
            for (ptrdiff_t i = j > top ? j : top; i < bottom; i++) {
                const vec *left = panels + i * panel_stride, *right = panels + j * panel_stride;
                const ptrdiff_t height = MIN(LANES, n_columns - i * LANES), width = MIN(TILE_PANELS, i - j + 1);
                double *corner = out + (i * ld + j) * LANES;
                if (height <= 2) TILE_OF_HEIGHT(2);
                else if (height <= 4) TILE_OF_HEIGHT(4);
                else if (height <= 6) TILE_OF_HEIGHT(6);
                else TILE_OF_HEIGHT(8);
            }
    }
}

static int gram(const flr_table *table, const double *shift, double *out, ptrdiff_t ld) {
    const ptrdiff_t n_columns = table->n_columns + 1, n_panels = CEIL_DIV(n_columns, LANES);
    const int chunk_rows = n_columns <= NARROW_COLUMNS ? NARROW_CHUNK_ROWS : WIDE_CHUNK_ROWS;
    /* The spare line keeps the panels from falling into the same cache sets. */
    const ptrdiff_t panel_stride = chunk_rows + CACHE_LINE / sizeof(vec);

    void *allocation;
    vec *panels = allocate_lines(n_panels * (panel_stride + 1) * sizeof(vec) + n_columns * sizeof(stream),
                                 &allocation);
    if (!panels) return -1;
    double *shifts = (double *)(panels + n_panels * panel_stride);
    stream *streams = (stream *)(shifts + n_panels * LANES);

    memset(shifts, 0, n_panels * sizeof(vec));
    memcpy(shifts, shift, table->n_columns * sizeof(double));
    shifts[table->n_columns] = -1;
    const ptrdiff_t n_streams = find_streams(table, streams);
    ptrdiff_t n_tiles = 0;
    for (ptrdiff_t j = 0; j < n_panels; j += TILE_PANELS) n_tiles += n_panels - j;

    for (ptrdiff_t start = 0; start < table->n_rows; start += chunk_rows) {
        const int n_rows = (int)MIN(chunk_rows, table->n_rows - start);
        if (table->weight) {
            double scratch[MAX_CHUNK_ROWS], roots[MAX_CHUNK_ROWS];
            const double *weights = read_column(table->weight, start, n_rows, scratch);
            for (int i = 0; i < n_rows; i++) roots[i] = sqrt(weights[i]);
            pack(table, start, n_rows, shifts, roots, panels, n_panels, panel_stride);
        } else {
            pack(table, start, n_rows, shifts, NULL, panels, n_panels, panel_stride);
        }
        for (int i = n_rows; i % ROWS_PER_PREFETCH; i++)
            for (ptrdiff_t p = 0; p < n_panels; p++) panels[p * panel_stride + i] = splat(0);

        const ptrdiff_t next = start + chunk_rows;
        sweep_triangle(panels, n_columns, panel_stride, n_rows, out, ld,
                       plan_prefetch(streams, n_streams, next, MIN(chunk_rows, table->n_rows - next),
                                     n_tiles * (chunk_rows / ROWS_PER_PREFETCH)));
    }
    free(allocation);
    return 0;
}

#endif
