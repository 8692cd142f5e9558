"""Counting and timing the cases on the builds, and again where there is doubt."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .counts import Counting
from .timings import Run, judge
from .turns import alternate
from .verdict import Case
from .worker import Suite, Worker

NOW = "the working tree"
_FIRST_SECONDS, _RERUN_SECONDS = 0.5, 3.0  # of timing, for each case


def count(cases: Mapping[str, Case], builds: Mapping[str, Path], counting: Counting) -> None:
    """`cases` are by their identifiers, and `builds` by their labels."""
    _count(cases, builds, counting, may_recall=True)
    # Some of Polars' work races even on one thread, and an old count may predate an update of the system.
    if doubtful := {identifier: case for identifier, case in cases.items() if case.fails}:
        _count(doubtful, builds, counting, may_recall=False)


def _count(cases: Mapping[str, Case], builds: Mapping[str, Path], counting: Counting, *, may_recall: bool) -> None:
    identifiers = {case.name: identifier for identifier, case in cases.items()}

    def on(label: str) -> None:
        found = counting.counts(builds[label], identifiers, label, may_recall=may_recall and label != NOW)
        for case in cases.values():
            if label == NOW:
                case.counts = found[case.name]
            else:
                case.earlier[label] = found[case.name]

    pool = ThreadPoolExecutor(len(builds))
    try:
        list(pool.map(on, builds))
    finally:
        pool.shutdown(wait=False)  # after Ctrl-C


def time(
    cases: Mapping[str, Case], pair: tuple[Path, Path], threshold: float, suite: Suite, say: Callable[[str], None]
) -> None:
    """`pair` is REF's build and the working tree's."""
    identifiers, seconds = {case.name: identifier for identifier, case in cases.items()}, _FIRST_SECONDS

    def sweep(names: Sequence[str]) -> list[Run]:
        """New processes each time, since where their memory lies can favour one."""
        nonlocal seconds
        runs = []
        with Worker(suite, pair[0], "time") as old, Worker(suite, pair[1], "time") as new:
            for done, name in enumerate(names, 1):
                runs.append(alternate(identifiers[name], old, new, seconds))
                say(f"Time: {done}/{len(names)} {name}" + (f" {ratio:.2f}" if (ratio := runs[-1].ratio) else ""))
        seconds = _RERUN_SECONDS
        return runs

    judge({case.name: case.start_timing(threshold) for case in cases.values()}, sweep)
