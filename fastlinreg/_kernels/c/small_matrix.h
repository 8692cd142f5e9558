/* Small symmetric matrices, one to a lane. Each is n x n, and is stored whole. */
#ifndef FLR_SMALL_MATRIX_H
#define FLR_SMALL_MATRIX_H

#include "vector.h"

#define MAX_LAGUERRE_STEPS 200 /* four is usual, and a repeated eigenvalue takes a few dozen */
#define LAGUERRE_TOLERANCE 1e-11

INLINE void add_multiple_of(vec *restrict to, vec factor, const vec *restrict from, ptrdiff_t n) {
    for (ptrdiff_t j = 0; j < n; j++) to[j] = mul_add(factor, from[j], to[j]);
}

/* start - a'b, where the entries of each are some way apart. */
INLINE vec less_dot(vec start, const vec *a, ptrdiff_t a_step, const vec *b, ptrdiff_t b_step, ptrdiff_t n) {
    for (ptrdiff_t j = 0; j < n; j++) start = mul_add(-a[j * a_step], b[j * b_step], start);
    return start;
}

/* With one lane, loops that add multiples of rows vectorise. With more, dot products spare the stores. */
#define BY_DOTS (LANES > 1)

/* Replace the upper triangle by R, where R'R is the matrix, with the inverses of R's diagonal.
 * It is NaN unless the matrix is positive definite. */
static void cholesky(vec *a, ptrdiff_t n) {
    for (ptrdiff_t j = 0; j < n; j++) {
        vec *row = a + j * n;
        const ptrdiff_t above = BY_DOTS ? j : 0;
        const vec inverse = row[j] = 1 / square_root(less_dot(row[j], a + j, n, a + j, n, above));
        ptrdiff_t i = j + 1;
        for (; BY_DOTS && i + 4 <= n; i += 4) {
            vec four[4];
            UNROLL for (int c = 0; c < 4; c++) four[c] = row[i + c];
            for (const vec *earlier = a; earlier < row; earlier += n)
                UNROLL for (int c = 0; c < 4; c++) four[c] = mul_add(-earlier[j], earlier[i + c], four[c]);
            UNROLL for (int c = 0; c < 4; c++) row[i + c] = four[c] * inverse;
        }
        for (; i < n; i++) row[i] = less_dot(row[i], a + j, n, a + i, n, above) * inverse;
        if (!BY_DOTS) for (i = j + 1; i < n; i++) add_multiple_of(a + i * n + i, -row[i], row + i, n - i);
    }
}

/* Replace v by the x with R'R x = v, and return |R x|. */
static vec cholesky_solve(const vec *r, ptrdiff_t n, vec *v) {
    vec squares = splat(0);
    for (ptrdiff_t j = 0; j < n; j++) {
        const vec x = v[j] = less_dot(v[j], r + j, n, v, 1, BY_DOTS ? j : 0) * r[j * n + j];
        squares = mul_add(x, x, squares);
        if (!BY_DOTS) add_multiple_of(v + j + 1, -x, r + j * n + j + 1, n - j - 1);
    }
    for (ptrdiff_t j = n - 1; j >= 0; j--) {
        const vec x = v[j] = less_dot(v[j], r + j * n + n - 1, -1, v + n - 1, -1, BY_DOTS ? n - 1 - j : 0) * r[j * n + j];
        if (!BY_DOTS) for (ptrdiff_t i = 0; i < j; i++) v[i] = mul_add(-x, r[i * n + j], v[i]);
    }
    return square_root(squares);
}

/* A lower bound on the eigenvalues of R'R, whose diagonal is 1. By the inequality of the means, the product of all but
 * one is below e. */
INLINE vec determinant_bound(const vec *r, ptrdiff_t n) {
    vec product = splat(1);
    for (ptrdiff_t j = 0; j < n; j++) product *= r[j * n + j];
    return 0.36 / (product * product);
}

/* A bound on the largest eigenvalue (Gershgorin). */
static vec largest_row_sum(const vec *a, ptrdiff_t n) {
    vec largest = splat(0);
    for (ptrdiff_t i = 0; i < n; i++) {
        vec total = splat(0);
        for (ptrdiff_t j = 0; j < n; j++) total += absolute(a[i * n + j]);
        largest = larger(largest, total);
    }
    return largest;
}

/* A lower bound for R'R. With M the inverse of R', the largest eigenvalue of M'M is at most its trace,
 * and at most the largest row sum of |M|'|M|. `work` holds n (n + 1). */
static vec least_eigenvalue_bound(const vec *r, ptrdiff_t n, vec *work) {
    vec *row_sums = work + n * n, trace = splat(0), largest = splat(0);
    for (ptrdiff_t i = 0; i < n; i++) {
        vec *row = work + i * n, total = splat(0);
        row[i] = splat(1), row_sums[i] = splat(0);
        ptrdiff_t done = 0;
        for (; BY_DOTS && done + 4 <= i; done += 4) {
            vec four[4];
            UNROLL for (int c = 0; c < 4; c++)
                four[c] = less_dot(splat(0), r + (done + c) * n + i, n, work + (done + c) * (n + 1), n, 3 - c);
            NO_UNROLL for (ptrdiff_t m = done + 3; m < i; m++)
                UNROLL for (int c = 0; c < 4; c++) four[c] = mul_add(-r[m * n + i], work[m * n + done + c], four[c]);
            UNROLL for (int c = 0; c < 4; c++) row[done + c] = four[c];
        }
        for (ptrdiff_t j = done; j < i; j++)
            row[j] = less_dot(splat(0), r + j * n + i, n, work + j * n + j, n, BY_DOTS ? i - j : 0);
        if (!BY_DOTS) for (ptrdiff_t j = 0; j < i; j++) add_multiple_of(row, -r[j * n + i], work + j * n, j + 1);
        for (ptrdiff_t j = 0; j <= i; j++) {
            row[j] *= r[i * n + i];
            total += absolute(row[j]), trace = mul_add(row[j], row[j], trace);
        }
        for (ptrdiff_t j = 0; j <= i; j++) row_sums[j] = mul_add(total, absolute(row[j]), row_sums[j]);
    }
    for (ptrdiff_t j = 0; j < n; j++) largest = larger(largest, row_sums[j]);
    return 1 / where(largest < trace, largest, trace); /* the trace carries any NaN */
}

/* By Householder reflections, from the last row up. It leaves the diagonal in place, and the squares of the
 * off-diagonal in `squares`, from entry 1. `work` holds n. */
static void tridiagonalise(vec *a, ptrdiff_t n, vec *squares, vec *work) {
    squares[0] = splat(0);
    for (ptrdiff_t m = n - 1; m > 0; m--) {
        vec *v = a + m * n, total = splat(0), along = splat(0);
        for (ptrdiff_t j = 0; j < m; j++) total = mul_add(v[j], v[j], total);
        squares[m] = total;
        if (m == 1) break;
        const vec norm = where(v[m - 1] < 0, -square_root(total), square_root(total));
        const vec tau = where(total > 1e-200, 1 / (total + norm * v[m - 1]), splat(0));
        v[m - 1] += norm;
        for (ptrdiff_t j = 0; j < m; j++) work[j] = splat(0);
        for (ptrdiff_t i = 0; i < m; i++) add_multiple_of(work, tau * v[i], a + i * n, m);
        for (ptrdiff_t j = 0; j < m; j++) along = mul_add(work[j], v[j], along);
        add_multiple_of(work, -0.5 * tau * along, v, m);
        for (ptrdiff_t i = 0; i < m; i++) {
            vec *restrict row = a + i * n;
            const vec of_v = v[i], of_work = work[i];
            for (ptrdiff_t j = 0; j < m; j++) row[j] -= of_v * work[j] + of_work * v[j];
        }
    }
}

/* The extreme eigenvalues of a positive semi-definite matrix with a unit diagonal, which is destroyed.
 *
 * From outside the spectrum, Laguerre's iteration converges monotonically and cubically (Li and Zeng 1994).
 * Seeking both ends in one loop hides the latency of its divisions. `work` holds 2 n. */
static void eigenvalue_range(vec *a, ptrdiff_t n, vec *work, vec *largest, vec *least) {
    vec x[2] = {1.001 * largest_row_sum(a, n), splat(-1e-15)};
    const vec *squares = work;
    tridiagonalise(a, n, work, work + n);
    truth open[2] = {x[0] > 0, x[0] > 0};
    for (int step = 0; step < MAX_LAGUERRE_STEPS && any(open[0] | open[1]); step++) {
        /* Of the last pivot q of the matrix minus x: 1 / q, q' / q and q'' / q. */
        vec inverse[2] = {0}, slope[2] = {0}, curve[2] = {0};
        vec first[2] = {0}, second[2] = {0}; /* the sums of 1 / (x - eigenvalue), and of its square */
        for (ptrdiff_t i = 0; i < n; i++)
            UNROLL for (int end = 0; end < 2; end++) {
                const vec t = squares[i] * inverse[end], pivot = (a[i * n + i] - x[end]) - t;
                open[end] &= end ? pivot > 0 : pivot < 0; /* or x has reached the eigenvalue */
                inverse[end] = 1 / pivot;
                curve[end] = t * (curve[end] - 2 * slope[end] * slope[end]) * inverse[end];
                slope[end] = (t * slope[end] - 1) * inverse[end];
                first[end] += slope[end], second[end] += slope[end] * slope[end] - curve[end];
            }
        UNROLL for (int end = 0; end < 2; end++) {
            const vec spread = (double)(n - 1) * ((double)n * second[end] - first[end] * first[end]);
            const vec move = (double)n / (absolute(first[end]) + square_root(larger(spread, splat(0))));
            x[end] = where(open[end], end ? x[end] + move : x[end] - move, x[end]);
            open[end] &= move > LAGUERRE_TOLERANCE * x[end];
        }
    }
    *largest = x[0], *least = x[1];
}

#endif
