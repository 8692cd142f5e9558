"""The library's own warnings and errors."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

from .._stored import public

WARNING_TOLERANCE = 1e-6  # a relative error
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_gathered: ContextVar[list[Warning] | None] = ContextVar("fastlinreg_warnings", default=None)


@public
class AccuracyWarning(UserWarning):
    """The coefficients' estimated relative error is above 1e-6."""


@public
class ConvergenceWarning(UserWarning):
    """An iterative solver stopped before it reached its tolerance."""


@public
class DivergenceError(ValueError):
    """A step size is too large for the data. The message names a safe one."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn from the line that called into the package, however deep this is."""
    if (gathered := _gathered.get()) is not None:
        gathered.append(category(message))
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def gathered_warnings() -> Iterator[list[Warning]]:
    """Keep the library's own warnings in a list. Unlike `catch_warnings`, this leaves other threads alone."""
    found: list[Warning] = []
    token = _gathered.set(found)
    try:
        yield found
    finally:
        _gathered.reset(token)
