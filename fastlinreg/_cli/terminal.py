"""Results on standard output; notices, warnings and progress on standard error."""

import logging
import os
import sys
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TextIO

from .._runtime import listener

_SECONDS_BEFORE_A_BAR = 0.7


class _Bar:
    """It appears only once the work has proved to be long."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._start = stack, time.monotonic()
        self._progress: Any = None

    def __call__(self, activity: str, share: float) -> None:
        if self._progress is None and time.monotonic() - self._start >= _SECONDS_BEFORE_A_BAR:
            from rich.console import Console
            from rich.progress import Progress

            self._progress = self._stack.enter_context(
                Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            )
            self._task = self._progress.add_task(activity, total=1)
        if self._progress is not None:
            self._progress.update(self._task, description=activity, completed=share)


class _Notices(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            print(f"Note: {message}", file=sys.stderr, flush=True)


@contextmanager
def reporting() -> Iterator[None]:
    with ExitStack() as stack:
        logger, notices = logging.getLogger("fastlinreg"), _Notices()
        logger.addHandler(notices)
        stack.callback(logger.removeHandler, notices)
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr, flush=True)
        yield


@contextmanager
def progress(*, is_wanted: bool = True) -> Iterator[None]:
    with ExitStack() as stack:
        if is_wanted and sys.stderr.isatty():
            stack.callback(listener.reset, listener.set(_Bar(stack)))
        yield


def show(text: str, *, to_errors: bool = False) -> None:
    """Letters that the terminal's encoding lacks are escaped."""
    stream = sys.stderr if to_errors else standard_output()
    write_all(stream, (text + "\n").replace("\n", os.linesep).encode(stream.encoding or "utf-8", "backslashreplace"))


def standard_output() -> TextIO:
    if sys.stdout is None:
        raise OSError("Standard output is closed.")
    return sys.stdout


def write_all(stream: TextIO, data: bytes) -> None:
    """Past any buffer, so that a failure shows here. A raw write may take only some of the bytes, with no error."""
    stream.flush()
    if (buffer := getattr(stream, "buffer", None)) is None:  # a stream of text alone, as in a notebook
        stream.write(data.decode(stream.encoding or "utf-8"))
        return
    raw, rest = getattr(buffer, "raw", buffer), memoryview(data)
    while rest:
        if (n_written := raw.write(rest)) is None:  # a full pipe that does not block
            time.sleep(0.01)
        rest = rest[n_written or 0 :]


def require_distinct(outputs: Iterable[str | None], inputs: Iterable[str | os.PathLike[str]]) -> None:
    taken = set(map(os.path.realpath, inputs))
    for output in filter(None, outputs):
        if os.path.realpath(output) in taken:
            raise ValueError(
                f"Writing {output!r} would overwrite a file that this run reads or writes. Give it another name."
            )
        taken.add(os.path.realpath(output))
