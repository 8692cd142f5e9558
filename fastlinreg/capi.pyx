# cython: boundscheck=False, wraparound=False
"""`fastlinreg.kernels` for Cython: `from fastlinreg.capi cimport least_squares`. capi.pxd has the signatures."""

from ._embedded cimport native
from ._embedded.native cimport as_array, raise_for, routine, view

cdef enum:
    GD_STEPS, LMS_STEPS, RBF_BLOCK, RBF_MATVEC

cdef routine[4] compiled  # by Numba, on first use


cdef Py_ssize_t least_squares(const double[:, :] X, const double[:] y, double alpha, double[:] coef) except -1 nogil:
    cdef view[3] arrays = [matrix(X), vector(y), vector(coef)]
    return checked(native.least_squares(arrays, alpha, 0, 0))


cdef int gram_update(const double[:, :] X, const double[:] shift, double[:, :] out) except -1 nogil:
    cdef view[3] arrays = [matrix(X), vector(shift), matrix(out)]
    return checked(native.gram_update(arrays, 0, 0, 0))


cdef int cd_epochs(
    const double[:, :] G, const double[:] c, double[:] w, double l1, double l2, Py_ssize_t n_epochs
) except -1 nogil:
    cdef view[3] arrays = [matrix(G), vector(c), vector(w)]
    return checked(native.cd_epochs(arrays, l1, l2, n_epochs))


cdef int gd_steps(const double[:, :] M, const double[:] b, double[:] w, Py_ssize_t n_steps) except -1 nogil:
    cdef view[3] arrays = [matrix(M), vector(b), vector(w)]
    return by_numba(GD_STEPS, arrays, 0, n_steps)


cdef Py_ssize_t lms_steps(const double[:, :] X, const double[:] y, double[:] w, double step_size) except -1 nogil:
    cdef view[3] arrays = [matrix(X), vector(y), vector(w)]
    return by_numba(LMS_STEPS, arrays, step_size, 0)


cdef int rbf_block(const double[:, :] X, const double[:, :] Y, double gamma, double[:, :] out) except -1 nogil:
    cdef view[3] arrays = [matrix(X), matrix(Y), matrix(out)]
    return by_numba(RBF_BLOCK, arrays, gamma, 0)


cdef int rbf_matvec(
    const double[:, :] X, const double[:, :] Y, double gamma, const double[:] v, double[:] out
) except -1 nogil:
    cdef view[4] arrays = [matrix(X), matrix(Y), vector(v), vector(out)]
    return by_numba(RBF_MATVEC, arrays, gamma, 0)


cdef inline view matrix(const double[:, :] array) noexcept nogil:
    return view(<char *> &array[0, 0], array.shape[0], array.shape[1], array.strides[0], array.strides[1])


cdef inline view vector(const double[:] array) noexcept nogil:
    return view(<char *> &array[0], array.shape[0], 1, array.strides[0], 0)


cdef inline Py_ssize_t checked(Py_ssize_t result) except -1 nogil:
    return result if result >= 0 else raise_for(result)


cdef Py_ssize_t by_numba(int kernel, const view *arrays, double number, Py_ssize_t count) except -1 nogil:
    if not compiled[kernel]:
        with gil:
            from ._kernels.jit.callbacks import callback

            name = ("gd_steps", "lms_steps", "rbf_block", "rbf_matvec")[kernel]
            compiled[kernel] = <routine> <size_t> callback(name).address
    cdef Py_ssize_t result = compiled[kernel](arrays, number, 0, count)
    return result if result >= 0 else by_python(kernel, arrays, number, count)


cdef Py_ssize_t by_python(int kernel, const view *arrays, double number, Py_ssize_t count) except -1 with gil:
    """A callback cannot pass its exception on. It has written nothing, so the call is repeated for that."""
    from . import kernels

    first, second, third = as_array(arrays), as_array(arrays + 1), as_array(arrays + 2)
    if kernel == LMS_STEPS:
        return kernels.lms_steps(first, second[:, 0], third[:, 0], number)
    if kernel == GD_STEPS:
        kernels.gd_steps(first, second[:, 0], third[:, 0], count)
    elif kernel == RBF_BLOCK:
        kernels.rbf_block(first, second, number, third)
    else:
        kernels.rbf_matvec(first, second, number, third[:, 0], as_array(arrays + 3)[:, 0])
    return 0
