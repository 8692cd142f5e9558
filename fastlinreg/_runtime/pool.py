"""Running the blocks of a pass on threads, with results that do not depend on the threads."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar

from .._base import T
from .blas import blas_threads, blas_threads_here
from .cores import thread_count

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

U = TypeVar("U")
# Inside a task: whether Ctrl-C has stopped the caller, who then waits for the helpers' tasks to end.
_outer_interrupted: ContextVar[threading.Event | None] = ContextVar("fastlinreg_nested", default=None)


class _Helpers:
    """One pool for the process, so concurrent fits share its threads rather than multiply them."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._pool: ThreadPoolExecutor | None = None
        self._size = 0

    def invite(self, work: Callable[[], None], n: int) -> None:
        """Up to n helpers will call `work`: soon, late or never."""
        from concurrent.futures import ThreadPoolExecutor

        # No thread can start at interpreter exit, or past the system's limit.
        with self._lock, suppress(RuntimeError):
            if self._pool is None or self._size < n:
                self._pool, self._size = ThreadPoolExecutor(n, "fastlinreg"), n
            for _ in range(n):
                self._pool.submit(partial(copy_context().run, work))


_helpers = _Helpers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.reset)


def stop_if_interrupted() -> None:
    """For a long task to call now and then."""
    if (outer := _outer_interrupted.get()) is not None and outer.is_set():
        raise InterruptedError("the work that this is part of was abandoned")


def for_each(task: Callable[[int], None], n: int) -> None:
    """Run task(0) to task(n - 1). If some fail, raise the error of the first.

    The calling thread works too, so it needs no free helper and sees Ctrl-C after every task.
    Work nested in a task stays on its thread, since the others are busy.
    """
    if _outer_interrupted.get() is not None or n <= 1:
        for index in range(n):
            stop_if_interrupted()
            task(index)
        return
    queue = list(reversed(range(n)))
    interrupted = threading.Event()
    errors: dict[int, BaseException] = {}
    helping: set[int] = set()
    change = threading.Condition()

    def work(caught: type[BaseException]) -> None:
        while not errors:
            try:
                index = queue.pop()
            except IndexError:
                return
            try:
                task(index)
            except caught as error:
                errors[index] = error

    def help_out() -> None:
        # A helper registers before it takes a task, so the caller cannot return before that task ends.
        with change:
            helping.add(threading.get_ident())
        with blas_threads_here(1):
            work(BaseException)
        with change:
            helping.remove(threading.get_ident())
            change.notify()

    n_helpers = min(thread_count(), n) - 1
    with blas_threads(1):
        token = _outer_interrupted.set(interrupted)
        try:
            if n_helpers:
                _helpers.invite(help_out, n_helpers)
            work(Exception)
            with change:  # here, so that Ctrl-C during this wait stops the helpers too
                change.wait_for(lambda: not helping)
        except BaseException:
            interrupted.set()
            raise
        finally:
            _outer_interrupted.reset(token)
            queue.clear()
            with change:
                change.wait_for(lambda: not helping)
    if errors:
        raise errors[min(errors)]


def mapped(function: Callable[[U], T], items: Sequence[U]) -> list[T]:
    """The result for each item, in order, from `for_each`."""
    results: dict[int, T] = {}
    for_each(lambda index: results.update({index: function(items[index])}), len(items))
    return [results[index] for index in range(len(items))]


def stretches(n: int, size: int) -> list[slice]:
    """n items in runs of this size, to share out."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def interruptibly(call: Callable[[], T]) -> T:
    """Run a long LAPACK call on another thread, so Ctrl-C can end the wait. The call then ends in the background."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1, "fastlinreg")
    try:
        return pool.submit(call).result()
    finally:
        pool.shutdown(wait=False)


class MergeTree(Generic[T]):
    """Merges numbered results pairwise, left with right, in whatever order they arrive.

    The tree's shape depends on their count alone, which makes the total reproducible, and its
    depth is logarithmic, which keeps rounding errors and memory small.
    """

    def __init__(self, merge: Callable[[T, T], T]) -> None:
        self._merge = merge
        self._lock = threading.Lock()
        self._waiting: dict[tuple[int, int], T] = {}  # by first leaf and number of leaves

    def add(self, index: int, value: T) -> None:
        size = 1
        while True:
            sibling = index ^ size
            with self._lock:
                if (sibling, size) not in self._waiting:
                    self._waiting[index, size] = value
                    return
                other = self._waiting.pop((sibling, size))
            value = self._merge(other, value) if sibling < index else self._merge(value, other)
            index, size = min(index, sibling), 2 * size

    def total(self) -> T:
        *earlier, total = (self._waiting[key] for key in sorted(self._waiting))
        for value in reversed(earlier):
            total = self._merge(value, total)
        return total
