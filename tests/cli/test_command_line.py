import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from click.testing import CliRunner
from numpy.testing import assert_allclose
from problems import mixed_table

import fastlinreg as flr
from fastlinreg._cli import main

TABLE = mixed_table(80)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("data.csv", index=False)

    def run(line, *more, status=0):
        result = CliRunner().invoke(main, [*line.split(), *map(str, more)])
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.mark.parametrize(
    ("file", "target", "options", "features"),
    [
        ("tables/housing.csv", "median_house_value", "", None),
        ("tables/winequality-red.csv", "quality", "", None),
        ("weather/seattle-weather.csv", "temp_max", "", ["precipitation", "temp_min", "wind", "weather"]),
        ("weather/daily-min-temperatures.csv", "Temp", "--features Date", ["Date"]),
    ],
)
def test_real_files_as_they_are(run, reference_data, file, target, options, features):
    found = json.loads(run(f"fit --json --target {target} {options}", reference_data / file).stdout)
    table = pd.read_csv(reference_data / file, sep=None, engine="python")
    if "Date" in table:
        table["Date"] = (pd.to_datetime(table["Date"]) - pd.Timestamp(0)).dt.days
    theirs = smf.ols(
        f"{target} ~ " + " + ".join(f"Q({name!r})" for name in features or table.columns.drop(target)), table
    ).fit()
    assert (found["n_rows"], found["n_dropped"]) == (theirs.nobs, len(table) - theirs.nobs)
    assert_allclose(sorted([found["intercept"], *found["coef"].values()]), sorted(theirs.params), rtol=1e-8)
    assert_allclose(sorted([found["intercept_std_err"], *found["std_err"].values()]), sorted(theirs.bse), rtol=1e-8)


@pytest.mark.parametrize(
    ("options", "fitter"),
    [
        ("--no-intercept", lambda rows: flr.ols(rows, fit_intercept=False)),
        ("--model ridge --alpha 3 --standardize", lambda rows: flr.ridge(rows, alpha=3, standardize=True)),
        ("--model ridge --alpha cv --degree 2", lambda rows: flr.ridge_cv(rows.polynomial(2)).fit),
        ("--model lasso --alpha cv --l1-ratio 0.5", lambda rows: flr.lasso_cv(rows, l1_ratio=0.5).fit),
        ("--model lasso", flr.lasso),
    ],
)
def test_fit_then_predict(run, options, fitter):
    summary = run(f"fit data.csv --target y --categorical size --out model --plot fit.png {options}").stdout
    expected = fitter(flr.source(TABLE.drop(columns="y"), TABLE["y"], categorical=["size"])).predict(TABLE)
    TABLE.drop(columns="y").assign(a=TABLE["a"].where(TABLE.index != 3)).rename(columns=str.title).to_parquet("new")
    assert "1 row with a missing feature" in run("predict model new data.csv --out out.csv").stderr
    assert_allclose(pd.read_csv("out.csv")["prediction"], [*np.where(TABLE.index == 3, np.nan, expected), *expected])
    assert "colour=red" in summary
    assert os.path.getsize("fit.png") > 10_000


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("fit data.csv --target colur", "Did you mean 'colour'?"),
        ("fit data.csv --target colour", "at line 2"),
        ("fit nothing.csv --target y", "no file 'nothing.csv'"),
        ("fit data.csv --target y --header 0", "line number from 1"),
        ("fit data.csv --target y --reference colour", "COL=LEVEL"),
        ("fit data.csv --target y --alpha 1", "need --model"),
        ("fit data.csv --target y --model ridge --alpha nan", "at least 0"),
        ("fit data.csv --target y --degree 99", "limit"),
        ("fit data.csv --target y --encoding klingon", "text encoding"),
        ("fit data.csv --target y --out data.csv", "would overwrite"),
        ("fit data.csv --target y --out no/model", "no folder"),
        ("fit data.csv --target y --out kept --plot plot.doc", "not supported"),
        ("predict data.csv data.csv --out kept", "not a model"),
        ("predict nothing data.csv", "No such file"),
        ("predict model data.csv unseen.csv --out kept", "'pink' at line 2 of 'unseen.csv'"),
        ("predict model data.csv --out out.parquet", "writes CSV"),
    ],
)
def test_bad_input_exits_with_2_and_changes_no_file(run, tmp_path, line, text):
    run("fit data.csv --target y --out model")
    TABLE.assign(colour="pink").to_csv("unseen.csv")
    (tmp_path / "kept").write_text("old")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert text in run(line, status=2).stderr
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_too_few_rows_for_standard_errors(run):
    TABLE[:3].to_csv("few.csv", index=False)
    result = run("fit few.csv --target y --json")
    assert "No standard errors" in result.stderr
    assert json.loads(result.stdout)["r2"] == pytest.approx(1)


def test_names_cannot_steer_a_terminal_or_a_spreadsheet(run):
    TABLE.rename(columns={"a": "\x1b[2J[red]", "y": "=cmd()"}).assign(**{"\x1b[1m": ""}).to_csv("odd.csv", index=False)
    result = run("fit odd.csv --target =cmd() --out model")
    assert "[red]" in result.stdout
    assert "\x1b" not in result.stdout + result.stderr
    assert "=" not in run("predict model odd.csv").stdout


@pytest.mark.skipif(sys.platform == "win32", reason="opens a pseudo-terminal")
def test_it_imports_little_and_shows_progress_in_a_terminal(run):
    script = """
import sys
from fastlinreg._cli import main, terminal
terminal._SECONDS_BEFORE_A_BAR = 0
main("fit data.csv --target y --out model".split(), standalone_mode=False)
main("predict model data.csv".split(), standalone_mode=False)
assert not {"sklearn", "numba", "matplotlib", "pandas"} & set(sys.modules)
"""
    screen, terminal = os.openpty()
    subprocess.run(
        [sys.executable, "-P", "-c", script],
        stdout=subprocess.DEVNULL,
        stderr=terminal,
        check=True,
        env=os.environ | {"TERM": "xterm"},
    )
    assert b"Finding the levels" in os.read(screen, 2**16)
    os.close(screen), os.close(terminal)
