"""Limits on the BLAS's own threads, which are always put back as they were found.

Most libraries have one limit for the process, so concurrent callers share it: the least that any
of them asks for, and never more than it was before. MKL and OpenBLAS on OpenMP have one for each thread.
"""

import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any


class _SharedLimit:
    """One library's limit for the whole process."""

    def __init__(self, library: Any) -> None:
        self._get: Callable[[], int | None] = library.get_num_threads
        self._set: Callable[[int], None] = library.set_num_threads
        if library.internal_api == "openblas":
            # threadpoolctl gives this limit to the first thread that sets it, and silently ignores
            # the others: the one that would put it back, and the user's. So ask OpenBLAS itself.
            getter = next(name for name in library.check_symbols if hasattr(library.dynlib, name))
            self._get = getattr(library.dynlib, getter)
            self._set = getattr(library.dynlib, getter.replace("_get_", "_set_"))
        self._original = 1
        self._held_at: int | None = None

    def hold(self, n: int | None) -> None:
        """Keep to at most n threads. None lets go."""
        current = self._get() or 1
        if current != self._held_at:  # the user's own choice, perhaps made meanwhile
            self._original = current
        wanted = min(self._original, n or self._original)
        if wanted != current:
            self._set(wanted)
        self._held_at = n and wanted


_lock = threading.Lock()
_requests: list[int] = []
_own = threading.local()


@cache
def blas_libraries() -> list[Any]:
    """NumPy and SciPy may each bundle a BLAS. Both must be loaded to be found."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@cache
def _by_scope() -> tuple[list[_SharedLimit], list[Any]]:
    """The limits of the process, and the libraries that have one for each thread."""
    local = [
        library
        for library in blas_libraries()
        if library.internal_api == "mkl" or (library.internal_api == "openblas" and library.threading_layer == "openmp")
    ]
    return [_SharedLimit(library) for library in blas_libraries() if library not in local], local


def blas_threads(n: int) -> AbstractContextManager[None]:
    """Setting the limits takes tens of microseconds, so it is skipped where this thread already holds one as low."""
    return nullcontext() if getattr(_own, "limit", math.inf) <= n else _held_to(n)


@contextmanager
def _held_to(n: int) -> Iterator[None]:
    outer = getattr(_own, "limit", math.inf)
    with _lock:
        found = [(library, library.num_threads or 1) for library in _by_scope()[1]]
        _requests.append(n)
        _apply()
    try:
        _own.limit = n
        for library, before in found:
            library.set_num_threads(min(n, before))
        yield
    finally:
        _own.limit = outer
        for library, before in found:
            library.set_num_threads(before)
        with _lock:
            if n in _requests:  # a fork clears them
                _requests.remove(n)
                _apply()


def blas_threads_here(n: int) -> AbstractContextManager[None]:
    """For a helper of a caller that holds the process's limit: only a thread's own limit is left to set."""
    return blas_threads(n) if _by_scope()[1] else nullcontext()


def _apply() -> None:
    least = min(_requests, default=None)
    for limit in _by_scope()[0]:
        limit.hold(least)


def _forget_other_threads() -> None:
    global _lock
    _lock, _own.limit = threading.Lock(), math.inf
    if _requests:
        _requests.clear()
        _apply()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
