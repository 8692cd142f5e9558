"""Notices for the user, and the progress of long reads."""

from collections.abc import Callable
from contextvars import ContextVar

# Called with what is being read, and the share of it that is done.
listener: ContextVar[Callable[[str, float], None] | None] = ContextVar("fastlinreg_progress", default=None)


def report(activity: str, share: float) -> None:
    if (listen := listener.get()) is not None:
        listen(activity, share)


def notice(message: str) -> None:
    """Something was left out or assumed. Unless logging is set up otherwise, it goes to standard error."""
    import logging

    logging.getLogger("fastlinreg").warning(message)
