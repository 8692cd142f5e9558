/* What the Cython modules see of the vector loops. */
#ifndef FLR_KERNELS_H
#define FLR_KERNELS_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__) && defined(__x86_64__)
#define FLR_X86 1
#endif

#define FLR_MAX_LANES 8
#define FLR_PADDED(n) (((n) + FLR_MAX_LANES - 1) / FLR_MAX_LANES * FLR_MAX_LANES)
#define FLR_PACK_ROWS 128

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
    const int32_t *indices;
    const ptrdiff_t *row_starts;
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

/* Small problems of one shape, each with d features and k targets in p columns. Arrays have an entry for each problem. */
typedef struct {
    ptrdiff_t n_problems, n_features, n_targets;
    int has_intercept, max_steps;
    double rounding;        /* of the sums and their factorisation, relative to the columns' norms */
    double stored_error;    /* a feature that varies by less, relative to its values, is constant */
    double input_error;     /* features that are dependent but for relative errors of this size are declined, */
    double max_contraction; /* and so are those whose refinement might converge more slowly than this */
    double goal;            /* the relative error to refine to */
    double min_rss_share;   /* of the target's sum of squares. A smaller RSS is measured on the rows */

    const double *weight, *means, *products; /* [p][2] and [p][p], of which the lower triangle is read */
    const double *alpha;                     /* NULL for least squares */
    const flr_table *rows;                   /* NULL rules out refinement */
    const ptrdiff_t *bounds;                 /* [2]: the first of the problem's rows, and their end */

    double *coef;                /* [k][d] */
    double *intercept, *mse, *r2; /* [k] */
    double *error;               /* the worst relative error. It is infinite for a problem that is declined */
    double *rank, *n_steps;      /* the rank counts the features that are not constant */
    double *cond;                /* of X alone, which must then have that rank. It may be NULL, */
    double *factor;              /* and so may this: [d][d], the lower Cholesky factor of X'X + alpha I */
} flr_stack;

/* The sizes of a summary of rows with d features in p columns: see summary.h. */
typedef struct {
    ptrdiff_t d, p, n_products;
    ptrdiff_t n_origin, n_sums, size; /* with padding. It holds the origin, the sums, and their low parts */
} flr_layout;

static inline flr_layout flr_layout_of(ptrdiff_t d, ptrdiff_t k) {
    const ptrdiff_t n_products = (d + 2) * (d + 1 + 2 * k) / 2, n_counts = 3;
    const ptrdiff_t n_origin = FLR_PADDED(d + k), n_sums = FLR_PADDED(n_products + n_counts);
    return (flr_layout){d, d + k, n_products, n_origin, n_sums, n_origin + 2 * n_sums};
}

enum { FLR_MISSING = 1, FLR_INVALID = 2 };        /* flaws: NaN, and infinity or a negative weight */
enum { FLR_DONE, FLR_DECLINED, FLR_INACCURATE }; /* the outcome of one of many fits */

/* A table's rows in some order. */
typedef struct {
    const flr_table *table;
    const ptrdiff_t *order; /* NULL for the table's own */
    int flaws;              /* of those that have been read */
} flr_rows;

/* Ranges of such rows, each with the place of its result. */
typedef struct {
    ptrdiff_t n;
    const ptrdiff_t *starts, *stops, *places;
} flr_ranges;

/* A row's weight halves every so often. Its time is in one of the arrays, or else is its number. */
typedef struct {
    double rate; /* the inverse of that half-life */
    const int64_t *integers;
    const double *reals;
} flr_clock;

/* Many fits. A fit with too few rows, with no weight, or that is declined gets NaN. */
typedef struct {
    flr_layout layout;
    flr_stack solver; /* its tolerances, one alpha for all, and the arrays from `coef` to `r2` */
    int precise;      /* whether to work in double-double */
    double min_rows;
    const double *least_spreads;         /* [p], below which a column makes a fit inaccurate. It may be NULL, */
    double *std_err, *intercept_std_err; /* and so may these */
    ptrdiff_t *n_rows, *rank;
    int (*poll)(void *context, ptrdiff_t n_done); /* long calls make this now and then, and stop unless it gives 0 */
    void *context;
} flr_many;

/* A matrix to centre in place. Its rows or its columns are contiguous, and `ld` apart. */
typedef struct {
    double *values;
    ptrdiff_t n_rows, n_columns, ld;
    int is_by_rows;
    const double *weights;
    double weight;    /* their sum */
    ptrdiff_t origin; /* a row of positive weight, by which a constant shifts to exactly 0. If negative, none is shifted */
    double *shift, *remainder, *squares; /* [n_columns], all zeros at first. The last two are about the shift */
} flr_centring;

/* An entry of a sparse line. Sweeps wait on memory, so it has no padding. */
#pragma pack(push, 4)
typedef struct {
    double value;
    uint32_t twice_index; /* which spares a pair of lanes a shift */
} flr_entry;
#pragma pack(pop)

/* Systems of size m, one to a lane, with the matrix M'M + diag(lone_squares) - downdate downdate' + alpha I.
 * Their solutions are kept orthogonal to `normal`. That and `downdate` may be NULL. */
typedef struct {
    ptrdiff_t m, n_parts;
    const double *lone_squares, *downdate, *normal; /* [m] */
    const double *alpha;                            /* [lanes] */
    const double *inverse_diagonal;                 /* [m][lanes], aligned, as are the next four */
    double *solution, *residual, *direction;
    double *products; /* [n_parts] of them, which add up to M'M direction */
    double *rho;      /* [lanes]: the residual's squared norm under the preconditioner */
} flr_cg;

/* See conjugate.h. */
typedef struct {
    int lanes;
    void (*sweep)(const flr_entry *, const ptrdiff_t *runs, ptrdiff_t n_runs, const double *v, double *out, ptrdiff_t m);
    void (*start)(const flr_cg *, int has_product);
    int (*step)(const flr_cg *, const double *goals, double *record);
} flr_cg_loops;

extern const flr_cg_loops flr_fused_pairs;

/* A fixed effect: each row's level, and for each level a row of high parts and a row of low parts. */
typedef struct {
    const ptrdiff_t *codes;
    double *table;
} flr_effect;

/* Groups `first` to `last` of a Cells: see cells.pyx. */
typedef struct {
    const ptrdiff_t *bounds;
    const int32_t *places;
    const double *weights;
    ptrdiff_t n_others, first, last;
} flr_cells;

enum { FLR_SCHUR, FLR_SPREAD, FLR_SUBTRACT_MEAN };

/* The loops for one instruction set. Those with a result return -1 when out of memory. */
typedef struct flr_kernels {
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
    /* Add Y'Z to `out`, and Y's sums of squares to `squares`. Z is as for `gram`, from the first table, and Y is the
     * second less its shift, with the first's weights. Both outputs have room for a multiple of FLR_MAX_LANES rows. */
    int (*cross)(const flr_table *, const double *shift, const flr_table *, const double *y_shift, double *out,
                 ptrdiff_t ld, double *squares);
    void (*centre)(const flr_centring *), (*shift_and_scale)(const flr_centring *);
    int (*solve_stack)(const flr_stack *, const struct flr_kernels *);
    /* out = rows dense - offset, where `dense` and `out` have rows of this width. */
    void (*sparse_times)(const flr_csr *, const double *dense, ptrdiff_t width, const double *offset, double *out);
    const flr_cg_loops *cg_few, *cg_many; /* for one or two systems, and for more */
    /* Fit groups of rows, or add them to their summaries, add other summaries to those, and fit these. */
    int (*fit_groups)(const flr_many *, flr_rows *, const flr_ranges *, unsigned char *outcomes);
    int (*sum_groups)(const flr_many *, flr_rows *, const flr_ranges *, double *summaries);
    int (*merge_groups)(const flr_many *, const double *others, ptrdiff_t n, const ptrdiff_t *places, double *summaries);
    int (*fit_summed)(const flr_many *, const double *summaries, ptrdiff_t n, const ptrdiff_t *places,
                      unsigned char *outcomes);
    /* The windows are not empty, and their starts and stops never go back. The clock may be NULL. */
    int (*fit_windows)(const flr_many *, flr_rows *, const flr_ranges *, const flr_clock *, unsigned char *outcomes);
    /* For n rows of an even width: see effects.pyx. */
    void (*subtract_effects)(double *rows, double *remainders, ptrdiff_t n, ptrdiff_t width, const flr_effect *, ptrdiff_t m);
    void (*add_by_level)(const double *rows, const double *weights, ptrdiff_t n, ptrdiff_t width, const flr_effect *);
    /* With G the groups' dummies, D those of the other levels, and an even width of at most 8:
     * FLR_SPREAD adds D'WGv to `out`, FLR_SUBTRACT_MEAN subtracts m = (G'WG)^-1 G'WDv,
     * and FLR_SCHUR adds D'W(Dv - Gm). */
    void (*sweep_cells)(const flr_cells *, int task, const double *v, double *out, ptrdiff_t width);
} flr_kernels;

/* The i-th best instruction set that this CPU runs, or NULL after the last. */
const flr_kernels *flr_supported(int i);

/* The small solver. */
int flr_solve_stack(const flr_stack *, const flr_kernels *);

#endif
