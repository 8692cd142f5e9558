/* The Gram matrix of a narrow table, as dot products: register tiles over packed columns.
 * Unlike outer products, these fill every lane however few the columns are. */
#ifndef FLR_GRAM_COLUMNS_H
#define FLR_GRAM_COLUMNS_H

#include "pack.h"
#include "prefetch.h"

/* A square tile's sums and one side's factors fill AVX-512's 32 registers, or most of 16. */
#define SIDE (LANES == 8 ? 5 : 3)
#define VECTORS_PER_PREFETCH 4
/* Adding the lanes' sums to the result this often keeps every run of additions short. */
#define CHUNKS_PER_FLUSH 32
#define PACKED_INDEX(i, j) ((i) * ((i) + 1) / 2 + (j))

/* Columns top..top + height against left..left + SIDE, or only the lower triangle of that. */
INLINE void column_tile(const int height, const int on_diagonal, packed_column *columns, ptrdiff_t top,
                        ptrdiff_t left, vec *sums, prefetcher *ahead) {
    const int width = on_diagonal ? height : SIDE;
    vec sum[SIDE][SIDE] = {0};
    packed_column *down = columns + top, *across = on_diagonal ? down : columns + left;
    for (ptrdiff_t first = 0; first < COLUMN_VECTORS; first += VECTORS_PER_PREFETCH) {
        prefetch_some(ahead);
        UNROLL for (ptrdiff_t v = first; v < first + VECTORS_PER_PREFETCH; v++) {
            vec factors[SIDE];
            UNROLL for (int j = 0; j < width; j++) factors[j] = in_register(across[j][v]);
            UNROLL for (int i = 0; i < height; i++) {
                const vec factor = on_diagonal ? factors[i] : in_register(down[i][v]);
                UNROLL for (int j = 0; j < width; j++)
                    if (!on_diagonal || j <= i) sum[i][j] = mul_add(factor, factors[j], sum[i][j]);
            }
        }
    }
    UNROLL for (int i = 0; i < height; i++)
        UNROLL for (int j = 0; j < width; j++)
            if (!on_diagonal || j <= i) sums[PACKED_INDEX(top + i, left) + j] += sum[i][j];
}

INLINE void tile_row(const int height, packed_column *columns, ptrdiff_t top, vec *sums, prefetcher *ahead) {
    for (ptrdiff_t left = 0; left < top; left += SIDE) column_tile(height, 0, columns, top, left, sums, ahead);
    column_tile(height, 1, columns, top, top, sums, ahead);
}

/* Each height of tile is compiled apart, so that its sums live in registers. */
static void sweep_columns(packed_column *columns, ptrdiff_t n_columns, vec *sums, prefetcher ahead) {
    for (ptrdiff_t top = 0; top < n_columns; top += SIDE) {
        const ptrdiff_t height = n_columns - top;
        if (height >= SIDE) tile_row(SIDE, columns, top, sums, &ahead);
        else if (height == 1) tile_row(1, columns, top, sums, &ahead);
        else if (height == 2) tile_row(2, columns, top, sums, &ahead);
        else if (height == 3) tile_row(3, columns, top, sums, &ahead);
        else tile_row(SIDE - 1, columns, top, sums, &ahead);
    }
}

static void flush_lanes(vec *sums, ptrdiff_t n_columns, double *out, ptrdiff_t ld) {
    for (ptrdiff_t i = 0; i < n_columns; i++)
        for (ptrdiff_t j = 0; j <= i; j++, sums++) {
            out[i * ld + j] += lane_total(*sums);
            *sums = splat(0);
        }
}

static int gram_by_columns(const flr_table *table, const double *shift, double *out, ptrdiff_t ld) {
    const ptrdiff_t n_columns = table->n_columns + 1, n_sums = PACKED_INDEX(n_columns, 0);
    void *allocation;
    packed_column *columns =
        allocate_lines(n_columns * (sizeof(packed_column) + sizeof(stream)) + n_sums * sizeof(vec), &allocation);
    if (!columns) return -1;
    vec *sums = memset(columns + n_columns, 0, n_sums * sizeof(vec));
    const ptrdiff_t n_tiles = PACKED_INDEX(CEIL_DIV(n_columns, SIDE), 0);
    const prefetcher plan = plan_prefetch(table, (stream *)(sums + n_sums), COLUMN_ROWS,
                                          table->n_columns + n_tiles * (COLUMN_VECTORS / VECTORS_PER_PREFETCH));

    for (ptrdiff_t start = 0, chunk = 1; start < table->n_rows; start += COLUMN_ROWS, chunk++) {
        const int n_rows = (int)MIN(COLUMN_ROWS, table->n_rows - start);
        prefetcher ahead = prefetch_after(plan, start, table->n_rows);
        pack_weighted_columns(table, start, n_rows, shift, columns[table->n_columns], columns[0], COLUMN_STRIDE, &ahead);
        sweep_columns(columns, n_columns, sums, ahead);
        if (chunk % CHUNKS_PER_FLUSH == 0) flush_lanes(sums, n_columns, out, ld);
    }
    flush_lanes(sums, n_columns, out, ld);
    free(allocation);
    return 0;
}

#endif
