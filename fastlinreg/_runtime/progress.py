"""Notices for the user, and the progress of long jobs."""

import threading
from collections.abc import Callable
from contextvars import ContextVar

# Called with what is being done, and the share of it that is done.
listener: ContextVar[Callable[[str, float], None] | None] = ContextVar("fastlinreg_progress", default=None)


def report(activity: str, share: float) -> None:
    if (listen := listener.get()) is not None:
        listen(activity, share)


def notice(message: str) -> None:
    """Something was left out or assumed. Unless logging is set up otherwise, it goes to standard error."""
    import logging

    logging.getLogger("fastlinreg").warning(message)


class Progress:
    """Work of which threads do parts. With no total, nothing is reported."""

    def __init__(self, activity: str, total: int | None) -> None:
        self._activity, self._total, self._done, self._lock = activity, total, 0, threading.Lock()

    def advance(self, amount: int) -> None:
        if self._total:
            with self._lock:
                self._done += amount
                report(self._activity, min(self._done / self._total, 1))
