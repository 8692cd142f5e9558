"""Means and centred sums of products: of one table, and of two such results together.

A mean is a double-double, shift + remainder. Rounded to one double, a mean near 1.7e9 would be off
by 1e-7, and the difference of two such means is all that a merge works from.
"""

cimport numpy as cnp
from libc.math cimport sqrt
from libc.string cimport memset

from .simd cimport FLR_MAX_LANES, FLR_PACK_ROWS
from .support cimport (
    FE_UNDERFLOW, accumulate, doubles, feclearexcept, fetestexcept, indices, line_start, row_length, zeros,
)
from .table cimport DenseTable, Table

cnp.import_array()

# Columns and weights of this size, or its inverse, leave room for every later square and product.
SAFE_EXPONENT = 100
cdef double LARGE = 2.0 ** SAFE_EXPONENT
# A sweep is repeated about a better shift when centring would cancel more than this fraction of a sum.
cdef double MAX_CANCELLATION = 7.0 / 8
cdef enum:
    MAX_SWEEPS = 5  # each gains 15 digits or so on the mean, and the second nearly always has it exactly
    MIRROR_TILE = 16


cdef cnp.ndarray leading(cnp.ndarray work, cnp.npy_intp n_rows, cnp.npy_intp n_columns):
    """A view of the first values as a matrix, in a fraction of the time that slicing and reshaping take."""
    cdef cnp.npy_intp[2] shape = [n_rows, n_columns]
    cdef cnp.ndarray view = cnp.PyArray_SimpleNewFromData(2, shape, cnp.NPY_DOUBLE, doubles(work))
    cnp.set_array_base(view, work)
    return view


def lower_about(Table table, shift):
    """The sums of products about `shift`, in the lower triangle of a matrix that may be larger than p x p."""
    cdef Py_ssize_t ld = row_length(table.n_columns)
    cdef cnp.ndarray work = zeros((ld + 1) * ld)
    cdef double *raw = line_start(doubles(work))
    cdef const double *by = doubles(shift)
    cdef int status
    with nogil:
        status = table.gram(by, raw, ld)
    if status:
        raise MemoryError
    return work[raw - doubles(work):][:ld * ld].reshape(ld, ld)


def about(Table table, shift):
    """The same sums as a whole p x p matrix."""
    return mirrored(lower_about(table, shift), table.n_columns)


def mirrored(lower, Py_ssize_t p):
    """The p x p symmetric matrix with that lower triangle."""
    cdef cnp.ndarray products = lower[:p, :p].copy()
    mirror(doubles(products), p)
    return products


def products(DenseTable x, DenseTable y):
    """y'x, in the corner of a larger matrix, and y's sums of squares."""
    cdef Py_ssize_t ld = row_length(x.n_columns), room = y.n_columns + FLR_MAX_LANES
    if x.n_rows != y.n_rows:
        raise ValueError("the tables do not match")
    cdef cnp.ndarray work = zeros((room + 1) * ld), origin = zeros(ld + room), sum_squares = zeros(room)
    cdef double *raw = line_start(doubles(work))
    cdef double *shift = doubles(origin)
    cdef double *squares = doubles(sum_squares)
    cdef int status
    with nogil:
        status = x.cross(shift, &y.view, shift, raw, ld, squares)
    if status:
        raise MemoryError
    return work[raw - doubles(work):][:room * ld].reshape(room, ld), sum_squares[: y.n_columns]


def packed(Table table, shift):
    """The rows sqrt(weight) [table - shift, 1], one to a column."""
    cdef Py_ssize_t p = table.n_columns, n = table.n_rows, start = 0
    cdef Py_ssize_t ld = (n // FLR_PACK_ROWS + 1) * FLR_PACK_ROWS + FLR_MAX_LANES
    cdef cnp.ndarray work = zeros((p + 1) * ld + FLR_MAX_LANES)
    cdef double *out = line_start(doubles(work))
    cdef const double *by = doubles(shift)
    with nogil:
        while start < n:
            table.pack(start, min(<Py_ssize_t> FLR_PACK_ROWS, n - start), by, out + p * ld + start, out + start, ld)
            start += FLR_PACK_ROWS
    return work[out - doubles(work):][:(p + 1) * ld].reshape(p + 1, ld)[:, :n]


def level_sums(Table table, shift, codes, Py_ssize_t n_levels):
    """For each level, the sums of weight [table - shift, 1] over the rows with its code. The codes are trusted."""
    cdef Py_ssize_t p = table.n_columns, ld = FLR_PACK_ROWS + FLR_MAX_LANES, start = 0, n, i, j
    cdef cnp.ndarray work = zeros((p + 2) * ld), sums = zeros(n_levels, p + 1, 2)
    cdef double *rows = line_start(doubles(work))
    cdef double *totals = doubles(sums)
    cdef double *total
    cdef const double *by = doubles(shift)
    cdef const Py_ssize_t *code = indices(codes)
    cdef double sqrt_weight, term, before
    with nogil:
        while start < table.n_rows:
            n = min(<Py_ssize_t> FLR_PACK_ROWS, table.n_rows - start)
            table.pack(start, n, by, rows + p * ld, rows, ld)
            for i in range(n):
                total, sqrt_weight = totals + 2 * (p + 1) * code[start + i], rows[p * ld + i]
                for j in range(p + 1):  # compensated, since a plain sum of equal terms drifts
                    term, before = sqrt_weight * rows[j * ld + i], total[2 * j]
                    total[2 * j] = before + term
                    total[2 * j + 1] += term - (total[2 * j] - before)
            start += n
    return sums[:, :, 0] + sums[:, :, 1]


def summarise(Table table):
    """Return the total weight, the means (p x 2), the centred products (p x p), and whether all is in range.

    It is not if a value is not finite, a weight is negative, or a column is so
    large or small that it needs rescaling.
    """
    cdef Py_ssize_t p = table.n_columns
    cdef Py_ssize_t ld = row_length(p)
    cdef cnp.ndarray work = zeros((ld + 2) * ld), means = zeros(p, 2)
    cdef double *centred = doubles(work)  # it overwrites `raw` from behind: new pages would take longer than centring
    cdef double *raw = line_start(centred)
    cdef double *shift = raw + ld * ld
    cdef double *mean = doubles(means)
    cdef double weight
    cdef int sweep, status
    cdef bint is_in_range

    with nogil:
        table.guess_centre(shift)
        feclearexcept(FE_UNDERFLOW)
        for sweep in range(1, MAX_SWEEPS + 1):
            status = table.gram(shift, raw, ld)
            if status or sweep == MAX_SWEEPS or not improve_shift(raw, p, ld, shift):
                break
            memset(raw, 0, ld * ld * sizeof(double))
        is_in_range = in_range(raw, p, ld, shift, fetestexcept(FE_UNDERFLOW))
        weight = raw[p * ld + p]
        if weight > 0:
            centre(raw, p, ld, shift, mean, centred)
    if status:
        raise MemoryError
    return weight, means, leading(work, p, p) if weight > 0 else zeros(p, p), is_in_range


def summarise_targets(Table x, cnp.ndarray x_means, double weight, DenseTable y):
    """Return y's means (k x 2), centred products with x (k x d) and sums of squares, and whether it is in range.

    The weights are those of x, and their total must be positive.
    """
    cdef Py_ssize_t d = x.n_columns, k = y.n_columns, ld = row_length(d), room = k + FLR_MAX_LANES, i, j
    if y.n_rows != x.n_rows or x_means.shape[0] != d:
        raise ValueError("the tables do not match")
    cdef cnp.ndarray work = zeros((room + 1) * ld), shifts = zeros(d + k)
    cdef cnp.ndarray means = zeros(k, 2), sum_squares = zeros(room)
    cdef const double *x_mean = doubles(x_means)
    cdef double *centred = doubles(work)
    cdef double *raw = line_start(centred)
    cdef double *x_shift = doubles(shifts)
    cdef double *shift = x_shift + d
    cdef double *mean = doubles(means)
    cdef double *squares = doubles(sum_squares)
    cdef double total, remainder
    cdef int sweep, status
    cdef bint moved, is_in_range = True
    with nogil:
        x.choose_shift(x_mean, x_shift)
        y.guess_centre(shift)
        feclearexcept(FE_UNDERFLOW)
        for sweep in range(1, MAX_SWEEPS + 1):
            status, moved = x.cross(x_shift, &y.view, shift, raw, ld, squares), False
            for i in range(k if sweep < MAX_SWEEPS else 0):
                moved |= move_shift(shift + i, raw[i * ld + d], squares[i], weight)
            if status or not moved:
                break
            memset(raw, 0, room * ld * sizeof(double))
            memset(squares, 0, room * sizeof(double))
        moved = fetestexcept(FE_UNDERFLOW)
        for i in range(k):
            is_in_range &= column_in_range(shift[i], squares[i] / weight, moved)
            total = raw[i * ld + d]
            remainder, mean[2 * i] = total / weight, shift[i]
            accumulate(mean + 2 * i, remainder, 0)
            squares[i] = max(squares[i] - remainder * total, 0)
            for j in range(d):
                centred[i * d + j] = raw[i * ld + j] - total * ((x_mean[2 * j] - x_shift[j]) + x_mean[2 * j + 1])
    if status:
        raise MemoryError
    return means, leading(work, k, d), sum_squares[:k], is_in_range


cdef inline bint move_shift(double *shift, double total, double square, double weight) noexcept nogil:
    cdef double remainder = total / weight
    if remainder * total > MAX_CANCELLATION * square and shift[0] + remainder != shift[0]:
        shift[0] += remainder
        return True
    return False


cdef inline bint column_in_range(double shift, double mean_square, bint underflow) noexcept nogil:
    cdef double square = shift * shift + mean_square
    # Only the underflow flag tells a column of zeros from one whose squares all vanished.
    return 1 / LARGE / LARGE < square < LARGE * LARGE or (square == 0 and shift == 0 and not underflow)


cdef bint improve_shift(const double *raw, Py_ssize_t p, Py_ssize_t ld, double *shift) noexcept nogil:
    cdef const double *totals = raw + p * ld
    cdef bint moved = False
    cdef Py_ssize_t j
    for j in range(p):
        moved |= move_shift(shift + j, totals[j], raw[j * ld + j], totals[p])
    return moved


cdef bint in_range(const double *raw, Py_ssize_t p, Py_ssize_t ld, const double *shift, bint underflow) noexcept nogil:
    cdef double weight = raw[p * ld + p]
    cdef Py_ssize_t j
    if weight == 0:  # then every square is 0 too, unless a value is not finite
        for j in range(p):
            if raw[j * ld + j] != 0:
                return False
        return True
    if not 1 / LARGE < weight < LARGE:
        return False
    for j in range(p):
        if not column_in_range(shift[j], raw[j * ld + j] / weight, underflow):
            return False
    return True


cdef void centre(
    const double *raw, Py_ssize_t p, Py_ssize_t ld, const double *shift, double *mean, double *centred
) noexcept nogil:
    cdef const double *totals = raw + p * ld
    cdef double remainder
    cdef Py_ssize_t i, j
    for i in range(p):
        remainder = totals[i] / totals[p]
        mean[2 * i] = shift[i]
        accumulate(mean + 2 * i, remainder, 0)
        for j in range(i + 1):
            centred[i * p + j] = raw[i * ld + j] - remainder * totals[j]
        centred[i * p + i] = max(centred[i * p + i], 0)
    mirror(centred, p)


cdef void mirror(double *square, Py_ssize_t p) noexcept nogil:
    """Copy the lower triangle to the upper."""
    cdef Py_ssize_t i, j, band, top
    for band in range(p // MIRROR_TILE + 1):
        top = band * MIRROR_TILE
        for j in range(top + 1, p):
            for i in range(top, min(top + MIRROR_TILE, j)):
                square[i * p + j] = square[j * p + i]


def merge(double weight_a, means_a, cnp.ndarray products_a, double weight_b, means_b, cnp.ndarray products_b):
    """Return the means and centred products of two sets of rows together (Chan, Golub and LeVeque 1979).

    With g the gap between the means, the products are A + B + g g' weight_a weight_b / weight. They may be only
    the first columns of those matrices, and then the last result is what the rest of the diagonal gains.
    """
    if weight_b > weight_a:
        # Stepping from the heavier mean keeps the step, and so its rounding error, small.
        return merge(weight_b, means_b, products_b, weight_a, means_a, products_a)
    cdef Py_ssize_t p = len(means_a), width = products_a.shape[1], i, j
    if products_b.shape[1] != width or not p == products_a.shape[0] == products_b.shape[0] >= width:
        raise ValueError("the products do not match")
    cdef cnp.ndarray means = means_a.copy(), products = cnp.PyArray_EMPTY(2, products_a.shape, cnp.NPY_DOUBLE, 0)
    cdef cnp.ndarray gaps = zeros(p)
    cdef const double *mean_b = doubles(means_b)
    cdef const double *a = doubles(products_a)
    cdef const double *b = doubles(products_b)
    cdef double *mean = doubles(means)
    cdef double *both = doubles(products)
    cdef double *gap = doubles(gaps)
    cdef double fraction = weight_b / (weight_a + weight_b), harmonic = fraction * weight_a
    with nogil:
        for j in range(p):
            gap[j] = (mean_b[2 * j] - mean[2 * j]) + (mean_b[2 * j + 1] - mean[2 * j + 1])
            accumulate(mean + 2 * j, fraction * gap[j], 0)
        for i in range(p):
            for j in range(width):
                both[i * width + j] = (a[i * width + j] + b[i * width + j]) + harmonic * (gap[i] * gap[j])
    return means, products, harmonic * gaps[width:] ** 2 if width < p else None


def column_stats(double weight, cnp.ndarray means, centred_squares, Py_ssize_t d, bint centred, double precision):
    """Return the columns' shift, remainder, sums of squares and norms, centred or not, and d rounding floors.

    A feature's rounding floor is the squared norm of errors of relative size `precision` in its stored
    values, which centring does not shrink.
    """
    cdef Py_ssize_t p = means.shape[0], j
    cdef cnp.ndarray shift = zeros(p), remainder = zeros(p), sum_squares = centred_squares.copy()
    cdef cnp.ndarray norms = zeros(p), rounding_floor = zeros(d)
    cdef const double *mean = doubles(means)
    cdef double *square = doubles(sum_squares)
    cdef double *high = doubles(shift)
    cdef double *low = doubles(remainder)
    cdef double *norm = doubles(norms)
    cdef double *floor = doubles(rounding_floor)
    cdef double raw
    for j in range(p):
        raw = square[j] + weight * mean[2 * j] * mean[2 * j]
        if centred:
            high[j], low[j] = mean[2 * j], mean[2 * j + 1]
        else:
            square[j] = raw
        norm[j] = sqrt(square[j])
        if j < d:
            floor[j] = raw * precision * precision
    return shift, remainder, sum_squares, norms, rounding_floor
