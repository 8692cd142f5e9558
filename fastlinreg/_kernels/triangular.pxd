cdef void substitute(bint forward, double *lower, int rank, int ld_lower, double *rows, int m, int ld) noexcept nogil
