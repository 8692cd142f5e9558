import json
import os
import pickle
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner

import fastlinreg as flr
from fastlinreg._cli import main
from fastlinreg._cli.predict import _write

SAMPLES = Path(__file__).parents[1] / "samples/files"


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == status, result.output
    return result


def predictions(*arguments):
    return [float(line) for line in run("predict", *arguments).stdout.split()[1:]]


@pytest.mark.parametrize(
    ("name", "target", "flag", "n_rows"),
    [
        ("no-header.csv", "2", "--header", 8),
        ("header-lower-down.csv", "y", "--header", 4),
        ("dot-for-missing.csv", "y", "--na-values", 4),
        ("gap-is-a-level.csv", "price", "--missing", 6),
    ],
)
def test_advice_is_spelled_as_a_flag_and_works(name, target, flag, n_rows):
    command = "fit", SAMPLES / name, "--target", target, "--json"
    advice = re.search(rf"{flag} \S+?(?=[.,]\s)", run(*command, status=2).stderr)[0]
    assert json.loads(run(*command, *shlex.split(advice)).stdout)["n_rows"] == n_rows


def test_explain_and_reference():
    command = "fit", SAMPLES / "codes-like-units.csv", "--target", "y", "--explain", "--reference", "build=2High"
    assert "reference '2High'" in run(*command).stdout
    result = run(*command, "--json")
    assert "7 in all, 6 fitted" in result.stderr
    assert list(json.loads(result.stdout)["coef"]) == ["build=1.5Mid", "build=1Low", "size"]


def test_a_model_remembers_its_decimal_mark(tmp_path, write):
    run("fit", SAMPLES / "decimal-comma-train.csv", "--target", "cost", "--out", model := tmp_path / "model")
    new, expected = SAMPLES / "decimal-comma-new.csv", pytest.approx([125.5, 175.5])
    assert predictions(model, new) == expected
    assert pickle.loads(pickle.dumps(flr.load(model))).predict(flr.scan(new)) == expected
    assert predictions(model, write("size,floor\n12.5,1\n")) == pytest.approx([1.75])
    assert predictions(model, new, "--decimal", ".") == pytest.approx([0.625, 0.675])


@pytest.mark.parametrize(
    ("text", "options", "version", "expected"),
    [
        ("g,y\na,1\nb,2\n", "--target y --reference g=b", 1, [1, 2]),
        ("g,y\na,1\n,2\n", "--target y --missing level", 2, [1, 2]),
        ("x,y\n1,1\n-9,5\n2,2\n", "--target y --na-values -9", 2, [1, float("nan"), 2]),
        ("1:3\n2:5\n", "--target 1 --header none --separator :", 2, [3, 5]),
    ],
)
def test_a_model_needs_no_options_again(tmp_path, write, text, options, version, expected):
    run("fit", path := write(text), *options.split(), "--out", model := tmp_path / "model")
    assert predictions(model, path) == pytest.approx(expected, nan_ok=True)
    with zipfile.ZipFile(model) as archive:
        assert json.loads(archive.read("model.json"))["version"] == version


@pytest.mark.parametrize("model", ["ols", "ridge"])
def test_each_column_of_numbers_has_one_format(write, model):
    rows = "".join(f"{i}e4,{i * i % 7}e-2,{i * 300 + i**3 % 11}\n" for i in range(12))
    lines = run("fit", write("a,b,y\n" + rows), "--target", "y", "--model", model).stdout.splitlines()
    table = [cells[1:] for cells in map(str.split, lines) if cells[0] in ("intercept", "a", "b")]
    assert len(table) == 3
    for column in zip(*table, strict=True):
        assert len({re.sub(r"[-+\d]", "0", cell.partition(".")[2]) for cell in column}) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files")
@pytest.mark.parametrize(
    "line", ["predict model rows", "predict model rows --out kept", "fit rows --target y --out kept"]
)
def test_a_failed_write(tmp_path, write, line):
    write("x,y\n" + "1.25,2.5\n2.5,7\n3,1\n" * 1000, "rows")
    run("fit", tmp_path / "rows", "--target", "y", "--out", tmp_path / "model")
    kept, limit = write("old", "kept"), 10_000
    script = f"""
import resource
from fastlinreg._cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
main()
"""
    with write(bytes(limit - 50), "nearly full").open("ab") as output:
        before = set(tmp_path.iterdir())
        command, environment = (
            [sys.executable, "-B", "-c", script, *line.split()],
            os.environ | {"PYTHONUNBUFFERED": "1"},
        )
        result = subprocess.run(command, cwd=tmp_path, env=environment, stdout=output, stderr=subprocess.PIPE)
    assert (result.returncode, kept.read_text(), set(tmp_path.iterdir())) == (2, "old", before)
    assert b"too large" in result.stderr


def test_nothing_is_predicted_in_another_unit(tmp_path, write):
    run("fit", write("x,y\n1.5,1\n2.5,2\n"), "--target", "y", "--out", model := tmp_path / "model")
    written = []
    with pytest.raises(ValueError, match="fitted on plain numbers"):
        _write(flr.load(model), flr.scan(write("x\n4.5%\n5.5%\n")), written.append)
    assert not written
