/* Residuals, and their products with the columns, in double-double: see flr_models. */
#ifndef FLR_RESIDUALS_H
#define FLR_RESIDUALS_H

#include "double_double.h"
#include "pack.h"
#include "prefetch.h"

/* Vectors of rows whose residuals are summed together, to hide the latency of each sum. */
#define INTERLEAVE (LANES == 8 ? 4 : 2)
/* Models served by one sweep over the rows. It bounds the memory for their sums. */
#define MODELS_PER_SWEEP 16

typedef dd exact_column[COLUMN_VECTORS + 1];

/* Read a chunk into columns of exactly shifted values. Rows past the end get the weight 0. */
INLINE void load_chunk(const flr_table *table, ptrdiff_t start, const double *shift, exact_column *columns,
                       double *weights, prefetcher *ahead) {
    static const double no_shift[LANES] = {0};
    const int n_rows = (int)MIN(COLUMN_ROWS, table->n_rows - start);
    for (int i = 0; i < COLUMN_ROWS; i++) weights[i] = i < n_rows;
    if (table->weight) memmove(weights, read_column(table->weight, start, n_rows, weights), n_rows * sizeof(double));

    for (ptrdiff_t first = 0; first < table->n_columns; first += LANES) {
        const flr_table group = {table->columns + first, NULL, table->n_rows, MIN(LANES, table->n_columns - first)};
        packed_column packed[LANES];
        pack_columns(&group, start, n_rows, no_shift, NULL, packed[0], COLUMN_STRIDE, ahead);
        for (ptrdiff_t j = 0; j < group.n_columns; j++) {
            /* A row without weight may hold values so large that its residual would overflow. */
            double *values = (double *)packed[j];
            if (table->weight)
                for (int i = 0; i < COLUMN_ROWS; i++) values[i] = weights[i] == 0 ? 0 : values[i];
            const vec by = splat(-shift[first + j]);
            for (int v = 0; v < COLUMN_VECTORS; v++) columns[first + j][v] = two_sum(packed[j][v], by);
        }
    }
}

INLINE void add_chunk(exact_column *columns, const double *weights, ptrdiff_t d, ptrdiff_t target,
                      const double *coef, dd *sums, prefetcher *ahead) {
    exact_column weighted;
    dd total = dd_splat(0, 0);
    vec squares = splat(0);
    for (int v = 0; v < COLUMN_VECTORS; v += INTERLEAVE) {
        dd r[INTERLEAVE];
        UNROLL for (int u = 0; u < INTERLEAVE; u++)
            r[u] = dd_add(columns[target][v + u], dd_splat(-coef[2 * d], -coef[2 * d + 1]));
        for (ptrdiff_t j = 0; j < d; j++) {
            const dd minus_coef = dd_splat(-coef[2 * j], -coef[2 * j + 1]);
            prefetch_some(ahead);
            UNROLL for (int u = 0; u < INTERLEAVE; u++)
                r[u] = dd_add(r[u], dd_multiply(columns[j][v + u], minus_coef));
        }
        UNROLL for (int u = 0; u < INTERLEAVE; u++) {
            r[u] = dd_normalise(r[u]);
            weighted[v + u] = dd_multiply(r[u], (dd){load(weights + (v + u) * LANES), splat(0)});
            total = dd_add(total, weighted[v + u]);
            squares = mul_add(weighted[v + u].high, r[u].high, squares);
        }
    }
    for (ptrdiff_t j = 0; j < d; j++) {
        dd sum = dd_multiply(columns[j][0], weighted[0]);
        prefetch_some(ahead);
        UNROLL for (int v = 1; v < COLUMN_VECTORS; v++) sum = dd_add(sum, dd_multiply(columns[j][v], weighted[v]));
        sums[j] = dd_normalise(dd_add(sums[j], sum));
    }
    sums[d] = dd_normalise(dd_add(sums[d], total));
    sums[d + 1] = dd_add(sums[d + 1], (dd){squares, splat(0)});
}

INLINE void store_total(double *to, const dd *lanes) {
    dd total = dd_splat(0, 0);
    for (int lane = 0; lane < LANES; lane++) {
        dd_store_lane(to, lanes, lane);
        total = dd_add(total, dd_splat(to[0], to[1]));
    }
    total = dd_normalise(total);
    dd_store_lane(to, &total, 0);
}

/* Here the lanes of a vector are rows. */
static int dense_residuals(const flr_table *table, const flr_models *models) {
    const ptrdiff_t d = models->n_features, most_sums = MIN(models->n_models, MODELS_PER_SWEEP) * (d + 2);
    void *allocation;
    dd *sums = allocate_lines(most_sums * sizeof(dd) + (table->n_columns + 1) * (sizeof(exact_column) + sizeof(stream)),
                              &allocation);
    if (!sums) return -1;
    exact_column *columns = (exact_column *)(sums + most_sums);
    const prefetcher plan = plan_prefetch(table, (stream *)(columns + table->n_columns), COLUMN_ROWS,
                                          d * (COLUMN_VECTORS / INTERLEAVE + 2));

    for (ptrdiff_t first = 0; first < models->n_models; first += MODELS_PER_SWEEP) {
        const ptrdiff_t n_models = MIN(MODELS_PER_SWEEP, models->n_models - first);
        memset(sums, 0, most_sums * sizeof(dd));
        for (ptrdiff_t start = 0; start < table->n_rows; start += COLUMN_ROWS) {
            prefetcher ahead = prefetch_after(plan, start, table->n_rows);
            double weights[COLUMN_ROWS];
            load_chunk(table, start, models->shift, columns, weights, &ahead);
            for (ptrdiff_t m = 0; m < n_models; m++)
                add_chunk(columns, weights, d, models->target[first + m],
                          models->coef + (first + m) * (d + 1) * 2, sums + m * (d + 2), &ahead);
        }
        for (ptrdiff_t i = 0; i < n_models * (d + 2); i++)
            store_total(models->sums + (first * (d + 2) + i) * 2, &sums[i]);
    }
    free(allocation);
    return 0;
}

/* Here the lanes of a vector are models. Shifting would fill in the zeros, so the shift goes into
 * the offset before the sweep, and comes out of the sums after it. */
static int sparse_residuals(const flr_csr *rows, const flr_models *models) {
    const ptrdiff_t d = models->n_features, p = rows->n_columns;
    void *allocation;
    dd *factors = allocate_lines(2 * p * sizeof(dd), &allocation);
    if (!factors) return -1;
    dd *sums = factors + p;

    for (ptrdiff_t first = 0; first < models->n_models; first += LANES) {
        const int n_models = (int)MIN(LANES, models->n_models - first);
        dd constant = dd_splat(0, 0), total = dd_splat(0, 0), squares = dd_splat(0, 0);
        memset(factors, 0, 2 * p * sizeof(dd));
        for (int m = 0; m < n_models; m++) {
            const double *coef = models->coef + (first + m) * (d + 1) * 2;
            for (ptrdiff_t j = 0; j <= d; j++) {
                dd *factor = j < d ? &factors[j] : &constant;
                ((double *)&factor->high)[m] = -coef[2 * j];
                ((double *)&factor->low)[m] = -coef[2 * j + 1];
            }
            ((double *)&factors[models->target[first + m]].high)[m] = 1;
        }
        for (ptrdiff_t j = 0; j < p; j++)
            constant = dd_normalise(dd_add(constant, dd_multiply(factors[j], dd_splat(-models->shift[j], 0))));

        for (ptrdiff_t i = 0; i < rows->n_rows; i++) {
            const double weight = rows->weight ? rows->weight[i] : 1;
            const ptrdiff_t begin = rows->row_starts[i], end = rows->row_starts[i + 1];
            if (weight == 0) continue;
            dd r = constant;
            for (ptrdiff_t at = begin; at < end; at++)
                r = dd_add(r, dd_multiply(factors[rows->indices[at]], dd_splat(rows->values[at], 0)));
            r = dd_normalise(r);
            const dd weighted = dd_multiply(r, dd_splat(weight, 0));
            for (ptrdiff_t at = begin; at < end; at++) {
                dd *sum = &sums[rows->indices[at]];
                *sum = dd_normalise(dd_add(*sum, dd_multiply(weighted, dd_splat(rows->values[at], 0))));
            }
            total = dd_normalise(dd_add(total, weighted));
            squares = dd_add(squares, (dd){weighted.high * r.high, splat(0)});
        }

        for (ptrdiff_t j = 0; j < d + 2; j++) {
            const dd sum = dd_normalise(j == d ? total
                                        : j > d ? squares
                                                : dd_add(sums[j], dd_multiply(total, dd_splat(-models->shift[j], 0))));
            for (int m = 0; m < n_models; m++) dd_store_lane(models->sums + ((first + m) * (d + 2) + j) * 2, &sum, m);
        }
    }
    free(allocation);
    return 0;
}

#endif
