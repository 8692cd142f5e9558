import operator

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import conditioned, gaussian, in_batches
from scipy.sparse import csr_array

import fastlinreg as flr


@pytest.mark.parametrize("batch", [None, 130_000])
def test_the_three_verbs_see_every_row_in_order(batch):
    X = np.arange(1_200_000.0).reshape(-1, 4)
    arrays = X, -X[:, 0], X[:, 1]
    reader = (in_batches(*arrays, size=batch) if batch else flr.source(X, arrays[1], sample_weight=arrays[2]))._open()

    def span(block):
        rows = slice(block.offset, block.offset + block.n_rows)
        assert_array_equal(block.matrix(), np.column_stack([X[rows], arrays[1][rows]]))
        assert_array_equal(block.weights(), arrays[2][rows])
        return [(rows.start, rows.stop)]

    for spans in (reader.reduce(span, operator.add), [span(block)[0] for block in reader.blocks()]):
        starts, stops = zip(*spans, strict=True)
        assert len(spans) > 2
        assert (*starts, len(X)) == (0, *stops)
    assert_array_equal(reader.map_rows(lambda block: block.features()[:, 2]), X[:, 2])
    assert reader.n_passes == 3


@pytest.mark.parametrize("shape", [(500, 6), (30, 100), (120, 100)])
def test_batches_may_reuse_one_buffer_and_be_empty(shape):
    X, y = conditioned(*shape, 1e4)

    def batches():
        x_buffer, y_buffer = np.empty((10, shape[1])), np.empty(10)
        for start in range(0, len(X), 10):
            x_buffer[:], y_buffer[:] = X[start : start + 10], y[start : start + 10]
            yield x_buffer[:0], y_buffer[:0]
            yield x_buffer, y_buffer

    fit, expected = flr.ols(flr.source(batches)), flr.ols(X, y)
    assert_allclose(fit.coef, expected.coef, rtol=1e-8)
    assert (fit.n_rows, fit.rank) == (expected.n_rows, expected.rank)


def test_batches_may_differ_in_form_and_order_between_passes():
    X, y = conditioned(200, 3, 1e8)
    table, random = pd.DataFrame(X, columns=list("abc")), np.random.default_rng(0)

    def batches():
        first, second, third = np.split(random.permutation(200), np.sort(random.choice(199, 2, replace=False) + 1))
        yield table.iloc[first], y[first]
        yield table.iloc[second, ::-1], y[second], np.ones(len(second))
        yield csr_array(X[third]), list(y[third])

    fit = flr.ols(flr.source(batches))
    assert fit.n_passes > 2
    assert_allclose(fit.coef, flr.ols(X, y).coef, rtol=1e-12)


@pytest.mark.parametrize("change", ["value", "target", "weight", "pairing", "fewer rows", "exhausted"])
def test_rows_that_change_between_passes_are_an_error(change):
    X, y = conditioned(300, 4, 1e5)
    weights, stop = np.ones(300), 300

    def batches():
        nonlocal stop
        yield X[:stop], y[:stop], weights[:stop]
        X[17, 2] = np.nextafter(X[17, 2], np.inf) if change == "value" else X[17, 2]
        y[17] *= -1 if change == "target" else 1
        y[:2] = y[1::-1].copy() if change == "pairing" else y[:2]
        weights[17] += change == "weight"
        stop = {"fewer rows": 299, "exhausted": 0}.get(change, 300)

    with pytest.raises(ValueError, match="changed between passes"):
        flr.ols(flr.source(batches))


def test_rows_may_change_between_fits():
    X, y = gaussian(50, 2)
    source = in_batches(X, y, size=20)
    before = flr.ols(source).coef
    y *= 2
    assert_allclose(flr.ols(source).coef, 2 * before)


@pytest.mark.parametrize(
    ("batches", "error", "message"),
    [
        ([], ValueError, "no rows"),
        (None, TypeError, "returned NoneType"),
        ([np.ones((2, 2))], TypeError, "Batch 0 must be a tuple"),
        ([(np.eye(2), [1, 2]), (np.eye(3), [1, 2, 3])], ValueError, "In batch 1, which starts at row 2: .*against 3"),
        ([(np.eye(2), [1, 2]), (np.eye(2), [1])], ValueError, "In batch 1.*X has 2 rows but y has 1"),
        ([(pd.DataFrame({name: [1]}), [1]) for name in "ab"], ValueError, "only one has 'a', 'b'"),
    ],
)
def test_bad_batches(batches, error, message):
    with pytest.raises(error, match=message):
        flr.ols(flr.source(lambda: batches))


def test_an_error_in_the_users_function_comes_through_as_it_is():
    def batches():
        yield gaussian(9, 2)
        raise KeyError("lost")

    with pytest.raises(KeyError, match="lost"):
        flr.ols(flr.source(batches))


def test_predicting_from_a_source_gives_nan_where_a_feature_is_missing():
    X, y = gaussian(40, 3)
    table = pd.DataFrame(X, columns=list("abc"))
    fit = flr.ols(table, y)
    expected = X @ fit.coef + fit.intercept
    table.loc[25, "b"] = expected[25] = y[3] = np.nan
    table = table.assign(unused=np.nan).iloc[:, ::-1]
    for source in (flr.source(table), in_batches(table, y, size=2)):
        assert_allclose(fit.predict(source), expected)
