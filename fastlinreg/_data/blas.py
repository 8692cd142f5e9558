"""Limits on the BLAS's own threads.

A limit is process-wide, so concurrent callers share one: the least that any of them asks for,
and never more than the process had before.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_requests: list[int] = []
_original: list[int] = []


@cache
def blas_libraries() -> list[Any]:
    """NumPy and SciPy may each bundle a BLAS. Both must be loaded to be found."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def blas_threads(n: int) -> Iterator[None]:
    with _lock:
        if not _requests:
            _original[:] = [library.num_threads or 1 for library in blas_libraries()]
        _requests.append(n)
        _apply()
    try:
        yield
    finally:
        with _lock:
            if n in _requests:  # a fork clears them
                _requests.remove(n)
                _apply()


def _apply() -> None:
    for library, original in zip(blas_libraries(), _original, strict=True):
        wanted = min([original, *_requests])
        if library.num_threads != wanted:
            library.set_num_threads(wanted)


def _forget_other_threads() -> None:
    global _lock
    _lock = threading.Lock()
    if _requests:
        _requests.clear()
        _apply()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
