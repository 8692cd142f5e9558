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
            to[n] = (sparse_entry){rows->values[at] * sqrt_w, (int32_t)rows->indices[at], n};
        if (*filled == rows->n_columns) break;
        const double value = at < end && rows->indices[at] == *filled ? rows->values[at++] : 0;
        to[n] = (sparse_entry){(value - shift[*filled]) * sqrt_w, *filled, n};
        n++;
    }
    to[n] = (sparse_entry){sqrt_w, *filled, n};
    return to + n + 1;
}

/* Add to line `column` of the result. A plain sum of many equal terms would drift, so `sums`
 * holds each entry's total and its rounding errors. It is zero before and after. */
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
        for (const sparse_entry *entry = last - last->preceding; entry <= last; entry++) {
            double *sum = sums[entry->column];
            const double term = factor * entry->value, before = sum[0], total = before + term;
            sum[0] = total;
            sum[1] += term - (total - before);
        }
    }
    for (ptrdiff_t j = 0; j <= column; j++) line[j] += sums[j][0] + sums[j][1];
    memset(sums, 0, (column + 1) * sizeof *sums);
}

/* As flr_kernels.gram. */
static int flr_sparse_gram(const flr_csr *rows, const double *shift, double *out, ptrdiff_t ld) {
    const ptrdiff_t p = rows->n_columns + 1, limit = SPARSE_CHUNK_ENTRIES + p * p / SPARSE_CHUNK_SHARE;
    sparse_entry *entries = malloc((limit + p) * sizeof *entries);
    uint32_t *by_column = calloc(limit + p + SPARSE_LOOK_AHEAD, sizeof *by_column), *ends = malloc((p + 1) * sizeof *ends);
    int32_t *filled = malloc(p * sizeof *filled);
    double(*sums)[2] = calloc(p, sizeof *sums);
    const int allocated = entries && by_column && ends && filled && sums;

    for (int32_t j = 0, n = 0; allocated && j < p; j++)
        if (j == p - 1 || shift[j] != 0) filled[n++] = j;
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

#endif
