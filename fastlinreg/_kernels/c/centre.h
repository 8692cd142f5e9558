/* Centring a matrix of doubles in place, by the corrected two-pass algorithm (Chan, Golub and LeVeque 1983). */
#ifndef FLR_CENTRE_H
#define FLR_CENTRE_H

#include "kernels.h"
#include "vector.h"

static void centre_by_rows(const flr_centring *c) {
    const ptrdiff_t d = c->n_columns;
    double *restrict shift = c->shift, *restrict totals = c->remainder, *restrict squares = c->squares;
    if (c->origin >= 0) {
        memcpy(shift, c->values + c->origin * c->ld, d * sizeof(double));
        for (ptrdiff_t i = 0; i < c->n_rows; i++) {
            const double *restrict row = c->values + i * c->ld, weight = c->weights[i];
            for (ptrdiff_t j = 0; j < d; j++) totals[j] += weight * (row[j] - shift[j]);
        }
        for (ptrdiff_t j = 0; j < d; j++) shift[j] += totals[j] / c->weight, totals[j] = 0;
    }
    for (ptrdiff_t i = 0; i < c->n_rows; i++) {
        double *restrict row = c->values + i * c->ld;
        const double weight = c->weights[i];
        for (ptrdiff_t j = 0; j < d; j++) {
            const double value = row[j] -= shift[j];
            totals[j] += weight * value, squares[j] += weight * value * value;
        }
    }
    for (ptrdiff_t j = 0; j < d; j++) totals[j] = c->origin >= 0 ? totals[j] / c->weight : 0;
}

static void centre_by_columns(const flr_centring *c) {
    const ptrdiff_t n = c->n_rows, whole = n - n % LANES;
    const vec last_weights = load_doubles(c->weights + whole, (int)(n - whole));
    for (ptrdiff_t j = 0; j < c->n_columns; j++) {
        double *column = c->values + j * c->ld, shift = 0;
        const vec last = load_doubles(column + whole, (int)(n - whole));
        if (c->origin >= 0) {
            shift = column[c->origin];
            vec total = last_weights * (last - shift);
            for (ptrdiff_t i = 0; i < whole; i += LANES) total += load(c->weights + i) * (load(column + i) - shift);
            shift += lane_total(total) / c->weight;
        }
        vec total = last_weights * (last - shift), squares = total * (last - shift);
        for (ptrdiff_t i = 0; i < whole; i += LANES) {
            const vec value = load(column + i) - shift, weighted = load(c->weights + i) * value;
            store(column + i, value);
            total += weighted, squares += weighted * value;
        }
        for (ptrdiff_t i = whole; i < n; i++) column[i] -= shift;
        c->shift[j] = shift, c->squares[j] = lane_total(squares);
        c->remainder[j] = c->origin >= 0 ? lane_total(total) / c->weight : 0;
    }
}

/* Subtract the shift, and multiply each row by its weight. */
static void shift_and_scale(const flr_centring *c) {
    const double *restrict shift = c->shift, *restrict scales = c->weights;
    for (ptrdiff_t i = 0; c->is_by_rows && i < c->n_rows; i++) {
        double *restrict row = c->values + i * c->ld;
        for (ptrdiff_t j = 0; j < c->n_columns; j++) row[j] = (row[j] - shift[j]) * scales[i];
    }
    for (ptrdiff_t j = 0; !c->is_by_rows && j < c->n_columns; j++) {
        double *restrict column = c->values + j * c->ld;
        for (ptrdiff_t i = 0; i < c->n_rows; i++) column[i] = (column[i] - shift[j]) * scales[i];
    }
}

static void centre(const flr_centring *c) { (c->is_by_rows ? centre_by_rows : centre_by_columns)(c); }

#endif
