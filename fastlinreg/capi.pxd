# `fastlinreg.kernels` for Cython, with the same arguments, results and exceptions. The caller need not hold the GIL.
# They take it for a moment to raise, to compile or to solve a hard problem: never hold it while you wait for them.

cdef Py_ssize_t least_squares(const double[:, :] X, const double[:] y, double alpha, double[:] coef) except -1 nogil
cdef int gram_update(const double[:, :] X, const double[:] shift, double[:, :] out) except -1 nogil
cdef int cd_epochs(
    const double[:, :] G, const double[:] c, double[:] w, double l1, double l2, Py_ssize_t n_epochs
) except -1 nogil
cdef int gd_steps(const double[:, :] M, const double[:] b, double[:] w, Py_ssize_t n_steps) except -1 nogil
cdef Py_ssize_t lms_steps(const double[:, :] X, const double[:] y, double[:] w, double step_size) except -1 nogil
cdef int rbf_block(const double[:, :] X, const double[:, :] Y, double gamma, double[:, :] out) except -1 nogil
cdef int rbf_matvec(
    const double[:, :] X, const double[:, :] Y, double gamma, const double[:] v, double[:] out
) except -1 nogil
