"""Each compiled loop against NumPy or exact arithmetic, on every instruction set."""

import mmap
import sys
from fractions import Fraction

import numpy as np
import pytest
from oracles import exact_moments
from problems import LAYOUTS, gaussian
from scipy.sparse import csc_array, csr_array

from fastlinreg._kernels import csc, csr, gram, qr, residuals
from fastlinreg._kernels.table import DenseTable, SparseTable
from fastlinreg._solvers.linalg.conditioning import singular_range

pytestmark = pytest.mark.usefixtures("instruction_set")


def assert_summarises(table, Z, weights=None):
    weights = np.ones(len(Z)) if weights is None else weights
    means = np.average(Z, axis=0, weights=weights)
    expected = (Z - means).T * weights @ (Z - means)
    weight, found_means, products, trusted = gram.summarise(table)
    assert trusted
    assert weight == pytest.approx(weights.sum(), rel=1e-14)
    np.testing.assert_allclose(found_means[:, 0], means, atol=1e-13 * abs(Z).max())
    np.testing.assert_allclose(products, expected, atol=1e-13 * max(expected.max(), 1), rtol=0)
    np.testing.assert_array_equal(products, products.T)


def thinned(n, d):
    """Sparse columns, an empty row and column, and a full column far from 0."""
    random = np.random.default_rng(0)
    Z = random.standard_normal((n, d)) * (random.random((n, d)) < 0.2)
    Z[3], Z[:, 1] = 0, 0
    Z[4:, 2] += 100
    return Z


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("weighted", [False, True])
def test_gram_at_every_width(order, dtype, weighted):
    for d in [*range(1, 58), 100, 391, 790]:
        X, y = gaussian(301, d, seed=d)
        X = np.asarray(X, dtype, order=order)
        weights = np.random.default_rng(d).exponential(size=301) if weighted else None
        assert_summarises(DenseTable((X, y), weights), np.column_stack([X, y]), weights)


@pytest.mark.parametrize("d", [3, 30, 45])
def test_gram_at_every_length(d):
    for n in [*range(1, 19), 31, 32, 33, 127, 128, 129, 256, 383, 384, 385, 4096, 4097]:
        X, y = gaussian(n, d)
        assert_summarises(DenseTable((X, y), None), np.column_stack([X, y]))


@pytest.mark.parametrize("d", [11, 43])
@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name not in ("big-endian", "long double")])
def test_gram_in_every_layout(layout, d):
    X, y = gaussian(700, d, k=3)
    weights = np.linspace(0, 2, 700)
    X_stored, y_stored, weights_stored = map(LAYOUTS[layout], (X, y, weights))
    assert_summarises(DenseTable((X_stored, y_stored), weights_stored), np.column_stack([X, y]), weights)


@pytest.mark.parametrize("copies", [1, 5])
def test_gram_of_columns_of_mixed_types(copies):
    random = np.random.default_rng(0)
    types = ["f8", "f4", "i8", "i4", "i2", "i1", "u1", "?"] * copies
    columns = tuple(random.integers(0 if kind in "u1?" else -100, 100, 1000).astype(kind)[::2] for kind in types)
    assert_summarises(DenseTable(columns, None), np.column_stack(columns).astype(float))


@pytest.mark.parametrize("weighted", [False, True])
def test_sparse_gram(weighted):
    Z = thinned(9000, 40)
    weights = np.linspace(0, 2, len(Z)) if weighted else None
    assert_summarises(SparseTable(csr_array(Z), weights), Z, weights)


@pytest.mark.parametrize("kind", ["narrow", "wide", "sparse"])
def test_sums_of_equal_terms_do_not_drift(kind):
    pattern = np.array([[0.1, 0.0], [0.7, 0.0], [0.3, 0.0], [1.3, 0.9]])
    Z = np.tile(pattern, (16_384, 14 if kind == "wide" else 1))
    table = SparseTable(csr_array(Z), None) if kind == "sparse" else DenseTable((Z,), None)
    exact = 16_384 * exact_moments(pattern)[2].astype(float)
    np.testing.assert_allclose(gram.summarise(table)[2][:2, :2], exact, rtol=64 * np.finfo(float).eps)


@pytest.mark.parametrize("d", [2, 30, 45])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200, 1e-200])
def test_gram_distrusts_values_that_it_cannot_square(d, value):
    X = np.zeros((1000, d))
    assert gram.summarise(DenseTable((X,), None))[3]
    X[700:702, 1] = value, -value
    assert not gram.summarise(DenseTable((X,), None))[3]


@pytest.mark.parametrize("storage", ["C", "F", "sparse"])
@pytest.mark.parametrize(("n", "d", "m"), [(5, 3, 1), (150, 9, 18)])
def test_residual_sums_are_good_to_thirty_digits(storage, n, d, m):
    random = np.random.default_rng(0)
    Z, weights, shift = thinned(n, d + 2), random.exponential(size=n), random.standard_normal(d + 2)
    coef = random.standard_normal((m, d + 1, 2)) * [1, 1e-17]
    targets = d + np.arange(m) % 2
    table = SparseTable(csr_array(Z), weights) if storage == "sparse" else DenseTable((Z.copy(storage),), weights)
    sums = residuals.measure(table, shift, targets, coef)

    exact = np.vectorize(Fraction, otypes=[object])
    shifted = exact(Z) - exact(shift)
    design = np.column_stack([shifted[:, :d], [1] * n])
    residual = shifted[:, targets] - design @ exact(coef).sum(axis=2).T
    errors = exact(sums[:, :-1]).sum(axis=2) - residual.T * exact(weights) @ design
    assert abs(errors).max() < 1e-30 * n * abs(Z).max() ** 2
    np.testing.assert_allclose(sums[:, -1, 0], (exact(weights) @ residual**2).astype(float), rtol=1e-14)


@pytest.mark.parametrize("offset", [0, 5, 20, 1e9])
def test_a_light_rows_large_values_do_not_blur_the_residual_sums(offset):
    random = np.random.default_rng(0)
    Z, weights = offset + random.standard_normal((300, 4)), random.exponential(size=300)
    Z[::7], weights[::7], Z[3], weights[3] = Z[::7] * 1e12, 1e-26 / (1 + offset**2), 1e300, 0
    shift, coef = np.full(4, offset + 0.1), random.standard_normal((1, 4, 2)) * [1, 1e-17]
    sums = residuals.measure(DenseTable((Z,), weights), shift, np.array([3]), coef, np.ones(4))

    exact = np.vectorize(Fraction, otypes=[object])
    shifted = exact(Z) - exact(shift)
    design = np.column_stack([shifted[:, :3], [1] * 300])
    residual = shifted[:, 3] - design @ exact(coef[0]).sum(axis=1)
    assert abs(exact(sums[0, :-1]).sum(axis=1) - residual * exact(weights) @ design).max() < 300 * 1e-29


@pytest.mark.parametrize("condition", [1, 3, 1e3, 1e9])
@pytest.mark.parametrize(
    ("n", "roughly", "tolerance"),
    [(1, False, 1e-15), (2, False, 1e-6), (90, False, 1e-6), (90, True, 0.1), (300, False, 0.05)],
)
def test_extreme_singular_values(n, roughly, tolerance, condition):
    random = np.random.default_rng(0)
    values, scale = np.geomspace(1, 1 / condition, n), 10 ** random.uniform(-5, 5, n)
    lower = np.linalg.qr(values[:, None] * np.linalg.qr(random.standard_normal((n, n)))[0], mode="r").T
    order = random.permutation(n)
    found = singular_range(np.ascontiguousarray(lower * scale[order, None]), order, scale, roughly=roughly)
    np.testing.assert_allclose(found, values[[0, -1]], rtol=tolerance)


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_loops_over_sparse_rows(index):
    random = np.random.default_rng(0)
    Z = random.standard_normal((50, 9)) * (random.random((50, 9)) < np.linspace(0, 1, 50)[:, None])
    weights, vector, labels = random.exponential(size=50), random.standard_normal(9), random.standard_normal((2, 50)).T
    matrix = csr_array(Z)
    arrays, left = (matrix.data, matrix.indices.astype(index), matrix.indptr.astype(index)), np.full(50, -2.0)
    np.testing.assert_array_equal(csr_array(csr.beside(*arrays, 9, labels)).toarray(), np.hstack([Z, labels]))
    np.testing.assert_allclose(csr.column_sums(*arrays, weights, 9), [weights @ (Z != 0), weights @ Z, weights @ Z**2])
    np.testing.assert_allclose(csr.sweep(*arrays, weights, vector, left), weights * (Z @ vector - 2) @ Z)
    np.testing.assert_allclose(left, Z @ vector - 2)


@pytest.mark.parametrize(
    ("columns", "starts", "found"),
    [
        ([0, 2, 1, 2], [0, 2, 2, 4], (True, True)),
        ([2, 0, 1, 2], [0, 2, 2, 4], (True, False)),
        ([0, 2, 2, 2], [0, 2, 2, 4], (True, False)),
        ([9], [0, 0, 0], (True, True)),
        ([0, 3], [0, 1, 2], (False, True)),
        ([-1, 0], [0, 1, 2], (False, True)),
        ([0, 1], [0, 2, 1], (False, True)),
        ([0, 1], [0, 1, 3], (False, True)),
    ],
)
def test_the_survey_of_sparse_indices(columns, starts, found):
    assert csr.survey(np.array(columns), np.array(starts), 3) == found


@pytest.mark.parametrize("width", [1, 7, 64, 150])
def test_sparse_rows_times_a_matrix(width):
    Z, dense = thinned(40, 11), np.random.default_rng(0).standard_normal((12, width))
    np.testing.assert_allclose(SparseTable(csr_array(Z), None).times(dense[1:], dense[0]), Z @ dense[1:] - dense[0])


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("n", "d", "k"), [(5, 3, 1), (130, 7, 9), (300, 24, 33), (40, 50, 400)])
def test_the_targets_products_with_the_features(n, d, k, sparse):
    X, Y, weights = thinned(n, d), np.random.default_rng(1).standard_normal((n, k)) + 1e6, np.linspace(2, 0, n)
    x = SparseTable(csr_array(X), weights) if sparse else DenseTable((X,), weights)
    weight, x_means, _, _ = gram.summarise(x)
    means, across, squares, is_in_range = gram.summarise_targets(x, x_means, weight, DenseTable((Y,), None))
    A, B = (Z - np.average(Z, axis=0, weights=weights) for Z in (X, Y - 1e6))
    assert is_in_range
    np.testing.assert_allclose(means[:, 0], np.average(Y, axis=0, weights=weights), rtol=1e-14)
    np.testing.assert_allclose(across, B.T * weights @ A, atol=1e-11 * abs(X).max())
    np.testing.assert_allclose(squares, weights @ B**2, rtol=1e-12, atol=1e-20)


@pytest.mark.parametrize("sparse", [False, True])
def test_merged_triangles_have_the_rows_gram_matrix(sparse):
    Z, weights, shift = thinned(900, 37), np.linspace(0, 2, 900), np.linspace(-1, 1, 37)

    def triangle(rows):
        table = SparseTable(csr_array(Z[rows]), weights[rows]) if sparse else DenseTable((Z[rows],), weights[rows])
        return qr.triangle(table, shift, 37)

    lower = qr.merge(triangle(slice(10)), triangle(slice(10, None)))
    design = np.column_stack([np.ones(900), Z - shift])
    np.testing.assert_array_equal(lower, np.tril(lower))
    np.testing.assert_allclose(lower @ lower.T, design.T * weights @ design, rtol=1e-12, atol=1e-9)


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_chosen_sparse_columns_have_the_dense_products(index):
    Z, weights, chosen = thinned(200, 40), np.linspace(0, 2, 200), np.random.default_rng(0).permutation(40)
    matrix = csc_array(Z)
    matrix.indices, matrix.indptr = matrix.indices.astype(index), matrix.indptr.astype(index)
    columns = csc.SparseColumns(matrix)
    np.testing.assert_allclose(columns.correlate(chosen, weights), weights @ Z[:, chosen], atol=1e-10)

    lists, expected = csc.RowLists(columns), np.tril(Z[:, chosen].T * weights @ Z[:, chosen])
    for start, stop in (0, 1), (1, 15), (15, 40):
        products = lists.append(chosen[start:stop], start, weights)
        np.testing.assert_allclose(products, expected[start:stop, :stop], atol=1e-10)


def test_row_numbers_past_32_bits_are_refused():
    with pytest.raises(ValueError, match="at most 2,147,483,647 rows"):
        csc.SparseColumns(csc_array(([1.0], [2**31], [0, 1]), shape=(2**31 + 1, 1)))


@pytest.mark.skipif(sys.platform != "linux", reason="needs mprotect")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("d", [3, 5, 11, 29, 47])
def test_no_loop_reads_past_the_end_of_an_array(dtype, d):
    import ctypes

    size = 32 * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + size), mmap.PAGESIZE, 0) == 0
    for n in (250, 256):
        flat = memory[:size].view(dtype)[-n * d :]
        flat[:] = np.random.default_rng(0).standard_normal(n * d)
        for X in (flat.reshape(n, d), flat.reshape(d, n).T):
            table, Z = DenseTable((X,), None), X.astype(float)
            assert_summarises(table, Z)
            sums = residuals.measure(table, np.zeros(d), np.array([d - 1]), np.zeros((1, d, 2)))
            np.testing.assert_allclose(sums[0, : d - 1, 0], Z[:, -1] @ Z[:, :-1], atol=1e-11)
