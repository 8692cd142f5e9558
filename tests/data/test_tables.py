from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from problems import gaussian

import fastlinreg as flr


def arrow_in_chunks(columns):
    return pa.Table.from_batches(pa.table(columns).to_batches(max_chunksize=70))


@pytest.fixture(
    params=[
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
        pl.DataFrame,
        lambda columns: pl.from_arrow(arrow_in_chunks(columns), rechunk=False),
        pa.table,
        pa.record_batch,
        arrow_in_chunks,
    ],
    ids=["pandas", "nullable", "pandas on Arrow", "Polars", "Polars chunks", "Arrow", "Arrow batch", "Arrow chunks"],
)
def make(request):
    return request.param


def test_numeric_tables_give_the_arrays_answer(make):
    X, y = gaussian(300, 6)
    types = {"double": "f8", "single": "f4", "long": "i8", "short": "u2", "byte": "i1"}
    columns = {name: (10 * abs(X[:, j])).astype(kind) for j, (name, kind) in enumerate(types.items())}
    columns |= {"flag": X[:, 5] > X[:, 5].mean(), "money": [Decimal(i % 37) / 4 for i in range(300)]}
    X, side = np.array(list(columns.values()), float).T, make({"y": y, "weight": abs(y)})

    fit, expected = flr.ols(make(columns), side["y"], sample_weight=side["weight"]), flr.ols(X, y, sample_weight=abs(y))
    assert fit.feature_names == tuple(columns)
    assert_allclose(fit.coef, expected.coef, rtol=1e-12)
    assert_allclose(flr.ols(X, side).coef, flr.ols(X, np.column_stack([y, abs(y)])).coef, rtol=1e-12)


def test_predict_matches_columns_by_name(make):
    fit = flr.ols(make({"a": [0, 1, 0], "b": [0, 0, 1]}), [1, 3, 11])
    assert_allclose(fit.predict(make({"note": ["hello"], "b": [2], "a": [3]})), [27])
    assert_allclose(fit.predict([[3, 2]]), [27])
    with pytest.raises(ValueError, match="X has no column 'b'"):
        fit.predict(make({"a": [1], "B": [1]}))


@pytest.mark.parametrize("values", [[1.5, 2.5], [1, 2], [True, False]])
def test_a_missing_cell_is_named(make, values):
    with pytest.raises(ValueError, match="missing value at row 200, column 'b'"):
        flr.ols(make({"a": list(range(201)), "b": [*values * 100, None]}), np.arange(201))


def test_dates_are_refused_by_name(make):
    with pytest.raises(ValueError, match="column 'b'"):
        flr.ols(make({"a": [1, 2], "b": np.array([1, 2], "M8[ms]")}), [1, 2])


def test_pandas_labels():
    assert flr.ols(pd.DataFrame(np.eye(3)), [1, 2, 3]).feature_names is None
    with pytest.raises(ValueError, match="more than one column named 'a'"):
        flr.ols(pd.DataFrame(np.eye(2), columns=["a", "a"]), [1, 2])


def test_pandas_sparse_columns():
    X = np.eye(6)[:, :2]
    assert_allclose(flr.ols(pd.DataFrame(X).astype("Sparse[float]"), np.arange(6)).coef, [-3.5, -2.5])


def test_named_targets_are_matched_by_name():
    X, y = gaussian(50, 2, k=2)
    targets = pd.DataFrame(y, columns=["p", "q"])
    batches = [(X[:20], targets[:20]), (X[20:], targets[20:][["q", "p"]])]
    for data in (flr.source(lambda: batches), flr.moments(*batches[0]) + flr.moments(*batches[1])):
        assert_allclose(flr.ols(data).coef, flr.ols(X, y).coef)
    with pytest.raises(ValueError, match="only one has 'q', 'r'"):
        flr.moments(X, targets) + flr.moments(X, targets.rename(columns={"q": "r"}))


def test_numbers_as_labels_are_names():
    table = pd.DataFrame(np.eye(3)[:, :2], columns=[2019, 2020])
    assert_allclose(flr.ols(table, [1, 2, 3]).predict(table[[2020, 2019]]), [1, 2, 3])


def test_a_table_of_sparse_columns_stays_sparse():
    table = pd.DataFrame(np.eye(6)[:, :2], columns=["a", "b"]).astype(pd.SparseDtype(float, 0))
    assert flr.source(table)._open().is_sparse
    assert_allclose(flr.ols(table, np.arange(6)).predict(table[["b", "a"]])[:3], [0, 1, 3.5], atol=1e-14)
