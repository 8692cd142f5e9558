"""Everything that was measured of a case, beside its limits."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from .accepted import Cost, factor, since
from .counts import Counts
from .timings import Pace, Timed

LIMITS = {"instructions": 0.03, "memory": 0.10}
_SLACK = {"memory": 4096}  # a few of Python's objects are a tenth of a tiny fit's bytes


class Verdict(StrEnum):
    BROKEN = "BROKEN"
    WORSE = "WORSE"
    ACCEPTED = "accepted"
    BETTER = "better"
    NEW = "new"
    SKIPPED = "skipped"
    OK = "ok"


@dataclass(frozen=True)
class Reference:
    label: str
    commit: str
    accepted_then: Sequence[Cost] = ()
    accepted_now: Sequence[Cost] = ()

    def costs(self, case: str, measure: str) -> list[Cost]:
        return since(self.accepted_then, self.accepted_now, case, measure)


@dataclass(frozen=True)
class Comparison:
    measure: str
    reference: Reference
    old: float
    new: float
    ratio: float
    limit: float  # of the ratio, with the accepted costs
    is_over: bool
    is_accepted: bool  # over, but for those
    is_better: bool


@dataclass
class Case:
    """`references` starts with REF, against which it is also timed."""

    name: str
    references: Sequence[Reference]
    counts: Counts | None = None
    earlier: dict[str, Counts] = field(default_factory=dict)  # by the references' labels
    timed: Timed | None = None

    @property
    def comparisons(self) -> list[Comparison]:
        found = [self._counted(measure, reference) for measure in LIMITS for reference in self.references]
        return [comparison for comparison in [self._timed(), *found] if comparison is not None]

    @property
    def breakage(self) -> tuple[str, str] | None:
        """Where it should have passed and did not, and why."""
        if self.counts and self.counts.failure:
            return "the working tree", self.counts.failure
        for label, counts in self.earlier.items():
            if counts.memory and not counts.instructions and self.counts and self.counts.instructions:
                return f"{label} under Callgrind, though not outside it", counts.failure or "It was skipped."
        if self.counts and self.counts.skipped and any(counts.memory for counts in self.earlier.values()):
            return "the working tree", "It was skipped."
        if not (self.timed and self.timed.pace is Pace.BROKEN):
            return None
        sides = [("the working tree", run.candidate) for run in self.timed.runs]
        sides += [(self.references[0].label, run.reference) for run in self.timed.runs]
        return next((where, side.failure or "It was skipped.") for where, side in sides if not side.seconds)

    @property
    def why_new(self) -> str | None:
        """REF's failure, if it could not run the case."""
        counts = self.earlier.get(self.references[0].label)
        if self.timed and self.timed.pace is Pace.NEW:
            return self.timed.runs[-1].reference.failure or "It was skipped."
        return counts.failure if counts else None

    @property
    def verdict(self) -> Verdict:
        comparisons = self.comparisons
        with_ref = [comparison for comparison in comparisons if comparison.reference == self.references[0]]
        findings = {
            Verdict.BROKEN: self.breakage,
            Verdict.WORSE: any(comparison.is_over for comparison in comparisons),
            Verdict.NEW: self.why_new,
            Verdict.ACCEPTED: any(comparison.is_accepted for comparison in with_ref),
            Verdict.BETTER: any(comparison.is_better for comparison in with_ref),
            Verdict.OK: comparisons,
        }
        return next((verdict for verdict, applies in findings.items() if applies), Verdict.SKIPPED)

    @property
    def fails(self) -> bool:
        return self.verdict in (Verdict.BROKEN, Verdict.WORSE)

    def start_timing(self, threshold: float) -> Timed:
        self.timed = Timed(threshold, accepted=factor(self.references[0].costs(self.name, "time")))
        return self.timed

    def _counted(self, measure: str, reference: Reference) -> Comparison | None:
        old = self.earlier.get(reference.label, Counts()).total(measure)
        if not (old and self.counts and (new := self.counts.total(measure))):
            return None
        usual, slack = 1 + LIMITS[measure], _SLACK.get(measure, 0)
        limit = usual * factor(reference.costs(self.name, measure))
        is_over, is_costlier = (new > max(old * ratio, old + slack) for ratio in (limit, usual))
        is_better = old > max(new * usual, new + slack)
        return Comparison(measure, reference, old, new, new / old, limit, is_over, is_costlier > is_over, is_better)

    def _timed(self) -> Comparison | None:
        if not (self.timed and self.timed.ratios):
            return None
        reference, pace, ratio, limit = self.references[0], self.timed.pace, self.timed.ratio, self.timed.limit
        old = statistics.median(seconds for run in self.timed.runs for seconds in run.reference.seconds)
        new = statistics.median(seconds for run in self.timed.runs for seconds in run.candidate.seconds)
        is_over, is_accepted = pace is Pace.SLOWER, limit / self.timed.accepted < ratio <= limit
        return Comparison("time", reference, old, new, ratio, limit, is_over, is_accepted, pace is Pace.FASTER)


def growth(old: Mapping[str, int], new: Mapping[str, int]) -> list[tuple[str, int]]:
    """The few functions that grew most, and by how much."""
    grown = sorted(((name, count - old.get(name, 0)) for name, count in new.items()), key=lambda pair: -pair[1])
    return [(name, extra) for name, extra in grown[:5] if extra > 0 and extra >= grown[0][1] / 20]
