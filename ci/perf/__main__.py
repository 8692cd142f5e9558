"""Build REF and the working tree, and time the cases in benchmarks/gate on both, in turns.

Exits with 1 if a case is slower or broken, and with 2 if the comparison could not be made.
"""

import argparse
import math
import sys
import time
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import builds, report, turns
from .verdict import Run, judge

# The cases share one allowance, so adding more shortens each one's run, not the gate's ten minutes.
_TOTAL_SECONDS = 420
_MAX_SECONDS_A_RUN = 2.0
_START_UP_SECONDS = 1.5
_SHARE_FOR_A_SWEEP = 0.6  # of the time left; the rest is for reruns


def main() -> int:
    arguments = _parse()
    try:
        for path in (arguments.markdown, arguments.json):  # an old report must not pass for this run's
            path.parent.mkdir(parents=True, exist_ok=True)
        arguments.markdown.write_text("The comparison did not finish.\n")
        arguments.json.write_text('{"passed": false}')
        return _compare(arguments)
    except (builds.SetupError, OSError) as error:
        _say(f"compare-perf: {error}")
    except Exception:  # left alone, it would exit with 1, which means slower
        traceback.print_exc()
    return 2


def _compare(arguments: argparse.Namespace) -> int:
    commit = builds.resolve(arguments.ref)
    _say("Building whatever is not cached. From nothing, that takes about two minutes.")
    builds.prepare_environment()
    pair = builds.build(builds.files_at(commit), "REF"), builds.build(builds.working_files(), "The working tree")
    identifiers, deadline = turns.collect(pair[1], arguments.k), time.monotonic() + _TOTAL_SECONDS
    cases = judge(
        list(identifiers), arguments.threshold / 100, lambda names: _sweep(names, identifiers, pair, deadline)
    )

    table = report.as_markdown(cases, commit)
    arguments.markdown.write_text(table)
    arguments.json.write_text(report.as_json(cases, commit))
    print(table)
    if time.monotonic() > deadline:
        _say("The gate overran its time, even with the fewest rounds. Make the slowest cases smaller.")
    if any(case.fails for case in cases):
        return 1
    if arguments.ref is None and not arguments.k and not any(case.ratios for case in cases):
        raise builds.SetupError("the pinned commit runs no case, so it guards nothing. Move the pin.")
    return 0


def _sweep(names: Sequence[str], identifiers: Mapping[str, str], pair: tuple[Path, Path], deadline: float) -> list[Run]:
    end = time.monotonic() + _SHARE_FOR_A_SWEEP * (deadline - time.monotonic())
    runs = []
    for done, name in enumerate(names):
        allowance = (end - time.monotonic()) / (len(names) - done) - _START_UP_SECONDS
        runs.append(turns.alternate(identifiers[name], pair, min(allowance, _MAX_SECONDS_A_RUN)))
        _say(f"{done + 1}/{len(names)} {name}" + ("" if runs[-1].ratio is None else f": {runs[-1].ratio:.2f}"))
    return runs


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("ci/compare-perf", description=__doc__)
    add = parser.add_argument
    add("ref", nargs="?", metavar="REF", help="a commit, branch or tag (default: the one in ci/perf-reference)")
    add("--threshold", type=float, default=20, metavar="PERCENT", help="the slowdown allowed (default: 20)")
    add("-k", default="", metavar="EXPRESSION", help="run only the cases that match, as in pytest")
    for option, suffix in (("--markdown", "md"), ("--json", "json")):
        default = builds.HOME / f"report.{suffix}"
        add(option, type=Path, default=default, metavar="FILE", help=f"default: {default.relative_to(builds.ROOT)}")
    arguments = parser.parse_args()
    if not 1 <= arguments.threshold < math.inf:
        parser.error("--threshold is in per cent, and at least 1: for 20%, write 20")
    return arguments


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


if __name__ == "__main__":
    sys.exit(main())
