# Inline helpers for all kernels. Arrays go through NumPy's C API rather than typed memoryviews,
# whose set-up would cost a small fit more than its arithmetic does.

cimport numpy as cnp
from libc.math cimport fma


cdef extern from "<fenv.h>" nogil:
    int FE_UNDERFLOW
    int feclearexcept(int)
    int feraiseexcept(int)
    int fetestexcept(int)


cdef extern from * nogil:
    """
    #ifdef __GNUC__
    #define prefetch(address) __builtin_prefetch(address)
    #else
    #define prefetch(address) (void)(address)
    #endif
    """
    void prefetch(const void *address)


cdef inline void *contents(cnp.ndarray array, int kind) except NULL:
    if cnp.PyArray_TYPE(array) != kind or not cnp.PyArray_ISCARRAY_RO(array):
        raise TypeError(f"a kernel was given a strided, misaligned or {array.dtype} array")
    return cnp.PyArray_DATA(array)


cdef inline double *doubles(cnp.ndarray array) except? NULL:
    return NULL if array is None else <double *> contents(array, cnp.NPY_DOUBLE)


cdef inline Py_ssize_t *indices(cnp.ndarray array) except NULL:
    return <Py_ssize_t *> contents(array, cnp.NPY_INTP)


cdef inline cnp.ndarray zeros(cnp.npy_intp a, cnp.npy_intp b=-1, cnp.npy_intp c=-1):
    cdef cnp.npy_intp[3] shape = [a, b, c]
    return cnp.PyArray_ZEROS(1 + (b >= 0) + (c >= 0), shape, cnp.NPY_DOUBLE, 0)


cdef inline double *line_start(double *address) noexcept nogil:
    """The next start of a cache line: up to 7 doubles on."""
    return address + (-<size_t> address % 64) // sizeof(double)


cdef inline Py_ssize_t row_length(Py_ssize_t p) noexcept nogil:
    """Of the Gram matrix of p columns. An odd number of cache lines keeps a tile's rows in different cache sets."""
    return ((p // 8 + 1) | 1) * 8


cdef inline void accumulate(double *total, double high, double low) noexcept nogil:
    """total += high + low, where total is a double-double: total[0] + total[1] (Dekker 1971)."""
    cdef double rough = total[0] + high
    cdef double part = rough - total[0]
    low += total[1] + ((total[0] - (rough - part)) + (high - part))
    total[0] = rough + low
    part = total[0] - rough
    total[1] = (rough - (total[0] - part)) + (low - part)


cdef inline void subtract_product(double *total, const double *a, double b) noexcept nogil:
    """total -= a * b, where total and a are double-doubles."""
    cdef double product = a[0] * b
    accumulate(total, -product, -fma(a[0], b, -product) - a[1] * b)
