"""Deciding from timings whether a case has become slower."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

_RUNS_TO_FAIL, _MAX_RUNS = 4, 5
# A thread gains little on a busy machine, so its loss would hide under a threshold that allows for noise.
_THRESHOLD_WITHOUT_THREADS = 0.1
_MIN_THREADED_SHARE = 0.2


class Pace(Enum):
    OK = auto()
    FASTER = auto()
    SLOWER = auto()
    NEW = auto()
    SKIPPED = auto()
    BROKEN = auto()


@dataclass(frozen=True)
class Timings:
    """One side's seconds a call, round by round, or why there are none."""

    seconds: Sequence[float] = ()
    failure: str | None = None
    skipped: bool = False
    threaded: float = 0  # the share of the CPU time that threads other than the caller's took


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
class Timed:
    threshold: float  # 0.2 allows 20% more time
    runs: list[Run] = field(default_factory=list)
    accepted: float = 1  # the factor of the costs that were intended

    @property
    def ratios(self) -> list[float]:
        return [ratio for run in self.runs if (ratio := run.ratio) is not None]

    @property
    def ratio(self) -> float:
        """The median of the runs that decided the case."""
        is_over = self.pace is Pace.SLOWER
        return statistics.median([own for own in self.ratios if (own > self.limit) == is_over] or self.ratios)

    @property
    def lost_threads(self) -> tuple[float, float] | None:
        """Each side's threaded share, if the candidate has lost most of it. Load only lowers it, so the most counts."""
        old = max((run.reference.threaded for run in self.runs), default=0)
        new = max((run.candidate.threaded for run in self.runs), default=0)
        return (old, new) if old >= _MIN_THREADED_SHARE and new < old / 4 else None

    @property
    def limit(self) -> float:
        """Of the ratio."""
        threshold = min(self.threshold, _THRESHOLD_WITHOUT_THREADS) if self.lost_threads else self.threshold
        return (1 + threshold) * self.accepted

    @property
    def pace(self) -> Pace | None:
        """None while it takes another run to tell.

        On a busy machine, a whole process can run a quarter slower than its twin, so it takes several runs over the
        limit to fail. Two within it clear a case. So does a first run under halfway to it, unless threads were lost.
        """
        if any(run.candidate.failure or (run.candidate.skipped and run.reference.seconds) for run in self.runs):
            return Pace.BROKEN
        if not self.runs:
            return None
        if not (ratios := self.ratios):
            if self.runs[0].candidate.skipped:
                return Pace.SKIPPED
            return Pace.NEW if len(self.runs) > 1 else None  # one failure of REF may be chance
        n_over = sum(ratio > self.limit for ratio in ratios)
        if n_over >= _RUNS_TO_FAIL:
            return Pace.SLOWER
        if len(ratios) - n_over >= 2 or (ratios[0] <= (1 + self.limit) / 2 and not self.lost_threads):
            return Pace.FASTER if max(ratios) < 1 / (1 + self.threshold) else Pace.OK
        # A reference that ran once and then failed leaves the doubt standing, which must not pass.
        return None if len(self.runs) < _MAX_RUNS else Pace.BROKEN


def judge(cases: Mapping[str, Timed], run_all: Callable[[Sequence[str]], Sequence[Run]]) -> None:
    """Run every case, and then those in doubt again, until the pace of each is known."""
    while undecided := [name for name, case in cases.items() if case.pace is None]:
        for name, run in zip(undecided, run_all(undecided), strict=True):
            cases[name].runs.append(run)
