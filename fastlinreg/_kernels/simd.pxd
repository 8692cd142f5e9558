cdef extern from "kernels.h" nogil:
    enum:
        FLR_F64, FLR_F32, FLR_I64, FLR_I32, FLR_I16, FLR_I8, FLR_U8, FLR_MAX_LANES, FLR_PACK_ROWS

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
        const Py_ssize_t *indices
        const Py_ssize_t *row_starts
        Py_ssize_t n_rows, n_columns

    ctypedef struct flr_models:
        Py_ssize_t n_models, n_features
        const Py_ssize_t *target
        const double *shift
        const double *coef
        double *sums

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

    const flr_kernels *flr_supported(int i)

cdef const flr_kernels *kernels() noexcept nogil
