/* The Gram matrix of sparse rows, one line of the result at a time (Gustavson 1978).
 * Adding each row's outer product directly would miss the cache at nearly every term.
 * It is scalar code, so one build serves every instruction set. */
#ifndef FLR_SPARSE_GRAM_H
#define FLR_SPARSE_GRAM_H

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"

/* A chunk should fit in L2, but also hold enough to pay for its sweep over the result. */
#define SPARSE_CHUNK_ENTRIES 32768
#define SPARSE_CHUNK_SHARE 16
#define SPARSE_LOOK_AHEAD 8
/* Up to here the whole result stays in the cache, so rows add to it directly. */
#define SPARSE_NARROW 256

/* An entry of Z = sqrt(weight) [rows - shift, 1], and how many precede it in its row. */
typedef struct {
    double value;
    int32_t column, preceding;
} sparse_entry;

/* Append row i of Z, in order of column. `filled` lists the shifted columns and then the ones. */
static sparse_entry *append_row(const flr_csr *rows, ptrdiff_t i, const double *shift, const int32_t *filled,
                                sparse_entry *to) {
    const double sqrt_w = rows->weight ? sqrt(rows->weight[i]) : 1;
    const ptrdiff_t end = rows->row_starts[i + 1];
    int32_t n = 0;
    for (ptrdiff_t at = rows->row_starts[i];; filled++) {
        for (; at < end && rows->indices[at] < *filled; at++, n++)
            to[n] = (sparse_entry){rows->values[at] * sqrt_w, rows->indices[at], n};
        if (*filled == rows->n_columns) break;
        const double value = at < end && rows->indices[at] == *filled ? rows->values[at++] : 0;
        to[n] = (sparse_entry){(value - shift[*filled]) * sqrt_w, *filled, n};
        n++;
    }
    to[n] = (sparse_entry){sqrt_w, *filled, n};
    return to + n + 1;
}

/* A plain sum of many equal terms would drift, so each sum is a total and its rounding errors. */
static inline void add_term(double *total, double *errors, double term) {
    const double before = *total, after = before + term;
    *total = after, *errors += term - (after - before);
}

/* The shifted columns and then the ones, in new memory. */
static int32_t *filled_columns(const flr_csr *rows, const double *shift) {
    int32_t *filled = malloc((rows->n_columns + 1) * sizeof *filled);
    for (int32_t j = 0, n = 0; filled && j <= rows->n_columns; j++)
        if (j == rows->n_columns || shift[j] != 0) filled[n++] = j;
    return filled;
}

/* Add to line `column` of the result. `sums` is zero before and after. */
static void add_line(const sparse_entry *entries, const uint32_t *at, const uint32_t *end, ptrdiff_t column,
                     double (*sums)[2], double *line) {
    if (at == end) return;
    for (; at < end; at++) {
#ifdef __GNUC__
        __builtin_prefetch(entries + at[SPARSE_LOOK_AHEAD]);
        __builtin_prefetch(entries + at[SPARSE_LOOK_AHEAD] - 4);
#endif
        const sparse_entry *last = entries + *at;
        const double factor = last->value;
        for (const sparse_entry *entry = last - last->preceding; entry <= last; entry++)
            add_term(sums[entry->column], sums[entry->column] + 1, factor * entry->value);
    }
    for (ptrdiff_t j = 0; j <= column; j++) line[j] += sums[j][0] + sums[j][1];
    memset(sums, 0, (column + 1) * sizeof *sums);
}

static int narrow_sparse_gram(const flr_csr *rows, const double *shift, double *out, ptrdiff_t ld) {
    const ptrdiff_t p = rows->n_columns + 1;
    sparse_entry row[SPARSE_NARROW + 1];
    int32_t *filled = filled_columns(rows, shift);
    double(*sums)[2] = calloc(p * p, sizeof *sums);
    const int allocated = filled && sums;
    for (ptrdiff_t i = 0; allocated && i < rows->n_rows; i++)
        for (const sparse_entry *last = row, *end = append_row(rows, i, shift, filled, row); last < end; last++) {
            double(*line)[2] = sums + last->column * p;
            for (const sparse_entry *entry = row; entry <= last; entry++)
                add_term(line[entry->column], line[entry->column] + 1, last->value * entry->value);
        }
    for (ptrdiff_t i = 0; allocated && i < p; i++)
        for (ptrdiff_t j = 0; j <= i; j++) out[i * ld + j] += sums[i * p + j][0] + sums[i * p + j][1];
    free(filled), free(sums);
    return allocated ? 0 : -1;
}

/* As flr_kernels.gram. */
static int flr_sparse_gram(const flr_csr *rows, const double *shift, double *out, ptrdiff_t ld) {
    if (rows->n_columns <= SPARSE_NARROW) return narrow_sparse_gram(rows, shift, out, ld);
    const ptrdiff_t p = rows->n_columns + 1, limit = SPARSE_CHUNK_ENTRIES + p * p / SPARSE_CHUNK_SHARE;
    sparse_entry *entries = malloc((limit + p) * sizeof *entries);
    uint32_t *by_column = calloc(limit + p + SPARSE_LOOK_AHEAD, sizeof *by_column), *ends = malloc((p + 1) * sizeof *ends);
    int32_t *filled = filled_columns(rows, shift);
    double(*sums)[2] = calloc(p, sizeof *sums);
    const int allocated = entries && by_column && ends && filled && sums;

    for (ptrdiff_t row = 0; allocated && row < rows->n_rows;) {
        sparse_entry *end = entries;
        while (row < rows->n_rows && end - entries < limit) end = append_row(rows, row++, shift, filled, end);

        /* A counting sort: ends[j] moves from the start of column j's list to its end. */
        memset(ends, 0, (p + 1) * sizeof *ends);
        for (const sparse_entry *entry = entries; entry < end; entry++) ends[entry->column + 1]++;
        for (ptrdiff_t j = 0; j < p; j++) ends[j + 1] += ends[j];
        for (uint32_t at = 0; entries + at < end; at++) by_column[ends[entries[at].column]++] = at;

        for (ptrdiff_t j = 0; j < p; j++)
            add_line(entries, by_column + (j ? ends[j - 1] : 0), by_column + ends[j], j, sums, out + j * ld);
    }
    free(entries), free(by_column), free(ends), free(filled), free(sums);
    return allocated ? 0 : -1;
}

/* As flr_kernels.cross, a strip of Y's columns at a time. `loops` packs those. */
static int flr_sparse_cross(const flr_csr *rows, const double *shift, const flr_table *y, const double *y_shift,
                            double *out, ptrdiff_t ld, double *squares, const flr_kernels *loops) {
    enum { TARGETS = 32, STRIDE = FLR_PACK_ROWS + FLR_MAX_LANES };
    const ptrdiff_t p = rows->n_columns + 1;
    const flr_column weight = {(const char *)rows->weight, sizeof(double), FLR_F64};
    double *space = malloc(((TARGETS + 2) * STRIDE + 2 * TARGETS * (p + 1)) * sizeof(double));
    sparse_entry *row = malloc(p * sizeof *row);
    int32_t *filled = filled_columns(rows, shift);
    const int allocated = space && row && filled;
    for (ptrdiff_t first = 0; allocated && first < y->n_columns; first += TARGETS) {
        const ptrdiff_t k = y->n_columns - first < TARGETS ? y->n_columns - first : TARGETS;
        const flr_table strip = {y->columns + first, rows->weight ? &weight : NULL, y->n_rows, k};
        double *packed = space + -(uintptr_t)space % 64 / sizeof(double), *sums = packed + (TARGETS + 1) * STRIDE;
        memset(sums, 0, 2 * k * (p + 1) * sizeof(double));
        for (ptrdiff_t i = 0; i < rows->n_rows; i++) {
            const ptrdiff_t left = rows->n_rows - i;
            double values[TARGETS], *own = sums + 2 * k * p;
            if (i % FLR_PACK_ROWS == 0)
                loops->pack(&strip, i, left < FLR_PACK_ROWS ? left : FLR_PACK_ROWS, y_shift + first, packed + TARGETS * STRIDE,
                            packed, STRIDE);
            for (ptrdiff_t t = 0; t < k; t++) values[t] = packed[t * STRIDE + i % FLR_PACK_ROWS];
            for (ptrdiff_t t = 0; t < k; t++) add_term(own + t, own + k + t, values[t] * values[t]);
            for (const sparse_entry *entry = row, *end = append_row(rows, i, shift, filled, row); entry < end; entry++) {
                double *restrict totals = sums + 2 * k * entry->column, *restrict errors = totals + k;
                const double value = entry->value;
                for (ptrdiff_t t = 0; t < k; t++) add_term(totals + t, errors + t, value * values[t]);
            }
        }
        for (ptrdiff_t t = 0; t < k; t++)
            for (ptrdiff_t j = 0; j <= p; j++)
                *(j < p ? &out[(first + t) * ld + j] : &squares[first + t]) += sums[2 * k * j + t] + sums[2 * k * j + k + t];
    }
    free(space), free(row), free(filled);
    return allocated ? 0 : -1;
}

#endif
