"""Every kernel, called from Cython with no GIL. Build it in place with `cythonize -i regressions.pyx`."""

from fastlinreg.capi cimport cd_epochs, gd_steps, gram_update, least_squares, lms_steps, rbf_block, rbf_matvec


def fit_each(const double[:, :, :] X, const double[:, :] y, double[:, :] coefs):
    """Least squares for each problem of a stack. Return the least rank."""
    cdef Py_ssize_t i, rank = X.shape[2]
    with nogil:
        for i in range(X.shape[0]):
            rank = min(rank, least_squares(X[i], y[i], 0, coefs[i]))
    return rank


def lasso(const double[:, :] X, const double[:] shift, double[:, :] G, const double[:] c, double[:] w, double l1):
    with nogil:
        gram_update(X, shift, G)
        cd_epochs(G, c, w, l1, 0, 100)


def descend(const double[:, :] M, const double[:] b, double[:] w, Py_ssize_t n_steps):
    with nogil:
        gd_steps(M, b, w, n_steps)


def learn(const double[:, :] X, const double[:] y, double[:] w, double step_size):
    cdef Py_ssize_t done
    with nogil:
        done = lms_steps(X, y, w, step_size)
    return done


def smooth(const double[:, :] X, const double[:, :] Y, const double[:] v, double[:, :] K, double[:] out):
    with nogil:
        rbf_block(X, Y, 0.5, K)
        rbf_matvec(X, Y, 0.5, v, out)
