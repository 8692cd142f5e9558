"""The instructions and the peak memory of cases on one build. Neither depends on how busy the machine is."""

import hashlib
import json
import platform
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from . import builds, callgrind
from .worker import Suite, Worker

_REPEATABLE = {
    **dict.fromkeys([f"{name}_NUM_THREADS" for name in ("FASTLINREG", "OMP", "OPENBLAS", "MKL", "NUMBA")], "1"),
    "POLARS_MAX_THREADS": "1",
    "FASTLINREG_SIMD": "",
    # Valgrind poses as another CPU. This lets it load what Numba compiled outside it.
    "NUMBA_CPU_NAME": "generic",
    # It emulates fused multiply-adds, slowly, and these kernels have none.
    **({"OPENBLAS_CORETYPE": "Sandybridge"} if platform.machine() == "x86_64" else {}),
}


@dataclass(frozen=True)
class Counts:
    """Of one case, each by function. They are empty if it did not run."""

    instructions: Mapping[str, int] = field(default_factory=dict)
    memory: Mapping[str, int] = field(default_factory=dict)
    lines: Mapping[str, int] = field(default_factory=dict)  # of Python that were run
    failure: str | None = None
    skipped: bool = False

    def total(self, measure: str) -> int | None:
        return sum(getattr(self, measure).values()) or None


@dataclass(frozen=True)
class Counting:
    suite: Suite
    requests: Path | None  # the library of Callgrind's requests, if instructions can be counted
    say: Callable[[str], None]

    def counts(self, build: Path, cases: Mapping[str, str], label: str, *, may_recall: bool) -> dict[str, Counts]:
        """`cases` has each one's identifier by its name. They may be recalled from a run with the same packages."""
        file, fingerprint = build / f"counts on {label}.json", self._fingerprint()
        records = json.loads(file.read_text()).get(fingerprint, {}) if file.exists() else {}
        counts = {name: Counts(**record) for name, record in records.items()}
        wanted = {name: own for name, own in cases.items() if not (may_recall and name in counts)}
        counts |= self._memory(build, wanted, label)
        running = {name: own for name, own in wanted.items() if counts[name].memory}
        for name, outcome in self._instructions(build, running, label):
            counts[name] = replace(counts[name], **outcome)
        records = {name: asdict(own) for name, own in counts.items() if not own.failure}
        file.write_text(json.dumps({fingerprint: records}))
        return counts

    def _memory(self, build: Path, cases: Mapping[str, str], label: str) -> Iterator[tuple[str, Counts]]:
        if not cases:
            return
        with Worker(self.suite, build, "memory", settings=_REPEATABLE) as worker:
            for done, (name, identifier) in enumerate(cases.items(), 1):
                self.say(f"Memory on {label}: {done}/{len(cases)} {name}")
                yield name, Counts(**worker.run(identifier))

    def _instructions(self, build: Path, cases: Mapping[str, str], label: str) -> Iterator[tuple[str, dict[str, Any]]]:
        if self.requests is None or not cases:
            return
        with tempfile.TemporaryDirectory() as dumps:
            command, settings = callgrind.command(Path(dumps)), _REPEATABLE | {"GATE_CALLGRIND": str(self.requests)}
            with Worker(self.suite, build, "instructions", under=command, settings=settings) as worker:
                for done, (name, identifier) in enumerate(cases.items(), 1):
                    self.say(f"Instructions on {label}: {done}/{len(cases)} {name}")
                    if "process" in (outcome := worker.run(identifier)):
                        outcome = {"instructions": callgrind.collect(Path(dumps), **outcome)}
                    yield name, outcome

    def _fingerprint(self) -> str:
        folders = self.suite.folder, builds.ROOT / "benchmarks", Path(__file__).parent
        sources = [file.read_bytes() for folder in folders for file in sorted(folder.glob("*.py"))]
        return hashlib.sha256(repr([sources, builds.environment_stamp(), self.requests]).encode()).hexdigest()
