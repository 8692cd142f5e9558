from libc.math cimport fabs


cdef void recompute(double *matrix, Py_ssize_t ld, Py_ssize_t m, const double *w, double *g) noexcept nogil
cdef bint sweep(
    double *matrix, Py_ssize_t ld, Py_ssize_t m, double *w, double *g, const double *l1, const double *l2,
    const double *slack, bint positive,
) noexcept nogil


cdef inline double violation(double gradient, double w, double l1, double l2, bint positive) noexcept nogil:
    """How far one coordinate is from optimal. `gradient` is x'r, the negative gradient of the loss."""
    if w == 0:
        return (gradient if positive else fabs(gradient)) - l1
    return fabs(gradient - l2 * w - (l1 if w > 0 else -l1))


cdef inline double minimiser(double correlation, double curvature, double l1, bint positive) noexcept nogil:
    """Soft thresholding: the w that minimises curvature w^2 / 2 - correlation w + l1 |w|."""
    if correlation > l1:
        return (correlation - l1) / curvature
    return (correlation + l1) / curvature if correlation < -l1 and not positive else 0
