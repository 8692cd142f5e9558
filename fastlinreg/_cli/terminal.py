"""Notices, warnings and progress, all on standard error."""

import logging
import os
import sys
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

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
def reporting(*, bar: bool = True) -> Iterator[None]:
    with ExitStack() as stack:
        logger, notices = logging.getLogger("fastlinreg"), _Notices()
        logger.addHandler(notices)
        stack.callback(logger.removeHandler, notices)
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr, flush=True)
        if bar and sys.stderr.isatty():
            stack.callback(listener.reset, listener.set(_Bar(stack)))
        yield


def show(text: str) -> None:
    """Letters that the terminal's encoding lacks are escaped."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def require_distinct(outputs: Iterable[str | None], inputs: Iterable[str | os.PathLike[str]]) -> None:
    taken = set(map(os.path.realpath, inputs))
    for output in filter(None, outputs):
        if os.path.realpath(output) in taken:
            raise ValueError(
                f"Writing {output!r} would overwrite a file that this run reads or writes. Give it another name."
            )
        taken.add(os.path.realpath(output))
