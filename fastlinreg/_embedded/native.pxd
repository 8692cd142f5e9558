from .._kernels.simd cimport flr_column, flr_table


# An array of float64 in any layout. A vector is one column. Steps are in bytes.
ctypedef struct view:
    char *data
    Py_ssize_t n, m, row_step, column_step

# Every kernel takes its arrays, and up to two numbers and a count. A negative result is -1 less an index of MESSAGES.
ctypedef Py_ssize_t (*routine)(const view *, double, double, Py_ssize_t) noexcept nogil

cdef enum:
    NO_MEMORY = -1
    NOT_FINITE = -2
    DECLINED = -3
    FIT_SHAPES = -4
    FIT_ALPHA = -5
    GRAM_SHAPES = -6
    DESCENT_SHAPES = -7
    DESCENT_NUMBERS = -8
    DESCENT_NOT_FINITE = -9
    NO_MINIMUM = -10

cdef Py_ssize_t least_squares(const view *arrays, double alpha, double, Py_ssize_t) noexcept nogil
cdef Py_ssize_t gram_update(const view *arrays, double, double, Py_ssize_t) noexcept nogil
cdef Py_ssize_t cd_epochs(const view *arrays, double l1, double l2, Py_ssize_t n_epochs) noexcept nogil

cdef int raise_for(Py_ssize_t status) except -1 nogil
cdef object as_array(const view *array)
cdef bint copy_finite(const view *array, double *to, Py_ssize_t row_step, Py_ssize_t column_step) noexcept nogil
cdef void put_columns(const view *array, flr_column *columns) noexcept nogil
cdef Py_ssize_t fit_table(
    const flr_table *table, Py_ssize_t d, double alpha, bint precise, double *coef, double *mse
) noexcept nogil
