from libc.stdint cimport int32_t, int64_t, uint32_t


cdef extern from "kernels.h" nogil:
    enum:
        FLR_F64, FLR_F32, FLR_I64, FLR_I32, FLR_I16, FLR_I8, FLR_U8, FLR_MAX_LANES, FLR_PACK_ROWS
        FLR_MISSING, FLR_INVALID, FLR_DONE, FLR_DECLINED, FLR_INACCURATE

    ctypedef struct flr_column:
        const char *data
        Py_ssize_t stride
        int type

    ctypedef struct flr_table:
        const flr_column *columns
        const flr_column *weight
        Py_ssize_t n_rows, n_columns

    ctypedef struct flr_csr:
        const double *values
        const double *weight
        const int32_t *indices
        const Py_ssize_t *row_starts
        Py_ssize_t n_rows, n_columns

    ctypedef struct flr_models:
        Py_ssize_t n_models, n_features
        const Py_ssize_t *target
        const double *shift
        const double *coef
        double *sums

    ctypedef struct flr_stack:
        Py_ssize_t n_problems, n_features, n_targets
        int has_intercept, max_steps
        double rounding, stored_error, input_error, max_contraction, goal, min_rss_share
        const double *weight
        const double *means
        const double *products
        const double *alpha
        const flr_table *rows
        const Py_ssize_t *bounds
        double *coef
        double *intercept
        double *mse
        double *r2
        double *error
        double *rank
        double *n_steps
        double *cond
        double *factor

    ctypedef struct flr_layout:
        Py_ssize_t d, p, n_products, n_origin, n_sums, size

    ctypedef struct flr_rows:
        const flr_table *table
        const Py_ssize_t *order
        int flaws

    ctypedef struct flr_ranges:
        Py_ssize_t n
        const Py_ssize_t *starts
        const Py_ssize_t *stops
        const Py_ssize_t *places

    ctypedef struct flr_clock:
        double rate
        const int64_t *integers
        const double *reals

    ctypedef struct flr_many:
        flr_layout layout
        flr_stack solver
        int precise
        double min_rows
        const double *least_spreads
        double *std_err
        double *intercept_std_err
        Py_ssize_t *n_rows
        Py_ssize_t *rank
        int (*poll)(void *, Py_ssize_t) noexcept nogil
        void *context

    ctypedef struct flr_centring:
        double *values
        Py_ssize_t n_rows, n_columns, ld
        int is_by_rows
        const double *weights
        double weight
        Py_ssize_t origin
        double *shift
        double *remainder
        double *squares

    ctypedef struct flr_entry:
        double value
        uint32_t twice_index

    ctypedef struct flr_cg:
        Py_ssize_t m, n_parts
        const double *lone_squares
        const double *downdate
        const double *normal
        const double *alpha
        const double *inverse_diagonal
        double *solution
        double *residual
        double *direction
        double *products
        double *rho

    ctypedef struct flr_cg_loops:
        int lanes
        void (*sweep)(
            const flr_entry *, const Py_ssize_t *, Py_ssize_t, const double *, double *, Py_ssize_t
        ) noexcept nogil
        void (*start)(const flr_cg *, int) noexcept nogil
        int (*step)(const flr_cg *, const double *, double *) noexcept nogil

    ctypedef struct flr_effect:
        const Py_ssize_t *codes
        double *table

    ctypedef struct flr_cells:
        const Py_ssize_t *bounds
        const int32_t *places
        const double *weights
        Py_ssize_t n_others, first, last

    enum:
        FLR_SCHUR, FLR_SPREAD, FLR_SUBTRACT_MEAN

    ctypedef struct flr_kernels:
        const char *name
        Py_ssize_t blas_columns
        int (*gram)(const flr_table *, const double *, double *, Py_ssize_t) noexcept nogil
        int (*dense_residuals)(const flr_table *, const flr_models *) noexcept nogil
        int (*sparse_residuals)(const flr_csr *, const flr_models *) noexcept nogil
        void (*pack)(
            const flr_table *, Py_ssize_t, Py_ssize_t, const double *, double *, double *, Py_ssize_t
        ) noexcept nogil
        const double *(*read)(const flr_column *, Py_ssize_t, Py_ssize_t, double *) noexcept nogil
        void (*absorb)(double *, Py_ssize_t, double *, Py_ssize_t, double *) noexcept nogil
        int (*cross)(
            const flr_table *, const double *, const flr_table *, const double *, double *, Py_ssize_t, double *
        ) noexcept nogil
        void (*centre)(const flr_centring *) noexcept nogil
        void (*shift_and_scale)(const flr_centring *) noexcept nogil
        void (*sparse_times)(const flr_csr *, const double *, Py_ssize_t, const double *, double *) noexcept nogil
        const flr_cg_loops *cg_few
        const flr_cg_loops *cg_many
        int (*fit_groups)(const flr_many *, flr_rows *, const flr_ranges *, unsigned char *) noexcept nogil
        int (*sum_groups)(const flr_many *, flr_rows *, const flr_ranges *, double *) noexcept nogil
        int (*merge_groups)(const flr_many *, const double *, Py_ssize_t, const Py_ssize_t *, double *) noexcept nogil
        int (*fit_summed)(
            const flr_many *, const double *, Py_ssize_t, const Py_ssize_t *, unsigned char *
        ) noexcept nogil
        int (*fit_windows)(
            const flr_many *, flr_rows *, const flr_ranges *, const flr_clock *, unsigned char *
        ) noexcept nogil
        void (*subtract_effects)(
            double *, double *, Py_ssize_t, Py_ssize_t, const flr_effect *, Py_ssize_t
        ) noexcept nogil
        void (*add_by_level)(const double *, const double *, Py_ssize_t, Py_ssize_t, const flr_effect *) noexcept nogil
        void (*sweep_cells)(const flr_cells *, int, const double *, double *, Py_ssize_t) noexcept nogil

    flr_layout flr_layout_of(Py_ssize_t d, Py_ssize_t k)
    const flr_kernels *flr_supported(int i)
    int flr_solve_stack(const flr_stack *, const flr_kernels *)

cdef const flr_kernels *kernels() noexcept nogil
cdef int solve_stack(const flr_stack *stack) noexcept nogil
