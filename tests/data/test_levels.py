"""Which values are one level, and which levels a model has."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from problems import in_batches, mixed_table

import fastlinreg as flr


def scanned(table, folder, form, **options):
    getattr(table, f"to_{form}")(folder / "rows", index=False)
    return flr.scan(folder / "rows", target="y", **options)


def test_na_is_a_level_where_the_file_has_real_nulls(tmp_path):
    table = pd.DataFrame({"region": ["NA", "EU", "null", None] * 3, "y": [1.0, 2, 3, 4] * 3})
    for rows in scanned(table, tmp_path, "parquet"), flr.scan(pl.from_pandas(table).lazy(), target="y"):
        fit = flr.ols(rows, fit_intercept=False)
        assert (fit.feature_names, fit.n_dropped) == (("region=EU", "region=NA", "region=null"), 3)
        assert_allclose(fit.predict(rows)[:4], [1, 2, 3, np.nan])
    assert_allclose(fit.predict(scanned(table, tmp_path, "csv"))[:4], [1, 2, 3, np.nan])
    from_text = flr.ols(scanned(table, tmp_path, "csv"))
    assert_allclose(from_text.predict(scanned(table, tmp_path, "parquet"))[:4], [np.nan, 2, np.nan, np.nan])


CODES = pd.DataFrame({"code": ["250", "250.0", "250.00", "7.0"] * 10, "y": [1.0, 2, 3, 4] * 10})


@pytest.mark.parametrize("form", ["csv", "parquet", pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_codes_that_are_spelled_apart_are_levels_apart(form, tmp_path):
    if isinstance(form, str):
        rows = scanned(CODES, tmp_path, form, categorical=["code"])
    else:
        rows = flr.source(form(CODES[["code"]]), CODES.y, categorical=["code"])
    fit = flr.ols(rows)
    assert fit.feature_names == ("code=7", "code=250", "code=250.0", "code=250.00")
    assert_allclose(fit.predict(rows), CODES.y)
    assert_allclose(fit.predict(pd.DataFrame({"code": [250.0, 7]})), [1, 4])
    assert "(4 groups)" in repr(flr.inference(rows, cov="cluster", groups="code", use_t=True))
    with pytest.raises(ValueError, match="has not seen"):
        fit.predict(pd.DataFrame({"code": ["250.0000"]}))


def test_numbers_that_files_spell_in_their_own_ways_are_one_level(tmp_path):
    table = mixed_table(90)[["a", "size", "y"]]
    table[:30].to_csv(tmp_path / "1", index=False)
    table[30:60].astype(float).to_csv(tmp_path / "2", index=False)
    table[60:].to_parquet(tmp_path / "3", index=False)
    assert flr.ols(flr.scan(tmp_path / "*", target="y", categorical=["size"])).feature_names[1:] == (
        *("size=2", "size=9", "size=10"),
    )
    expected = flr.ridge_cv(table[["a"]], table.y, cv=table["size"]).mse
    assert_allclose(flr.ridge_cv(flr.scan(tmp_path / "*", target="y"), cv="size").mse, expected)


@pytest.mark.parametrize("store", [pd.DataFrame, pl.DataFrame, pa.table])
def test_both_zeros_are_one_level(store):
    rows = flr.source(store({"k": [0.0, -0.0, 1.0]}), [1, 2, 3], categorical=["k"])
    assert flr.ols(rows).feature_names == ("k=0", "k=1")


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("level", ["blue", "green"])
def test_a_level_without_weight_is_as_if_removed(level, fit_intercept, tmp_path):
    table = mixed_table(120)[["a", "colour", "y"]].sort_values("colour", ignore_index=True)
    table["w"] = (table.colour != level) * (1 + table.index % 2)
    X, kept, frame = table[["a", "colour"]], table[table.w > 0], dd.from_pandas(table, npartitions=4)
    expected = flr.inference(kept[["a", "colour"]], kept.y, sample_weight=kept.w, fit_intercept=fit_intercept)
    for rows in (
        flr.source(X, table.y, sample_weight=table.w),
        flr.source(frame[["a", "colour"]], frame.y, sample_weight=frame.w),
        in_batches(X, table.y, table.w, size=25),
        scanned(table, tmp_path, "csv", weight="w"),
        flr.moments(X, table.y, table.w),
    ):
        found = flr.inference(rows, fit_intercept=fit_intercept)
        assert found.names == expected.names
        assert_allclose([found.params, found.std_err], [expected.params, expected.std_err], equal_nan=False)
        with pytest.raises(ValueError, match="has not seen"):
            found.fit.predict(X)


def test_without_a_reference_a_level_without_weight_keeps_its_place():
    """So resampling by weights gives coefficients of one shape."""
    table = mixed_table(120)
    X, kept = table[["a", "colour"]], table.colour != "blue"
    fit = flr.ridge(X, table.y, sample_weight=kept)
    assert_allclose(fit.coef, np.insert(flr.ridge(X[kept], table.y[kept]).coef, 1, 0), atol=1e-9)
