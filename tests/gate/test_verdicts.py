"""The gate's decisions, on recorded timings and on counts, and its reports."""

import json
from itertools import cycle
from pathlib import Path

import history
import pytest
from perf import accepted, callgrind, report
from perf.builds import SetupError
from perf.counts import Counts
from perf.timings import Pace, Run, Timed, Timings, judge
from perf.verdict import Case, Reference, Verdict

# Microseconds a call, round by round, from runs of the gate on a busy machine.
RECORDED = json.loads((Path(__file__).parents[1] / "samples/gate_timings.json").read_text())
REF = Reference("REF", "a" * 40)


def recorded(name):
    return [Run(*(Timings([time / 1e6 for time in side]) for side in run)) for run in RECORDED[name]]


def steady(*ratios, threaded=(0, 0)):
    old, new = threaded
    return [Run(Timings([0.01] * 6, threaded=old), Timings([0.01 * ratio] * 6, threaded=new)) for ratio in ratios]


def decide(runs, threshold=0.2, case=None):
    remaining, timed = cycle(runs), case.start_timing(threshold) if case else Timed(threshold)
    judge({"case": timed}, lambda names: [next(remaining)])
    return timed


@pytest.mark.parametrize(
    ("name", "threshold", "pace", "n_runs"),
    [
        ("unchanged, while the machine's speed drifts", 0.2, Pace.OK, 1),
        ("unchanged, with one bad run", 0.2, Pace.OK, 3),
        ("30% slower", 0.2, Pace.SLOWER, 4),
        ("30% slower", 0.5, Pace.OK, 2),
    ],
)
def test_recorded_timings(name, threshold, pace, n_runs):
    case = decide(recorded(name), threshold)
    assert (case.pace, len(case.runs)) == (pace, n_runs)


@pytest.mark.parametrize(
    ("ratios", "pace"),
    [
        ([1.09], Pace.OK),
        ([0.8], Pace.FASTER),
        ([1.15, 1.19], Pace.OK),
        ([1.21] * 4, Pace.SLOWER),
        ([3, 3, 3, 1, 1], Pace.OK),
        ([1.3, 1, 1.3, 1.3, 1.3], Pace.SLOWER),
        ([1.3, 1.15, 1.3, 1.15], Pace.OK),
        ([1.15, 1.3, 1.3, 1.3, 1.3], Pace.SLOWER),
    ],
)
def test_it_takes_four_runs_to_fail(ratios, pace):
    case = decide(steady(*ratios))
    assert (case.pace, len(case.runs)) == (pace, len(ratios))


def test_the_change_that_is_shown_agrees_with_the_verdict():
    assert decide(steady(3, 3, 3, 1.1, 1.1)).ratio == pytest.approx(1.1)


@pytest.mark.parametrize(
    ("ratio", "threaded", "fails"),
    [(1.15, (0.3, 0), True), (1.05, (0.5, 0), False), (1.4, (0.5, 0.2), False), (1.4, (0.1, 0), False)],
)
def test_a_lost_thread_does_not_hide_under_a_wide_threshold(ratio, threaded, fails):
    case = Case("case", [REF], timed=decide(steady(ratio, threaded=threaded), 0.5))
    assert case.fails == fails
    summary = report.summary([case])
    assert ("It has lost threads: their share of the work fell from 30% to 0%" in summary) == fails
    assert ("`case` passes, but has lost threads" in summary) == (threaded == (0.5, 0))


def test_one_lucky_run_does_not_clear_a_lost_thread():
    assert decide(steady(1, 1.4, 1.4, 1.4, 1.4, threaded=(0.5, 0))).pace == Pace.SLOWER


def test_a_few_disturbed_rounds_do_not_count():
    assert Run(Timings([1] * 7), Timings([1, 9, 1, 1, 9, 9, 1])).ratio == 1


def test_only_cases_in_doubt_are_run_again():
    asked, cases = [], {"fine": Timed(0.2), "slow": Timed(0.2)}
    judge(cases, lambda names: asked.append(names) or steady(*(1 + (n == "slow") for n in names)))
    assert asked == [["fine", "slow"], *[["slow"]] * 3]


@pytest.mark.parametrize(
    ("runs", "pace", "fails"),
    [
        ([Run(Timings(failure="no such function"), Timings([1]))] * 2, Pace.NEW, False),
        ([Run(Timings(failure="killed"), Timings([1])), *steady(2, 2, 2, 2)], Pace.SLOWER, True),
        ([Run(Timings([1]), Timings(skipped=True))], Pace.BROKEN, True),
        ([Run(Timings(skipped=True), Timings(skipped=True))], Pace.SKIPPED, False),
        ([Run(Timings([1]), Timings(failure="wrong answer"))], Pace.BROKEN, True),
        ([*steady(2), *[Run(Timings(failure="crashed"), Timings([1]))] * 4], Pace.BROKEN, True),
    ],
)
def test_cases_that_do_not_run(runs, pace, fails):
    case = Case("case", [REF], timed=decide(runs))
    assert (case.timed.pace, case.fails) == (pace, fails)
    assert ("**FAILED:**" in report.summary([case])) == fails


def counts(instructions, memory=1_000_000):
    return Counts({"kernel": instructions - 100, "other": 100}, {"fit": memory}, {"fit": 10})


def counted(now, ref, release=None, lines="", in_ref="", name="ols[tall]"):
    """`lines` are the working tree's accepted costs, and `in_ref` those that REF has too."""
    costs = accepted.parse(lines)
    references = [Reference("REF", "a" * 40, accepted.parse(in_ref), costs)]
    return Case(
        name, [*references, Reference("release", "b" * 40, (), costs)], now, {"REF": ref, "release": release or ref}
    )


@pytest.mark.parametrize(
    ("now", "ref", "verdict"),
    [
        (counts(1029), counts(1000), Verdict.OK),
        (counts(1031), counts(1000), Verdict.WORSE),
        (counts(960), counts(1000), Verdict.BETTER),
        (counts(1000, 1_099_000), counts(1000), Verdict.OK),
        (counts(900, 1_101_000), counts(1000), Verdict.WORSE),
        (counts(1000, 4_000), counts(1000, 2_000), Verdict.OK),
        (Counts(memory={"fit": 2_000_000}), Counts(memory={"fit": 1_000_000}), Verdict.WORSE),  # without Valgrind
        (counts(1000), Counts(failure="E no such function"), Verdict.NEW),
        (Counts(failure="wrong answer"), counts(1000), Verdict.BROKEN),
        (counts(1000), Counts(memory={"fit": 1_000_000}, failure="It timed out."), Verdict.BROKEN),
        (Counts(skipped=True), counts(1000), Verdict.BROKEN),
        (Counts(skipped=True), Counts(skipped=True), Verdict.SKIPPED),
    ],
)
def test_the_limits_on_counts(now, ref, verdict):
    assert counted(now, ref).verdict == verdict


def test_small_costs_add_up_against_the_release():
    case = counted(counts(1040), counts(1020), counts(1000))
    assert case.fails
    assert "+4.0% against release, from 1 k to 1.04 k. The limit is +3.0%." in report.summary([case])
    assert counted(counts(1040), Counts(failure="E crashed"), counts(1000)).fails


LINE = "ridge, ols[t*], *[tall] | instructions | +20% | It checks for NaN."


def test_one_line_accepts_a_cost_once():
    assert (case := counted(counts(1200), counts(1000), lines=LINE)).verdict == Verdict.ACCEPTED
    assert "may take 20% more instructions: It checks for NaN." in report.summary([case])
    assert counted(counts(1250), counts(1000), lines=LINE).fails
    assert counted(counts(1200, 2_000_000), counts(1000), lines=LINE).fails
    assert counted(counts(1200), counts(1000), lines=LINE, name="olst").fails
    # Once it has been merged, it still answers for the release, and buys nothing more, even in other words.
    merged = {"lines": LINE, "in_ref": LINE.replace("NaN", "gaps").replace("ridge, ols[t*]", "ols[tall]")}
    assert counted(counts(1200), counts(1200), counts(1000), **merged).verdict == Verdict.OK
    assert counted(counts(1100), counts(1000), counts(1000), **merged).fails
    assert not counted(counts(1440), counts(1200), counts(1000), f"{LINE}\n{LINE}", LINE).fails


def test_a_line_accepts_time():
    case = counted(counts(1000), counts(1000), lines="ols[tall] | time | +50% | It has lost a thread, to gain a digit.")
    decide(steady(1.5, threaded=(0.5, 0)), case=case)
    assert case.verdict == Verdict.ACCEPTED
    assert Case("noisy", [REF], timed=decide(steady(3, 1, 1))).verdict == Verdict.OK


@pytest.mark.parametrize("line", ["ols | memory | +5% |", "ols | speed | +5% | Why.", "ols | time | 1.05 | Why."])
def test_a_line_needs_a_measure_a_cost_and_a_reason(line):
    with pytest.raises(SetupError, match="line 3 of ci/perf-accepted"):
        accepted.parse(f"# A comment\n\n{line}")


def test_a_line_must_name_cases():
    accepted.require_cases(accepted.parse(LINE), ["ridge", "ols[tall]"])
    with pytest.raises(SetupError, match="a line for 'ridge', but no case"):
        accepted.require_cases(accepted.parse(LINE), ["ridge[wide]", "ols[tall]"])


def test_reports_name_the_case_and_the_functions():
    grown = Counts({"kernel": 950, "other": 100}, {"fit": 1_000_000, "copy": 8_000_000}, {"fit": 14})
    cases = [counted(counts(1000), counts(1000), name="fine"), counted(grown, counts(1000), name="a|b")]
    cases[1].timed = decide(steady(1.3, 1.4))
    lines = [" ".join(line.split()) for line in report.summary(cases).splitlines()]
    assert (
        lines[4]
        == r"| `a\|b` | WORSE | 13.5 ms | **+35%** | 1.05 k | **+5.0%** | **+5.0%** | 9 MB |" + 2 * " **9.0x** |"
    )
    causes = ["Each run: +30%, +40%, +30%, +40%", "`kernel`: +50", "`fit`: +4 in lines of Python run", "`copy`: +8 MB"]
    assert [line[2:] for line in lines if line.startswith(("- `", "- Each"))] == causes
    assert lines[-1].startswith("**FAILED:** 1 WORSE, 1 ok.")
    assert ["`fine`" in text for text in (report.summary(cases), report.as_markdown(cases))] == [False, True]
    found = json.loads(report.as_json(cases))
    assert (found["passed"], [case["verdict"] for case in found["cases"]]) == (False, ["ok", "worse"])


def test_a_dump_is_read_by_function_without_the_callees():
    dump = """events: Ir
ob=/lib/simd.cpython-311.so
fn=gram.constprop.0
0 70
cfn=memcpy
calls=2 0
0 500
0 5
fn=__pyx_pw_10fastlinreg_8_kernels_4simd_13gram
0 25
fn=0x0000000000001230
0 9
ob=???
fn=0x0000000000002010
0 40
totals: 149"""
    found = callgrind.by_function(dump.splitlines(), {0x1000: "steps", 0x2000: "sweep"})
    assert found == {"gram (simd)": 100, "unnamed code (simd)": 9, "sweep (Numba)": 40}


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


def test_history_has_the_counts(tmp_path):
    for day, totals in enumerate([{"ols": 200}, {"ols": 210, "rolling": 50}, {"ols": 100, "rolling": 60}], 1):
        about = {"id": str(day), "time": f"2026-01-0{day}T00:00:00+00:00", "dirty": False}
        cases = {case: {"instructions": total, "memory": 7} for case, total in totals.items()}
        (tmp_path / f"{day}.json").write_text(json.dumps({"commit_info": about, "counts": cases}))
    instructions, memory = history.draw(history.load(tmp_path.glob("*.json"))).axes
    lines = {line.get_label(): line.get_xydata().tolist() for line in instructions.lines}
    assert lines == {"rolling +20%": [[1, 1], [2, 1.2]], "ols -50%": [[0, 1], [1, 1.05], [2, 0.5]]}
    assert memory.get_title().startswith("Memory in each case")
