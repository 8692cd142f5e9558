"""The gate's processes, on stand-in packages and on its own cases."""

import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from perf import callgrind, turns
from perf.builds import ROOT, SetupError
from perf.counts import Counting
from perf.timings import Pace, Timed
from perf.verdict import growth
from perf.worker import Suite, Worker

import fastlinreg as flr

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the gate forks")
CASE = "test_case.py::test_it"


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "test_case.py").write_text(
        "def test_it(measure):\n    import product\n    assert measure(product.work) == 1\n"
    )
    return Suite(tmp_path, Path(sys.executable))


def build(folder, source):
    folder.mkdir()
    (folder / "product.py").write_text(source)
    return folder


def alternate(suite, n_runs, **sources):
    old, new = (build(suite.folder / name, source) for name, source in sources.items())
    with Worker(suite, old, "time") as first, Worker(suite, new, "time") as second:
        return [turns.alternate(CASE, first, second, 0) for _ in range(n_runs)]


def test_the_two_builds_take_turns(suite, tmp_path):
    log = tmp_path / "log"
    source = (
        "import time\ndef work():\n    with open({!r}, 'a') as log: log.write({!r})\n    time.sleep(0.02)\n    return 1"
    )
    (run,) = alternate(suite, 1, old=source.format(str(log), "o"), new=source.format(str(log), "n"))
    assert len(run.reference.seconds) == len(run.candidate.seconds) == 6
    assert log.read_text().endswith("noon" * 3)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="it has no affinities")
def test_each_case_keeps_all_the_cpus(suite):
    source = f"import os\nwork = lambda: os.sched_getaffinity(0) == {os.sched_getaffinity(0)}"
    assert [run.candidate.failure for run in alternate(suite, 2, old=source, new=source)] == [None, None]


def test_work_that_leaves_its_threads_is_noticed(suite):
    alone = "def work():\n    return min(range(1, 500_000))\n"
    helped = "from concurrent.futures import ThreadPoolExecutor\n"
    helped += "def work():\n    with ThreadPoolExecutor() as pool: return pool.submit(min, range(1, 500_000)).result()"
    old, new = Timed(0.2, alternate(suite, 1, old=helped, new=alone)).lost_threads
    assert new < 0.1 < 0.5 < old


@pytest.mark.parametrize(
    ("old", "new", "pace", "cause"),
    [
        ("", "work = lambda: 1", Pace.NEW, "has no attribute 'work'"),
        ("import os; work = lambda: os._exit(9)", "work = lambda: 1", Pace.NEW, "ended with status 9"),
        ("work = lambda: 1", "work = lambda: 2", Pace.BROKEN, "assert 2 == 1"),
    ],
)
def test_a_side_that_fails(suite, old, new, pace, cause):
    runs = alternate(suite, 2, old=old, new=new)
    assert Timed(0.2, runs).pace == pace
    assert all(cause in (run.reference.failure or run.candidate.failure) for run in runs)


def test_memory_from_malloc_is_charged_to_its_function_and_recalled(suite):
    source = """
import ctypes
c = ctypes.CDLL(None)
c.fmemopen.restype = ctypes.c_void_p
def scratch():
    c.fclose(ctypes.c_void_p(c.fmemopen(None, 5_000_000, b"w+")))
def work():
    scratch(), scratch()
    return 1
"""
    folder, said = build(suite.folder / "new", source), []
    counting = Counting(suite, None, said.append)
    counts, again = (counting.counts(folder, {"it": CASE}, "REF", may_recall=True)["it"] for _ in range(2))
    assert growth({}, counts.memory) == [("scratch (product.py)", pytest.approx(5e6, abs=2000))]
    assert (counts.lines, counts.instructions) == ({"scratch (product.py)": 2, "work (product.py)": 2}, {})
    assert (again, len(said)) == (counts, 1)


def test_a_mistyped_mark_does_not_hide_a_case(suite):
    (suite.folder / "test_other.py").write_text('import pytest\n@pytest.mark.only("count")\ndef test_other(): pass')
    with Worker(suite, suite.folder, "memory") as worker, pytest.raises(SetupError, match="other is marked only"):
        worker.entries()


def test_without_valgrind_there_is_nothing_to_count_with(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert callgrind.requests_library() is None


@pytest.fixture(scope="module")
def covered():
    """What the measured calls run, at the sizes at which their instructions are counted."""
    with Worker(Suite(python=Path(sys.executable)), Path(flr.__file__).parents[1], "coverage") as worker:
        found = [worker.run(entry.identifier) for entry in worker.entries().values() if entry.suits("counts")]
    assert [outcome["failure"] for outcome in found if "failure" in outcome] == []
    return {kind: set().union(*(own.get(kind, ()) for own in found)) for kind in ("functions", "offered", "answered")}


def test_every_public_function_and_model_has_a_case(covered):
    public = [getattr(flr, name) for name in flr.__all__]
    public += [getattr(module, name) for module in filter(inspect.ismodule, public) for name in module.__all__]
    codes = [inspect.unwrap(value).__code__ for value in public if callable(value) and not inspect.isclass(value)]
    wanted = {f"{code.co_qualname}@{code.co_filename}" for code in codes}
    for kind in filter(inspect.isclass, public):
        methods = [name for name in ("fit", "update", "predict") if callable(getattr(kind, name, None))]
        wanted |= {f"{kind.__name__}.{name}" for name in methods[:1]}
    assert {"ols", "rbf_block", "path", "install", "Ridge.fit", "Fits.predict"} <= {n.split("@")[0] for n in wanted}
    assert wanted - covered["functions"] == set()


def test_every_solver_in_the_plan_answers_a_case(covered):
    assert covered["offered"] - covered["answered"] == set()
    sources = {file: file.read_text("utf-8") for file in (ROOT / "fastlinreg").rglob("*.py") if file.name != "plan.py"}
    callers = [file.relative_to(ROOT).with_suffix("") for file, text in sources.items() if "first_answer(" in text]
    expected = {".".join(caller.parts) for caller in callers} | {"fastlinreg._embedded.lstsq_solvers"}
    assert {module for module, *_ in covered["offered"]} == expected


def test_an_unknown_ref_is_a_clear_error(tmp_path):
    (old_report := tmp_path / "report.json").write_text('{"passed": true}')
    command = [ROOT / "ci/compare-perf", "no-such-ref", "--json", old_report, "--markdown", tmp_path / "report.md"]
    result = subprocess.run(command, env=os.environ | {"PYTHON": sys.executable}, capture_output=True, text=True)
    assert json.loads(old_report.read_text()) == {"passed": False}
    assert result.returncode == 2
    assert result.stderr.startswith("compare-perf: unknown REF 'no-such-ref'")
