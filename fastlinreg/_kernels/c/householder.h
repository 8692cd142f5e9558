/* Householder QR of a triangle stacked on a chunk of rows that fits in L1. LAPACK's is bound there by
 * its many calls to the BLAS. This is one step of TSQR (Demmel et al. 2012). */
#ifndef FLR_HOUSEHOLDER_H
#define FLR_HOUSEHOLDER_H

#include <math.h>

#include "kernels.h"
#include "vector.h"

#define CHUNK_VECTORS (FLR_PACK_ROWS / LANES)
/* The Gram pass has brought each column's norm above 2^-100, so this much of one is negligible. */
#define NEGLIGIBLE_SQUARE 1e-290

/* The products of x with n columns, a vector of them at a time: one transposition sums all their lanes. */
INLINE void chunk_dots(const vec *x, const double *columns, ptrdiff_t ld, ptrdiff_t n, double *dots) {
    for (ptrdiff_t first = 0; first < n; first += LANES) {
        vec sums[LANES];
        UNROLL for (int k = 0; k < LANES; k++) {
            sums[k] = splat(0);
            if (first + k >= n) continue;
            const vec *column = (const vec *)(columns + (first + k) * ld);
            vec odd = splat(0);
            UNROLL for (int v = 0; v < CHUNK_VECTORS; v += 2) {
                sums[k] = mul_add(x[v], column[v], sums[k]);
                odd = mul_add(x[v + 1], column[v + 1], odd);
            }
            sums[k] += odd;
        }
        transpose(sums);
        UNROLL for (int k = 1; k < LANES; k++) sums[0] += sums[k];
        store(dots + first, sums[0]);
    }
}

/* The reflector along v = (head, x) that zeroes column j's rows x is a -> a + v (v'a) / (diagonal head). */
static void absorb_chunk(double *triangle, ptrdiff_t p, double *rows, ptrdiff_t ld, double *work) {
    for (ptrdiff_t j = 0; j < p; j++) {
        vec x[CHUNK_VECTORS];
        UNROLL_FULLY for (int v = 0; v < CHUNK_VECTORS; v++) x[v] = load(rows + j * ld + v * LANES);
        chunk_dots(x, rows + j * ld, ld, p - j, work + j);
        const double square = work[j], old = triangle[j * p + j];
        if (square < NEGLIGIBLE_SQUARE) continue;
        const double diagonal = -copysign(sqrt(old * old + square), old), head = old - diagonal;
        const double scale = 1 / (diagonal * head);
        triangle[j * p + j] = diagonal;
        for (ptrdiff_t k = j + 1; k < p; k++) {
            const double factor = (head * triangle[k * p + j] + work[k]) * scale;
            vec *column = (vec *)(rows + k * ld);
            triangle[k * p + j] += factor * head;
            UNROLL_FULLY for (int v = 0; v < CHUNK_VECTORS; v++) column[v] = mul_add(splat(factor), x[v], column[v]);
        }
    }
}

#endif
