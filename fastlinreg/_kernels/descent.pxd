from libc.math cimport fabs


cdef inline double violation(double gradient, double w, double l1, double l2, bint positive) noexcept nogil:
    """How far one coordinate is from optimal. `gradient` is x'r, which points downhill."""
    if w == 0:
        return (gradient if positive else fabs(gradient)) - l1
    return fabs(gradient - l2 * w - (l1 if w > 0 else -l1))


cdef inline double minimiser(double pull, double curvature, double l1, bint positive) noexcept nogil:
    """The w that minimises curvature w^2 / 2 - pull w + l1 |w|."""
    if pull > l1:
        return (pull - l1) / curvature
    return (pull + l1) / curvature if pull < -l1 and not positive else 0
