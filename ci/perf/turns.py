"""Running one case on two builds, which take turns round by round.

A machine's speed drifts by more than the threshold within seconds, so only timings taken
milliseconds apart can be compared. Each build runs the case under pytest-benchmark in a process of
its own, and waits on a pipe before every round. benchmarks/gate/conftest.py is the other end:

    it sends        then waits for
    True            "warm up"
    seconds a call  (rounds, iterations)
    True            "go", once for each round
    True            "finish"
    its Timings, as a dict. It sends that in place of any other answer if it fails.
"""

import os
import subprocess
import tempfile
from contextlib import closing, suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from .builds import PYTHON, ROOT, SetupError
from .verdict import Run, Timings

CASES = ROOT / "benchmarks/gate"
_ROUND_SECONDS = 0.01  # quicker calls are repeated to fill a round
_MIN_ROUNDS, _MAX_ROUNDS = 6, 200
_PATIENCE_SECONDS = 90
_NO_TESTS = 5  # pytest's exit status


def collect(build: Path, keyword: str, python: Path = PYTHON, cases: Path = CASES) -> dict[str, str]:
    """The cases' names, each with its pytest ID. `keyword` selects among them as pytest's -k does."""
    command = _pytest(python, cases, "--collect-only", "--disable-warnings", "-k", keyword)
    result = subprocess.run(command, cwd=cases, env=_environment(build), capture_output=True, text=True)
    if result.returncode == _NO_TESTS:
        raise SetupError(f"no case matches -k {keyword!r}.")
    if result.returncode:
        raise SetupError(f"the cases could not be loaded:\n{result.stderr.strip() or result.stdout[-3000:]}")
    names: dict[str, str] = {}
    for identifier in (line for line in result.stdout.splitlines() if "::" in line):
        name = identifier.split("::", 1)[1].removeprefix("test_")
        if names.setdefault(name, identifier) != identifier:
            raise SetupError(f"two cases are named {name}.")
    return names


def alternate(case: str, builds: tuple[Path, Path], seconds: float, python: Path = PYTHON, cases: Path = CASES) -> Run:
    """Time a case on the reference and the candidate build, for about `seconds` in all."""
    with closing(_Side(case, builds[0], python, cases)) as old, closing(_Side(case, builds[1], python, cases)) as new:
        ready = [side for side in (old, new) if side.wait()]
        estimates = [side.ask("warm up") for side in ready]
        if estimates := [estimate for estimate in estimates if estimate is not None]:
            iterations = max(1, round(_ROUND_SECONDS / min(estimates)))
            pairs = int(seconds / (iterations * sum(estimates)) / 2) if len(estimates) == 2 else 0
            rounds = min(max(2 * pairs, _MIN_ROUNDS), _MAX_ROUNDS)
            for side in ready:
                side.ask((rounds, iterations))
            for number in range(rounds):
                for side in ready[:: 1 if number % 2 else -1]:  # neither side is always first
                    side.ask("go")
        return Run(old.finish(), new.finish())


class _Side:
    """One build's process. Once it has failed or ended, its answers are None."""

    def __init__(self, case: str, build: Path, python: Path, cases: Path) -> None:
        self._pipe, theirs = Pipe()
        self._output = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._outcome: dict[str, Any] | None = None
        with theirs:
            self._process = subprocess.Popen(
                _pytest(python, cases, case),
                cwd=cases,
                env=_environment(build) | {"GATE_PIPE": str(theirs.fileno())},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=subprocess.STDOUT,
            )

    def ask(self, message: object) -> Any:
        if self._outcome is None:
            with suppress(OSError):  # if it has died, `wait` says so
                self._pipe.send(message)
        return self.wait()

    def wait(self) -> Any:
        if self._outcome is not None:
            return None
        try:
            answer = self._pipe.recv() if self._pipe.poll(_PATIENCE_SECONDS) else {"failure": "It timed out."}
        except (EOFError, OSError):
            status = self._process.wait()
            self._output.seek(0)
            answer = {"failure": f"Its process ended with status {status}.\n{self._output.read()[-2000:]}"}
        if not isinstance(answer, dict):
            return answer
        self._outcome = answer
        return None

    def finish(self) -> Timings:
        self.ask("finish")
        return Timings(**self._outcome or {"failure": "It measured more than once."})

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._pipe.close()
        self._output.close()


def _pytest(python: Path, cases: Path, *arguments: str) -> list[str]:
    isolated = ["--rootdir", str(cases), "--confcutdir", str(cases), "-c", os.devnull, "-p", "no:cacheprovider"]
    return [str(python), "-P", "-m", "pytest", "--quiet", "--tb=short", *isolated, *arguments]


def _environment(build: Path) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    return inherited | {
        "PYTHONPATH": os.pathsep.join([str(build), str(ROOT / "benchmarks")]),
        "PYTHONHASHSEED": "0",
        # Otherwise one side's idle BLAS threads would spin through the other's turn.
        "OPENBLAS_THREAD_TIMEOUT": "16",
    }
