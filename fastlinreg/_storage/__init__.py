"""Saving and loading models. docs/saved-models.md describes the format."""

import os
from typing import Any

from .archive import read_archive, write_archive
from .atomic import replacing
from .records import from_record, to_record

__all__ = ["load", "save"]


def save(obj: Any, path: str | os.PathLike[str]) -> None:
    """Save a Fit, Fits, KernelFit, Moments, LMS or RLS, in a file that every later release will load.

    The file holds no code. It is replaced in one step, so a failure leaves any old one as it was.
    """
    record = to_record(obj)
    with replacing(path) as file:
        write_archive(record, file)


def load(path: str | os.PathLike[str]) -> Any:
    """Load what `save` saved. A model keeps its names, encoding and degree, and a filter resumes bit for bit."""
    record = read_archive(path)
    try:
        return from_record(record)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{os.fspath(path)!r} is damaged: its contents do not fit together ({error!r}).") from None
