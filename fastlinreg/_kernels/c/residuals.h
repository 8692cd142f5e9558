/* Residuals, and their products with the columns, in double-double (Ogita, Rump and Oishi 2005): see flr_models. */
#ifndef FLR_RESIDUALS_H
#define FLR_RESIDUALS_H

#include "double_double.h"
#include "pack.h"
#include "prefetch.h"

/* Sums that advance together, to hide the latency of each. */
#define TOGETHER 4
/* Models served by one sweep over the rows. It bounds the memory for their sums. */
#define MODELS_PER_SWEEP 16
/* For each column. Packing takes about as long as one model does. */
#define PREFETCHES_IN_PACKING 4

/* A chunk of one column, less its shift. `low` is what that subtraction rounded off: as a rule, nothing. */
typedef struct {
    packed_column high, low;
    vec norm; /* of each lane */
    int is_exact;
} chunk_column;

INLINE vec lane_norms(const vec *values) {
    vec squares[2] = {0};
    UNROLL_FULLY for (int v = 0; v < COLUMN_VECTORS; v++) squares[v % 2] = mul_add(values[v], values[v], squares[v % 2]);
    return square_root(squares[0] + squares[1]);
}

/* Split each weight into scale^2 times a factor in [1, 4). The scale is a power of two, so rows take it exactly,
 * and then a light row's large values cannot swamp the others' digits. Rows past the end get the scale 0. */
INLINE void split_weights(const flr_column *weight, ptrdiff_t start, int n_rows, double *scales, double *factors) {
    for (int i = 0; i < COLUMN_ROWS; i++) scales[i] = factors[i] = i < n_rows;
    if (!weight) return;
    const double *weights = read_column(weight, start, n_rows, factors);
    for (int i = 0; i < n_rows; i++) {
        scales[i] = leading_bit(sqrt(weights[i]));
        factors[i] = weights[i] / (scales[i] * scales[i] + (scales[i] == 0));
    }
}

/* The column of ones comes after the table's. */
INLINE void load_chunk(const flr_table *table, ptrdiff_t start, const double *shift, chunk_column *columns,
                       vec *factors, prefetcher *ahead) {
    const int n_rows = (int)MIN(COLUMN_ROWS, table->n_rows - start), is_scaled = table->weight || n_rows < COLUMN_ROWS;
    chunk_column *ones = &columns[table->n_columns];
    split_weights(table->weight, start, n_rows, (double *)ones->high, (double *)factors);
    ones->norm = lane_norms(ones->high), ones->is_exact = 1;

    for (ptrdiff_t first = 0; first < table->n_columns; first += LANES) {
        static const double no_shift[LANES] = {0};
        const flr_table group = {table->columns + first, NULL, table->n_rows, MIN(LANES, table->n_columns - first)};
        pack_columns(&group, start, n_rows, no_shift, NULL, columns[first].high, sizeof *columns / sizeof(vec), ahead);
        for (ptrdiff_t j = first; j < first + group.n_columns; j++) {
            chunk_column *column = &columns[j];
            column->is_exact = 1;
            UNROLL for (int i = 1; i < PREFETCHES_IN_PACKING; i++) prefetch_some(ahead);
            if (shift[j] != 0) {
                for (int v = 0; v < COLUMN_VECTORS; v++) {
                    const dd shifted = two_sum(column->high[v], splat(-shift[j]));
                    column->high[v] = shifted.high, column->low[v] = shifted.low * ones->high[v];
                }
                column->is_exact = lane_total(lane_norms(column->low)) == 0;
            }
            if (is_scaled)
                for (int v = 0; v < COLUMN_VECTORS; v++) column->high[v] *= ones->high[v];
            column->norm = lane_norms(column->high);
        }
    }
}

/* Add a multiple of a column to the residuals of TOGETHER vectors of rows. */
INLINE void add_multiple(dd *r, const chunk_column *column, int v, dd factor) {
    UNROLL for (int u = 0; u < TOGETHER; u++) r[u] = add_product(r[u], column->high[v + u], factor);
    if (!column->is_exact)
        UNROLL for (int u = 0; u < TOGETHER; u++) r[u].low = mul_add(column->low[v + u], factor.high, r[u].low);
}

/* Add the products of n columns with the weighted residuals, which have the given norm. */
INLINE void add_products(dd *sums, const chunk_column *columns, const int n, const dd *weighted, vec norm) {
    dd sum[TOGETHER];
    UNROLL for (int k = 0; k < n; k++) sum[k] = raised(columns[k].norm * norm);
    NO_UNROLL for (int v = 0; v < COLUMN_VECTORS; v++)
        UNROLL for (int k = 0; k < n; k++) sum[k] = add_product(sum[k], in_register(columns[k].high[v]), weighted[v]);
    UNROLL for (int k = 0; k < n; k++) {
        if (!columns[k].is_exact)
            for (int v = 0; v < COLUMN_VECTORS; v++) sum[k].low = mul_add(columns[k].low[v], weighted[v].high, sum[k].low);
        sums[k] = dd_normalise(dd_add(sums[k], lowered(sum[k], columns[k].norm * norm)));
    }
}

INLINE void add_chunk(const chunk_column *columns, const chunk_column *ones, const vec *factors, ptrdiff_t d,
                      ptrdiff_t target, const double *coef, dd *sums, prefetcher *ahead) {
    vec bound = mul_add(ones->norm, splat(fabs(coef[2 * d])), columns[target].norm);
    for (ptrdiff_t j = 0; j < d; j++) bound = mul_add(columns[j].norm, splat(fabs(coef[2 * j])), bound);

    dd weighted[COLUMN_VECTORS];
    vec squares = splat(0);
    for (int v = 0; v < COLUMN_VECTORS; v += TOGETHER) {
        dd r[TOGETHER];
        UNROLL for (int u = 0; u < TOGETHER; u++) r[u] = raised(bound);
        add_multiple(r, &columns[target], v, dd_splat(1, 0));
        add_multiple(r, ones, v, dd_splat(-coef[2 * d], -coef[2 * d + 1]));
        for (ptrdiff_t j = 0; j < d; j++) {
            prefetch_some(ahead);
            if (coef[2 * j] != 0) add_multiple(r, &columns[j], v, dd_splat(-coef[2 * j], -coef[2 * j + 1]));
        }
        UNROLL for (int u = 0; u < TOGETHER; u++) {
            r[u] = dd_normalise(lowered(r[u], bound));
            weighted[v + u] = dd_multiply(r[u], (dd){factors[v + u], splat(0)});
            squares = mul_add(weighted[v + u].high, r[u].high, squares);
        }
    }
    if (lane_total(squares) == 0) return; /* as for a column that depends on others exactly */

    const vec norm = 2 * square_root(squares); /* the factors are below 4 */
    ptrdiff_t j = 0;
    for (; j + TOGETHER <= d; j += TOGETHER) {
        UNROLL for (int k = 0; k < TOGETHER; k++) prefetch_some(ahead);
        add_products(sums + j, columns + j, TOGETHER, weighted, norm);
    }
    for (; j <= d; j++) add_products(sums + j, j < d ? columns + j : ones, 1, weighted, norm);
    sums[d + 1] = dd_add(sums[d + 1], (dd){squares, splat(0)});
}

INLINE void store_total(double *to, const dd *lanes) {
    dd total = *lanes;
    UNROLL for (int half = LANES / 2; half; half /= 2) {
        dd other = total;
        UNROLL for (int lane = 0; lane < half; lane++)
            LANE(other.high, lane) = LANE(total.high, lane + half), LANE(other.low, lane) = LANE(total.low, lane + half);
        total = dd_add(total, other);
    }
    total = dd_normalise(total);
    dd_store_lane(to, &total, 0);
}

/* Here the lanes of a vector are rows. Each sweep reads the features, and only its own models' targets. */
static int dense_residuals(const flr_table *table, const flr_models *models) {
    const ptrdiff_t d = models->n_features, most_models = MIN(models->n_models, MODELS_PER_SWEEP), most = d + most_models;
    const size_t per_column = sizeof(chunk_column) + sizeof(stream) + sizeof(flr_column) + sizeof(double);
    void *allocation;
    dd *sums = allocate_lines(most_models * (d + 2) * sizeof(dd) + (most + 1) * per_column, &allocation);
    if (!sums) return -1;
    chunk_column *columns = (chunk_column *)(sums + most_models * (d + 2));
    stream *streams = (stream *)(columns + most + 1);
    flr_column *sources = memcpy(streams + most + 1, table->columns, d * sizeof(flr_column));
    double *shift = memcpy(sources + most, models->shift, d * sizeof(double));

    for (ptrdiff_t first = 0; first < models->n_models; first += MODELS_PER_SWEEP) {
        const ptrdiff_t n_models = MIN(MODELS_PER_SWEEP, models->n_models - first), *targets = models->target + first;
        flr_table read = {sources, table->weight, table->n_rows, d};
        ptrdiff_t place[MODELS_PER_SWEEP];
        for (ptrdiff_t m = 0; m < n_models; m++) {
            place[m] = targets[m] < d ? targets[m] : m && targets[m] == targets[m - 1] ? place[m - 1] : read.n_columns++;
            sources[place[m]] = table->columns[targets[m]], shift[place[m]] = models->shift[targets[m]];
        }
        const ptrdiff_t n_calls = read.n_columns * PREFETCHES_IN_PACKING + d * (COLUMN_VECTORS / TOGETHER);
        const prefetcher plan = plan_prefetch(&read, streams, COLUMN_ROWS, n_calls);
        memset(sums, 0, n_models * (d + 2) * sizeof(dd));
        for (ptrdiff_t start = 0; start < table->n_rows; start += COLUMN_ROWS) {
            prefetcher ahead = prefetch_after(plan, start, table->n_rows);
            vec factors[COLUMN_VECTORS];
            load_chunk(&read, start, shift, columns, factors, &ahead);
            for (ptrdiff_t m = 0; m < n_models; m++)
                add_chunk(columns, columns + read.n_columns, factors, d, place[m],
                          models->coef + (first + m) * (d + 1) * 2, sums + m * (d + 2), &ahead);
        }
        for (ptrdiff_t i = 0; i < n_models * (d + 2); i++)
            store_total(models->sums + (first * (d + 2) + i) * 2, &sums[i]);
    }
    free(allocation);
    return 0;
}

/* Here the lanes of a vector are models. Shifting would fill in the zeros, so the shift must be 0. */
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
            const dd sum = dd_normalise(j < d ? sums[j] : j == d ? total : squares);
            for (int m = 0; m < n_models; m++) dd_store_lane(models->sums + ((first + m) * (d + 2) + j) * 2, &sum, m);
        }
    }
    free(allocation);
    return 0;
}

#endif
