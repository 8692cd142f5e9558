"""Totals are known by their sums, and ordinary rows are left alone."""

import numpy as np
import pytest

import fastlinreg as flr


def group(random, n, high=999):
    x = random.integers(1, high, n)
    return np.column_stack([x, 2 * x + random.integers(0, high // 4 + 2, n)])


def lines_of(values, label=None):
    return [f"{label or f'r{i}'},{x},{y}" for i, (x, y) in enumerate(np.atleast_2d(values))]


def save(path, lines):
    path.write_text("\n".join(["name,x,y", *lines]) + "\n", encoding="utf-8")
    return path


def fit_of(path):
    return flr.ols(flr.scan(path, target="y", features=["x"]))


@pytest.fixture
def fit(tmp_path):
    return lambda lines: fit_of(save(tmp_path / "rows.csv", lines))


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("is_above", [False, True])
@pytest.mark.parametrize(("sizes", "high"), [([1, 6, 8, 7, 9], 999), ([2] * 8, 99), ([3] * 8, 10), ([2, 1] * 6, 99)])
def test_subtotals(fit, random, sizes, high, is_above):
    lines = []
    for k, size in enumerate(sizes):
        values = group(random, size, high)
        lines += [*lines_of(values), *lines_of(values.sum(axis=0), f"Region {k}")]
    with pytest.raises(ValueError, match=r"line \d+ .* sum of"):
        fit(lines[::-1] if is_above else lines)


@pytest.mark.parametrize("n_years", [5, 1500])
@pytest.mark.parametrize("by_country", [False, True])
def test_a_level_that_sums_the_others(fit, random, n_years, by_country):
    years = []
    for _ in range(n_years):
        values = group(random, 20)
        years.append([*lines_of(values[:15]), *lines_of(values.sum(axis=0), "Mundo"), *lines_of(values[15:], "z")])
    with pytest.raises(ValueError, match=r"line \d+ .* 'Mundo'"):
        fit([line for block in (zip(*years, strict=True) if by_country else years) for line in block])


@pytest.mark.parametrize("n", [30, 3000])
def test_the_same_total_at_both_ends(fit, random, n):
    values = group(random, n)
    total = lines_of(values.sum(axis=0), "Deutschland")
    with pytest.raises(ValueError, match=r"line 2 .* sum of"):
        fit([*total, *lines_of(values), *total])


def test_the_total_of_several_files(tmp_path, random):
    values = group(random, 30)
    save(tmp_path / "a.csv", lines_of(values[:15]))
    save(tmp_path / "b.csv", [*lines_of(values[15:]), *lines_of(values.sum(axis=0), "Alle")])
    rows = flr.scan(tmp_path / "*.csv", target="y", features=["x"])
    for _ in range(2):
        with pytest.raises(ValueError, match=r"line 17 of .*b\.csv.* sum of"):
            flr.ols(rows)


@pytest.mark.parametrize("factor", [0.95, 1.04, 1.09])
def test_a_total_that_covers_rows_not_shown(fit, random, factor):
    values = group(random, 30)
    with pytest.raises(ValueError, match=r"line 32 .* near the sum"):
        fit([*lines_of(values), *lines_of((factor * values.sum(axis=0)).round(), "合計")])


def test_weak_evidence_gives_a_notice(fit, caplog):
    values = np.array([[10, 25], [14, 31], [8, 20], [12, 22], [15, 33], [9, 17], [71, 156]])
    assert fit(lines_of(values)).n_rows == 7
    assert "line 8" in caplog.text


def test_a_mean_among_other_summaries(fit, random):
    values = group(random, 30)
    summaries = [*lines_of(values.mean(axis=0).round(2), "Moyenne"), *lines_of(values.std(axis=0).round(2), "ET")]
    with pytest.raises(ValueError, match=r"line 32 .* mean of"):
        fit([*lines_of(values), *summaries])


def test_a_grade_is_no_summary(fit, random, caplog):
    assert fit([*lines_of(group(random, 12), "good"), "average,3,7"]).n_rows == 13
    assert "total" not in caplog.text


@pytest.mark.parametrize("n", [6, 30, 300, 2500])
def test_ordinary_tables_are_fitted(fit, random, n):
    quantities, doses = random.integers(1, 6, n), np.resize([10, 20, 30], n)
    heavy = np.sort(random.pareto(1, n) + 1)
    for values in (
        random.integers(0, 5, (n, 2)),
        random.integers(0, 4, (n, 2)).cumsum(axis=0),
        np.column_stack([quantities, (quantities * random.choice([9.99, 4.5], n)).round(2)]),
        np.column_stack([doses, doses * (1 + np.arange(n) // 3)]),
        np.column_stack([heavy, heavy * random.uniform(2, 2.2, n)]).round(2),
    ):
        assert fit(lines_of(values)).n_rows == n


@pytest.mark.parametrize("n_treated", [10, 30])
def test_weights_that_balance_two_classes_are_no_totals(tmp_path, n_treated):
    treated = np.arange(100) < n_treated
    weights, y = 50 / np.where(treated, n_treated, 100 - n_treated), np.arange(100) % 7 + 10 * treated
    lines = [f"{'ct'[t]},{w},{value}" for t, w, value in zip(treated.tolist(), weights, y, strict=True)]
    (path := tmp_path / "a.csv").write_text("\n".join(["arm,w,y", *lines]))
    assert flr.ols(flr.scan(path, target="y", weight="w")).n_rows == 100


def test_doses_of_one_two_and_three_are_no_totals(tmp_path, random):
    doses = np.outer(random.uniform(100, 900, 40).round(2), [1, 2, 3]).ravel()
    y = np.tile([10, 20, 30], 40) + random.normal(0, 0.5, 120)
    lines = [
        f"{arm},{dose:.2f},{value:.3f}" for arm, dose, value in zip(["low", "mid", "high"] * 40, doses, y, strict=True)
    ]
    (path := tmp_path / "a.csv").write_text("\n".join(["arm,dose,y", *lines]))
    assert flr.ols(flr.scan(path, target="y")).n_rows == 120
