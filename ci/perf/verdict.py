"""Deciding from timings whether a case has become slower."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

_MAX_RUNS = 3


class Verdict(StrEnum):
    OK = "ok"
    FASTER = "faster"
    SLOWER = "SLOWER"
    NEW = "new"
    SKIPPED = "skipped"
    BROKEN = "BROKEN"


@dataclass(frozen=True)
class Timings:
    """One side's seconds a call, round by round, or why there are none."""

    seconds: Sequence[float] = ()
    failure: str | None = None
    skipped: bool = False


@dataclass(frozen=True)
class Run:
    """One case in two fresh processes, which took turns."""

    reference: Timings
    candidate: Timings

    @property
    def ratio(self) -> float | None:
        """The median ratio of neighbouring rounds. A busy spell slows both of a pair, and so cancels."""
        if not (self.reference.seconds and self.candidate.seconds):
            return None
        return statistics.median(
            new / old for old, new in zip(self.reference.seconds, self.candidate.seconds, strict=True)
        )


@dataclass
class Case:
    name: str
    threshold: float  # 0.2 allows 20% more time
    runs: list[Run] = field(default_factory=list)

    @property
    def ratios(self) -> list[float]:
        return [ratio for run in self.runs if (ratio := run.ratio) is not None]

    @property
    def verdict(self) -> Verdict | None:
        """None while it takes another run to tell.

        Two runs over the threshold make a case slower, and two within it clear it. So does one
        within half of it: nearer than that, noise could be hiding a slowdown.
        """
        if any(run.candidate.failure or (run.candidate.skipped and run.reference.seconds) for run in self.runs):
            return Verdict.BROKEN
        if not self.runs:
            return None
        if not (ratios := self.ratios):
            if self.runs[0].candidate.skipped:
                return Verdict.SKIPPED
            return Verdict.NEW if len(self.runs) > 1 else None  # one failure of REF may be chance
        n_over = sum(ratio > 1 + self.threshold for ratio in ratios)
        if n_over >= 2:
            return Verdict.SLOWER
        if len(ratios) - n_over >= 2 or ratios[0] <= 1 + self.threshold / 2:
            return Verdict.FASTER if max(ratios) < 1 / (1 + self.threshold) else Verdict.OK
        # A reference that ran once and then failed leaves the doubt standing, which must not pass.
        return None if len(self.runs) < _MAX_RUNS else Verdict.BROKEN

    @property
    def fails(self) -> bool:
        return self.verdict in (Verdict.SLOWER, Verdict.BROKEN)


def judge(names: Sequence[str], threshold: float, run_all: Callable[[Sequence[str]], Sequence[Run]]) -> list[Case]:
    """Run every case, and then those in doubt again, until each has a verdict."""
    cases = [Case(name, threshold) for name in names]
    while undecided := [case for case in cases if case.verdict is None]:
        for case, run in zip(undecided, run_all([case.name for case in undecided]), strict=True):
            case.runs.append(run)
    return cases
