"""The performance gate's cases for files and categories. See docs/performance-gate.md."""

import pytest
import workloads

import fastlinreg as flr


@pytest.mark.parametrize(("name", "n"), [("a.csv", 50_000), ("a.parquet", 200_000)], ids=["csv", "parquet"])
def test_scan(measure, tmp_path, name, n):
    expected = flr.ols(*workloads.table_file(tmp_path / name, n, 10))
    assert measure(lambda: flr.ols(flr.scan(tmp_path / name, target="y"))).coef == pytest.approx(expected.coef)


def test_categories(measure):
    X, y = workloads.with_category(200_000, 5, 200)
    assert measure(lambda: flr.ridge(X, y)).mse == pytest.approx(1, rel=0.05)
