/* What the Cython modules see of the vector loops. */
#ifndef FLR_KERNELS_H
#define FLR_KERNELS_H

#include <stddef.h>

#if defined(__GNUC__) && defined(__x86_64__)
#define FLR_X86 1
#endif

enum { FLR_F64, FLR_F32, FLR_I64, FLR_I32, FLR_I16, FLR_I8, FLR_U8 };

/* One column of any array: this is how every layout looks to the packer. */
typedef struct {
    const char *data; /* need not be aligned */
    ptrdiff_t stride; /* bytes from one row to the next */
    int type;
} flr_column;

typedef struct {
    const flr_column *columns;
    const flr_column *weight; /* NULL: every row weighs 1 */
    ptrdiff_t n_rows, n_columns;
} flr_table;

/* Compressed sparse rows, each sorted by column and without duplicates. */
typedef struct {
    const double *values, *weight; /* weight may be NULL */
    const ptrdiff_t *indices, *row_starts;
    ptrdiff_t n_rows, n_columns;
} flr_csr;

/* Models of one column of a table in terms of its first n_features columns:
 *     r = (column[target] - shift[target]) - offset - sum_j coef[j] (column[j] - shift[j]).
 * Numbers are double-double: the last axis of each array is (high, low). */
typedef struct {
    ptrdiff_t n_models, n_features;
    const ptrdiff_t *target; /* [n_models] */
    const double *shift;     /* [n_columns] */
    const double *coef;      /* [n_models][n_features + 1][2]: coefficients, then the offset */
    double *sums;            /* [n_models][n_features + 2][2]: sum s r (x_j - shift_j), s r, s r^2 */
} flr_models;

/* The loops for one instruction set. Those with a result return -1 when out of memory. */
typedef struct {
    const char *name;
    ptrdiff_t blas_columns; /* from this width, the BLAS's syrk is faster than `gram` */
    /* Add Z'Z to the lower triangle of `out`, where Z = sqrt(weight) [table - shift, 1].
     * `out` is ld x ld, and the rest of it is scratch. `ld` is a multiple of FLR_MAX_LANES above n_columns. */
    int (*gram)(const flr_table *, const double *shift, double *out, ptrdiff_t ld);
    int (*dense_residuals)(const flr_table *, const flr_models *);
    int (*sparse_residuals)(const flr_csr *, const flr_models *);
    /* Write rows [start, start + n) of that Z column by column: its last to `sqrt_w`, the others to
     * `out`, `ld` apart. Each column starts on a cache line, with room for a multiple of FLR_PACK_ROWS. */
    void (*pack)(const flr_table *, ptrdiff_t start, ptrdiff_t n, const double *shift, double *sqrt_w, double *out,
                 ptrdiff_t ld);
    /* Rows [start, start + n) of a column as contiguous doubles: in place, or else in `scratch`. */
    const double *(*read)(const flr_column *, ptrdiff_t start, ptrdiff_t n, double *scratch);
    /* Replace a p x p triangle, stored transposed, by that of itself stacked on FLR_PACK_ROWS packed rows,
     * which are destroyed. `work` holds p + FLR_MAX_LANES numbers. */
    void (*absorb)(double *triangle, ptrdiff_t p, double *rows, ptrdiff_t ld, double *work);
} flr_kernels;

#define FLR_MAX_LANES 8
#define FLR_PACK_ROWS 128

/* The i-th best instruction set that this CPU runs, or NULL after the last. */
const flr_kernels *flr_supported(int i);

#endif
