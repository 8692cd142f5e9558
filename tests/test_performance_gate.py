"""The gate's decisions on recorded timings, its reports, and the turns that its processes take."""

import inspect
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import history
import pytest
from perf import report, turns
from perf.verdict import Case, Run, Timings, Verdict, judge

import fastlinreg as flr

ROOT = Path(__file__).parent.parent
# Microseconds a call, round by round, from runs of the gate on a busy machine.
RECORDED = json.loads((ROOT / "tests/samples/gate_timings.json").read_text())


def recorded(name):
    return [Run(*(Timings([time / 1e6 for time in side]) for side in run)) for run in RECORDED[name]]


def steady(*ratios):
    return [Run(Timings([0.01] * 6), Timings([0.01 * ratio] * 6)) for ratio in ratios]


def decide(runs, threshold=0.2):
    remaining = iter(runs)
    (case,) = judge(["case"], threshold, lambda names: [next(remaining)])
    return case


@pytest.mark.parametrize(
    ("name", "threshold", "verdict", "n_runs"),
    [
        ("unchanged, while the machine's speed drifts", 0.2, Verdict.OK, 1),
        ("unchanged, with one bad run", 0.2, Verdict.OK, 3),
        ("30% slower", 0.2, Verdict.SLOWER, 2),
        ("30% slower", 0.5, Verdict.OK, 2),
    ],
)
def test_recorded_timings(name, threshold, verdict, n_runs):
    case = decide(recorded(name), threshold)
    assert (case.verdict, len(case.runs)) == (verdict, n_runs)


@pytest.mark.parametrize(
    ("ratios", "verdict"),
    [
        ([1.09], Verdict.OK),
        ([0.8], Verdict.FASTER),
        ([1.15, 1.19], Verdict.OK),
        ([1.21, 1.21], Verdict.SLOWER),
        ([3, 1, 1], Verdict.OK),
        ([1.3, 1.1, 1.3], Verdict.SLOWER),
        ([1.15, 1.3, 1.3], Verdict.SLOWER),
    ],
)
def test_it_takes_two_runs_to_fail(ratios, verdict):
    case = decide(steady(*ratios))
    assert (case.verdict, len(case.runs)) == (verdict, len(ratios))


def test_a_few_disturbed_rounds_do_not_count():
    assert Run(Timings([1] * 7), Timings([1, 9, 1, 1, 9, 9, 1])).ratio == 1


def test_only_cases_in_doubt_are_run_again():
    asked = []
    judge(["fine", "slow"], 0.2, lambda names: asked.append(names) or steady(*(1 + (n == "slow") for n in names)))
    assert asked == [["fine", "slow"], ["slow"]]


@pytest.mark.parametrize(
    ("runs", "verdict", "fails"),
    [
        ([Run(Timings(failure="no such function"), Timings([1]))] * 2, Verdict.NEW, False),
        ([Run(Timings(failure="killed"), Timings([1])), *steady(2, 2)], Verdict.SLOWER, True),
        ([Run(Timings([1]), Timings(skipped=True))], Verdict.BROKEN, True),
        ([Run(Timings(skipped=True), Timings(skipped=True))], Verdict.SKIPPED, False),
        ([Run(Timings([1]), Timings(failure="wrong answer"))], Verdict.BROKEN, True),
        ([*steady(2), *[Run(Timings(failure="crashed"), Timings([1]))] * 2], Verdict.BROKEN, True),
    ],
)
def test_cases_that_do_not_run(runs, verdict, fails):
    case = decide(runs)
    assert (case.verdict, case.fails) == (verdict, fails)
    assert ("FAILED: `case`" in report.as_markdown([case], "abc")) == fails


def test_reports_name_the_slow_case_first():
    cases = [Case("fine", 0.2, steady(1)), Case("a|b", 0.2, steady(1.3, 1.4))]
    lines = report.as_markdown(cases, "abc").splitlines()
    assert " ".join(lines[4].split()) == r"| `a\|b` | 10.0 | 13.5 | 1.35 | SLOWER | 1.30 1.40 |"
    assert "- FAILED: `a|b` is 35% slower, confirmed by a rerun. The limit is 20%." in lines
    found = json.loads(report.as_json(cases, "abc"))
    assert (found["passed"], [case["verdict"] for case in found["cases"]]) == (False, ["ok", "slower"])


@pytest.fixture
def run_on_two_builds(tmp_path):
    """Run a case on two stand-in packages, each a line of code."""
    shutil.copy(turns.CASES / "conftest.py", tmp_path)
    (tmp_path / "test_case.py").write_text(
        "def test_it(measure):\n    import product\n    assert measure(product.work) == 1\n"
    )

    def run(**sources):
        for name, source in sources.items():
            (tmp_path / name).mkdir()
            (tmp_path / name / "product.py").write_text(source)
        where = {"python": Path(sys.executable), "cases": tmp_path}
        (case,) = turns.collect(tmp_path / "new", "", **where).values()
        return turns.alternate(case, (tmp_path / "old", tmp_path / "new"), 0, **where)

    return run


def test_the_two_builds_take_turns(run_on_two_builds, tmp_path):
    log = tmp_path / "log"
    source = (
        "import time\ndef work():\n    with open({!r}, 'a') as log: log.write({!r})\n    time.sleep(0.02)\n    return 1"
    )
    run = run_on_two_builds(old=source.format(str(log), "o"), new=source.format(str(log), "n"))
    assert len(run.reference.seconds) == len(run.candidate.seconds) == 6
    assert log.read_text().endswith("noon" * 3)


@pytest.mark.parametrize(
    ("old", "new", "verdict", "cause"),
    [
        ("", "work = lambda: 1", Verdict.NEW, "has no attribute 'work'"),
        ("import os; work = lambda: os._exit(9)", "work = lambda: 1", Verdict.NEW, "ended with status 9"),
        ("work = lambda: 1", "work = lambda: 2", Verdict.BROKEN, "assert 2 == 1"),
    ],
)
def test_a_side_that_fails(run_on_two_builds, old, new, verdict, cause):
    run = run_on_two_builds(old=old, new=new)
    assert decide([run, run]).verdict == verdict
    assert cause in (run.reference.failure or run.candidate.failure)


def test_every_public_fit_function_and_estimator_has_a_case():
    source = "".join(file.read_text() for file in turns.CASES.glob("test_*.py"))
    exported = {name: getattr(flr, name) for name in flr.__all__}
    takes_data = [
        name
        for name, value in exported.items()
        if inspect.isfunction(value) and "X" in inspect.signature(value).parameters
    ]
    estimators = [name for name, value in exported.items() if inspect.isfunction(getattr(value, "fit", None))]
    assert {"ols", "Ridge"} <= {*takes_data, *estimators}
    assert [name for name in takes_data if f"flr.{name}(" not in source] == []
    assert [name for name in [*estimators, *flr.kernels.__all__] if f'"{name}"' not in source] == []


def test_an_unknown_ref_is_a_clear_error(tmp_path):
    (old_report := tmp_path / "report.json").write_text('{"passed": true}')
    command = [ROOT / "ci/compare-perf", "no-such-ref", "--json", old_report, "--markdown", tmp_path / "report.md"]
    result = subprocess.run(command, env=os.environ | {"PYTHON": sys.executable}, capture_output=True, text=True)
    assert json.loads(old_report.read_text()) == {"passed": False}
    assert result.returncode == 2
    assert result.stderr.startswith("compare-perf: unknown REF 'no-such-ref'")


def test_history_is_drawn_in_the_order_of_the_commits(tmp_path):
    for number, (commit, day, dirty, seconds) in enumerate([("b", 2, True, 1), ("b", 2, False, 2), ("a", 1, False, 4)]):
        result = {"seconds": seconds, "peers": {"lstsq": {"seconds": 8, "target": 3}}}
        run = {
            "commit_info": {"id": commit, "time": f"2026-01-0{day}T00:00:00+00:00", "dirty": dirty},
            "benchmarks": [{"name": "test_ols", "extra_info": result}],
        }
        (tmp_path / f"{number}.json").write_text(json.dumps(run))
    (axes,) = history.draw(history.load(tmp_path.glob("*.json"))).axes
    assert list(axes.lines[0].get_ydata()) == [2, 4, 8]
    assert {label.get_position()[0]: label.get_text() for label in axes.get_xticklabels()} == {0: "a", 1: "b", 2: "b+"}
