"""Build REF and the working tree, and time the cases in benchmarks/gate on both, in turns.

Exits with 1 if a case is slower or broken, and with 2 if the comparison could not be made.
"""

import argparse
import math
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import builds, report, turns
from .verdict import Run, judge

# The cases share one allowance, so adding more shortens each one's run, not the gate's ten minutes.
_TOTAL_SECONDS = 420
_MAX_SECONDS_A_RUN = 2.5
_START_UP_SECONDS = 1.5
_SHARE_FOR_A_SWEEP = 0.6  # of the time left; the rest is for reruns


def main() -> int:
    arguments = _parse()
    outputs = {arguments.markdown: report.as_markdown, arguments.json: report.as_json}
    try:
        commit = builds.resolve(arguments.ref)
        for path in outputs:  # an old report must not pass for this run's
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("")
        _say("Setting up. The first time takes about two minutes.")
        builds.prepare_environment()
        pair = builds.build(builds.files_at(commit), "REF"), builds.build(builds.working_files(), "The working tree")
        identifiers = turns.collect(pair[1], arguments.k)
    except (builds.SetupError, OSError) as error:
        _say(f"compare-perf: {error}")
        return 2

    deadline = time.monotonic() + _TOTAL_SECONDS
    cases = judge(
        list(identifiers), arguments.threshold / 100, lambda names: _sweep(names, identifiers, pair, deadline)
    )
    for path, render in outputs.items():
        path.write_text(render(cases, commit))
    print(report.as_markdown(cases, commit))
    return int(any(case.fails for case in cases))


def _sweep(names: Sequence[str], identifiers: Mapping[str, str], pair: tuple[Path, Path], deadline: float) -> list[Run]:
    allowance = _SHARE_FOR_A_SWEEP * (deadline - time.monotonic()) / len(names) - _START_UP_SECONDS
    runs = []
    for number, name in enumerate(names, 1):
        runs.append(turns.alternate(identifiers[name], pair, min(allowance, _MAX_SECONDS_A_RUN)))
        _say(f"{number}/{len(names)} {name}" + ("" if runs[-1].ratio is None else f": {runs[-1].ratio:.2f}"))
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
