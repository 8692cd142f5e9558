"""The public names, the command line, and the code in the docs."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression

import fastlinreg as flr
from fastlinreg._cli import demo, main

ROOT = Path(__file__).parent.parent
EXAMPLES = {
    page.name: code
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if (code := re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
}


def test_the_public_names():
    assert all(hasattr(flr, name) for name in flr.__all__)
    assert sorted(name for name in vars(flr) if not name.startswith("_")) == sorted(flr.__all__)
    assert not hasattr(flr, "missing")


def test_source_that_was_not_compiled_says_so(tmp_path):
    shutil.copytree(
        ROOT / "fastlinreg", tmp_path / "fastlinreg", ignore=shutil.ignore_patterns("*.so", "*.pyd", "*.pyc")
    )
    command = [sys.executable, "-c", "from fastlinreg import ols"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "where it has not been compiled" in result.stderr


def test_demo(monkeypatch):
    monkeypatch.setattr(demo, "run", partial(demo.run, n_rows=5000, pause=0))
    result = CliRunner().invoke(main, ["demo"])
    assert result.exit_code == 0
    bmi = LinearRegression().fit(*load_diabetes(return_X_y=True, scaled=False)).coef_[2]
    assert float(re.search(r"bmi +(\S+)", result.output)[1]) == pytest.approx(bmi, rel=1e-5)
    assert float(re.search(r"agree to (\S+)", result.output)[1]) < 1e-12
    assert f"Instruction set: {flr.info()['simd']}. Threads: {flr.info()['threads']}." in result.output


@pytest.mark.parametrize(
    ("variable", "value", "status", "text"),
    [
        ("FASTLINREG_SIMD", "baseline", 0, "simd +baseline\n"),
        ("FASTLINREG_NUM_THREADS", "3", 0, "threads +3\n"),
        ("FASTLINREG_SIMD", "mmx", 2, "^Error: FASTLINREG_SIMD is 'mmx', but this CPU runs only"),
    ],
)
def test_info_follows_the_environment(variable, value, status, text):
    command = [sys.executable, "-P", "-m", "fastlinreg", "info"]
    result = subprocess.run(command, env=os.environ | {variable: value}, capture_output=True, text=True)
    assert result.returncode == status
    assert re.search(text, result.stdout + result.stderr)


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_code_in_the_docs_runs(page):
    exec("\n".join(EXAMPLES[page]), {})


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name)
def test_the_examples_run(script, capsys):
    errors = runpy.run_path(script, run_name="__main__").get("errors")
    assert capsys.readouterr().out
    if script.stem == "weather_forecast":
        assert max(errors, key=errors.get) == "same as today"
